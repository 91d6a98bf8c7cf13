#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include <weft/onnx/document.hpp>

// What the names in a graph or in a function's body mean.
namespace weft::detail::inline WEFT_ABI::onnx {

template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

/// The strings or messages in a field that is newer than the installed protobuf types may be.
inline std::vector<std::string> newer_field(const google::protobuf::Message& message, int number) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<std::string> values;
  if (const auto* known = message.GetDescriptor()->FindFieldByNumber(number)) {
    if (!known->is_repeated()) return {reflection.GetString(message, known)};
    for (int i = 0; i < reflection.FieldSize(message, known); ++i)
      values.push_back(reflection.GetRepeatedMessage(message, known, i).SerializeAsString());
  }
  const google::protobuf::UnknownFieldSet& unknown = reflection.GetUnknownFields(message);
  for (int i = 0; i < unknown.field_count(); ++i) {
    const google::protobuf::UnknownField& field = unknown.field(i);
    if (field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED)
      values.emplace_back(field.length_delimited());
  }
  return values;
}

inline std::string domain_of(const std::string& given) { return given == "ai.onnx" ? "" : given; }

/// Domain, name and overload.
using FunctionKey = std::tuple<std::string, std::string, std::string>;

inline FunctionKey function_key(const ::onnx::FunctionProto& function) {
  const std::vector<std::string> overload = newer_field(function, 13);
  return {domain_of(function.domain()), function.name(), overload.empty() ? "" : overload.back()};
}
inline FunctionKey function_key(const ::onnx::NodeProto& node) {
  const std::vector<std::string> overload = newer_field(node, 8);
  return {domain_of(node.domain()), node.op_type(), overload.empty() ? "" : overload.back()};
}

inline constexpr int default_attributes_field = 11;

inline std::vector<::onnx::AttributeProto> default_attributes(
    const ::onnx::FunctionProto& function) {
  std::vector<::onnx::AttributeProto> defaults;
  for (const std::string& bytes : newer_field(function, default_attributes_field)) {
    if (!defaults.emplace_back().ParseFromString(bytes))
      fail("function ", quote(function.name()), " has a damaged attribute");
  }
  return defaults;
}

using Opsets = std::map<std::string, Index>;

inline Opsets opsets_of(const Repeated<::onnx::OperatorSetIdProto>& imports, Opsets opsets = {}) {
  for (const auto& entry : imports) opsets[domain_of(entry.domain())] = entry.version();
  return opsets;
}

struct Scope {
  void define(const std::string& name, ValueId id) {
    if (name.empty()) fail("a value has no name");
    if (!ids.emplace(name, id).second) fail(quote(name), " is defined more than once");
  }

  ValueId find(const std::string& name) const {
    if (name.empty()) return omitted;
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->ids.find(name); found != scope->ids.end()) return found->second;
    }
    fail(quote(name), " is used, but is no input, initializer or output of a node");
  }

  const Opsets& opsets;
  const Scope* outer = nullptr;
  /// In a function's body: the attributes of the call.
  const Attributes* arguments = nullptr;
  /// How many graphs and functions are around it.
  int depth = 0;
  std::unordered_map<std::string, ValueId> ids = {};
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
