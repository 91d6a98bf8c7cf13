#pragma once

// Small models for tests, written with protobuf's types alone.

#include <doctest/doctest.h>
#include <onnx/onnx_pb.h>

#include <cctype>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include <weft/onnx.hpp>
#include <weft/onnx/arrays.hpp>

namespace weft::test {

using Numbers = std::vector<double>;

inline Numbers numbers_of(const Array& x) { return detail::onnx::values_of<double>(x); }

inline Array floats(const Dims& shape, const Numbers& values) {
  return eval(reshape(cast<float>(detail::onnx::array_of(values)), shape));
}
inline Array integers(const std::vector<Index>& values) { return detail::onnx::array_of(values); }

/// Values between -1 and 1 that follow no pattern which could hide a wrong order.
inline Array varied(const Dims& shape, double seed = 0) {
  Numbers values;
  for (Index i = 1; i <= shape.product(); ++i) values.push_back(std::sin(i * i + seed));
  return floats(shape, values);
}

inline double largest_difference(const Array& a, const Array& b) {
  REQUIRE(a.shape() == b.shape());
  return item(max(abs(a - b)));
}

/// Lists of names and of extents are words between spaces. An extent may be a symbol.
class TestModel {
 public:
  using Tensor = ::onnx::TensorProto;

  explicit TestModel(int opset = 17) { proto.add_opset_import()->set_version(opset); }

  TestModel& input(const std::string& name, const std::string& shape, int type = Tensor::FLOAT) {
    auto& extents = *declare(*graph().add_input(), name, type).mutable_shape();
    for (const std::string& word : words(shape)) {
      auto& extent = *extents.add_dim();
      std::isdigit(word[0]) ? extent.set_dim_value(std::stol(word)) : extent.set_dim_param(word);
    }
    return *this;
  }

  TestModel& output(const std::string& name, int type = Tensor::FLOAT) {
    declare(*graph().add_output(), name, type);
    return *this;
  }

  TestModel& weight(const std::string& name, const Array& values) {
    Tensor& tensor = *graph().add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(Tensor::FLOAT);
    for (const Index extent : values.shape()) tensor.add_dims(extent);
    const std::vector<float> own = detail::onnx::values_of<float>(values);
    tensor.set_raw_data(std::string(reinterpret_cast<const char*>(own.data()), 4 * own.size()));
    return *this;
  }

  TestModel& node(const std::string& op, const std::string& inputs, const std::string& outputs) {
    ::onnx::NodeProto& added = *graph().add_node();
    added.set_op_type(op);
    for (const std::string& name : words(inputs)) added.add_input(name);
    for (const std::string& name : words(outputs)) added.add_output(name);
    return *this;
  }

  /// These give the last node an attribute.
  TestModel& with(const std::string& name, Index value) {
    attribute(name).set_i(value);
    return *this;
  }
  TestModel& with_list(const std::string& name, const std::vector<Index>& values) {
    attribute(name).mutable_ints()->Add(values.begin(), values.end());
    return *this;
  }
  TestModel& with_graph(const std::string& name, const TestModel& body) {
    *attribute(name).mutable_g() = body.proto.graph();
    return *this;
  }

  ::onnx::GraphProto& graph() { return *proto.mutable_graph(); }
  std::string bytes() const { return proto.SerializeAsString(); }

  OnnxModel load(const OnnxOptions& options = {}) const {
    const std::string file = bytes();
    return parse_onnx(std::as_bytes(std::span(file)), options);
  }

  ::onnx::ModelProto proto;

 private:
  static std::vector<std::string> words(const std::string& text) {
    std::istringstream stream(text);
    std::vector<std::string> all;
    for (std::string word; stream >> word;) all.push_back(word);
    return all;
  }

  static ::onnx::TypeProto::Tensor& declare(::onnx::ValueInfoProto& value, const std::string& name,
                                            int type) {
    value.set_name(name);
    ::onnx::TypeProto::Tensor& tensor = *value.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(type);
    return tensor;
  }

  ::onnx::AttributeProto& attribute(const std::string& name) {
    ::onnx::AttributeProto& added = *graph().mutable_node()->rbegin()->add_attribute();
    added.set_name(name);
    return added;
  }
};

/// The message of the Error that `work` throws.
inline std::string refusal_of(detail::FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was refused";
}

inline void check_refused(const std::string& cause, detail::FunctionRef<void()> work) {
  const std::string message = refusal_of(work);
  CHECK_MESSAGE(message.find(cause) != std::string::npos, cause << " is not in: " << message);
}

}  // namespace weft::test
