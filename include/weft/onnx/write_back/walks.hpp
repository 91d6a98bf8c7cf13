#pragma once

#include <onnx/onnx_pb.h>

#include <weft/core/function_ref.hpp>
#include <weft/core/isa.hpp>

// Visits to the parts of a model's protobuf, in subgraphs too.
namespace weft::detail::inline WEFT_ABI::onnx::rewriting {

using NodeProtos = google::protobuf::RepeatedPtrField<::onnx::NodeProto>;
using GraphVisitor = FunctionRef<void(::onnx::GraphProto&)>;

inline void visit_graphs(::onnx::GraphProto& graph, GraphVisitor visit);

inline void visit_subgraphs(NodeProtos& nodes, GraphVisitor visit) {
  for (::onnx::NodeProto& node : nodes) {
    for (::onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) visit_graphs(*attribute.mutable_g(), visit);
    }
  }
}

inline void visit_graphs(::onnx::GraphProto& graph, GraphVisitor visit) {
  visit(graph);
  visit_subgraphs(*graph.mutable_node(), visit);
}

/// Initializers and attributes, in functions too.
inline void visit_tensors(::onnx::ModelProto& model,
                          FunctionRef<void(::onnx::TensorProto&)> visit) {
  const auto in_nodes = [&](NodeProtos& nodes) {
    for (::onnx::NodeProto& node : nodes) {
      for (::onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) visit(*attribute.mutable_t());
      }
    }
  };
  const auto in_graph = [&](::onnx::GraphProto& graph) {
    for (::onnx::TensorProto& initializer : *graph.mutable_initializer()) visit(initializer);
    in_nodes(*graph.mutable_node());
  };
  visit_graphs(*model.mutable_graph(), in_graph);
  for (::onnx::FunctionProto& function : *model.mutable_functions()) {
    in_nodes(*function.mutable_node());
    visit_subgraphs(*function.mutable_node(), in_graph);
  }
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::rewriting
