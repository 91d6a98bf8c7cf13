#pragma once

#include <onnx/onnx_pb.h>

#include <vector>

#include <weft/core/function_ref.hpp>
#include <weft/core/isa.hpp>
#include <weft/onnx/reading/scope.hpp>

// Visits to the parts of a model's protobuf.
namespace weft::detail::inline WEFT_ABI::onnx::rewriting {

/// The graph, and then its subgraphs.
inline void visit_graphs(::onnx::GraphProto& graph, FunctionRef<void(::onnx::GraphProto&)> visit) {
  visit(graph);
  for (::onnx::NodeProto& node : *graph.mutable_node()) {
    for (::onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) visit_graphs(*attribute.mutable_g(), visit);
    }
  }
}

/// Every tensor at any depth, whether or not weft reads that part of a model.
inline void visit_tensors(google::protobuf::Message& part,
                          FunctionRef<void(::onnx::TensorProto&)> visit) {
  if (part.GetDescriptor() == ::onnx::TensorProto::descriptor())
    return visit(static_cast<::onnx::TensorProto&>(part));
  const google::protobuf::Reflection& reflection = *part.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(part, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) visit_tensors(*reflection.MutableMessage(&part, field), visit);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(part, field); ++i)
      visit_tensors(*reflection.MutableRepeatedMessage(&part, field, i), visit);
  }
  // Protobuf types that are too old for a function's default attributes hold them as bytes.
  if (part.GetDescriptor() != ::onnx::FunctionProto::descriptor() ||
      part.GetDescriptor()->FindFieldByNumber(default_attributes_field) != nullptr) {
    return;
  }
  auto defaults = default_attributes(static_cast<const ::onnx::FunctionProto&>(part));
  google::protobuf::UnknownFieldSet& unknown = *reflection.MutableUnknownFields(&part);
  unknown.DeleteByNumber(default_attributes_field);
  for (::onnx::AttributeProto& attribute : defaults) {
    visit_tensors(attribute, visit);
    unknown.AddLengthDelimited(default_attributes_field, attribute.SerializeAsString());
  }
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::rewriting
