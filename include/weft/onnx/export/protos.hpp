#pragma once

#include <onnx/onnx_pb.h>

#include <bit>
#include <cstddef>
#include <string>
#include <string_view>
#include <variant>

#include <weft/onnx/export/standard.hpp>

// Values, types and attributes as protobuf messages.
namespace weft::detail::inline WEFT_ABI::onnx::saving {

using NodeList = google::protobuf::RepeatedPtrField<::onnx::NodeProto>;

inline Index bytes_in(const graph::Node& node) {
  return node.shape().product() * info_of(node.dtype).size;
}

inline void write_tensor(::onnx::TensorProto& proto, const graph::Node& leaf) {
  static_assert(std::endian::native == std::endian::little);
  proto.set_data_type(static_cast<int>(native_type(leaf.dtype)));
  for (const Index extent : leaf.shape()) proto.add_dims(extent);
  std::string& bytes = *proto.mutable_raw_data();
  if (bytes_in(leaf) == 0) return;
  bytes.assign(static_cast<const char*>(leaf.data()->address),
               static_cast<std::size_t>(bytes_in(leaf)));
}

/// Of a shape that only running can tell, this declares the rank.
inline void write_port(::onnx::ValueInfoProto& proto, const std::string& name,
                       const graph::Node& node) {
  proto.set_name(name);
  ::onnx::TypeProto::Tensor& tensor = *proto.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(native_type(node.dtype)));
  ::onnx::TensorShapeProto& shape = *tensor.mutable_shape();
  for (const Index extent : node.shape()) {
    ::onnx::TensorShapeProto::Dimension& dimension = *shape.add_dim();
    if (node.shape_known) dimension.set_dim_value(extent);
  }
}

inline ::onnx::AttributeProto& add_attribute(::onnx::NodeProto& node, const std::string& name,
                                             ::onnx::AttributeProto::AttributeType type) {
  ::onnx::AttributeProto& proto = *node.add_attribute();
  proto.set_name(name);
  proto.set_type(type);
  return proto;
}

inline ::onnx::NodeProto node_proto(std::string_view op, const AttributeList& attributes = {}) {
  using Type = ::onnx::AttributeProto;
  ::onnx::NodeProto node;
  node.set_op_type(std::string(op));
  for (const auto& [name, value] : attributes) {
    if (const auto* const integer = std::get_if<Index>(&value)) {
      add_attribute(node, name, Type::INT).set_i(*integer);
    } else if (const auto* const real = std::get_if<double>(&value)) {
      add_attribute(node, name, Type::FLOAT).set_f(static_cast<float>(*real));
    } else if (const auto* const text = std::get_if<std::string>(&value)) {
      add_attribute(node, name, Type::STRING).set_s(*text);
    } else if (const auto* const list = std::get_if<Integers>(&value)) {
      add_attribute(node, name, Type::INTS).mutable_ints()->Add(list->begin(), list->end());
    } else {
      write_tensor(*add_attribute(node, name, Type::TENSOR).mutable_t(),
                   *graph::Handle::node(std::get<OnnxValue>(value).stored()));
    }
  }
  return node;
}

inline void import_opset(::onnx::OperatorSetIdProto& proto, std::string_view domain,
                         Index version) {
  proto.set_domain(std::string(domain));
  proto.set_version(version);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
