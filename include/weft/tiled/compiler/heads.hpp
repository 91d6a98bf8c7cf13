#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph.hpp>
#include <weft/tiled/compiler/layer.hpp>

// Gives a layer the loops that its main operation states.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

template <class... Ops>
bool is_any(const graph::Node& node) {
  return (node.is<Ops>() || ...);
}

inline const std::vector<graph::NodePtr>& operands_of(const graph::Node& node) {
  return node.is(graph::Operator::Kind::output) ? node.inputs[0]->inputs : node.inputs;
}

inline graph::Loops loops_of(const graph::Node& node, std::vector<graph::AccessMap> operands) {
  graph::Loops loops(node.op->name, node.shape(), std::move(operands));
  node.op->describe_loops(loops);
  return loops;
}

/// For operands in row-major order.
inline graph::Loops loops_of(const graph::Node& node) {
  std::vector<graph::AccessMap> operands;
  for (const graph::NodePtr& operand : operands_of(node))
    operands.emplace_back(row_major(operand->shape()));
  return loops_of(node, std::move(operands));
}

/// Whether maps join the node's layer. They do where it works on what it reads, and where tiles can
/// shrink to make room for them.
inline bool takes_maps(const graph::Node& node) {
  const graph::Loops loops = loops_of(node);
  return loops.fold != Combiner::none || loops.gather || (loops.has_window && loops.flops > 0);
}

/// The node's own operator, on operands of a tile's shapes. Its loops may lack axes of extent 1.
inline Head same_operator(const graph::NodePtr& node, const Dims& extents) {
  return [node, extents](const Tile& tile, std::span<const TilePart>, const Arrays& operands) {
    std::vector<graph::NodePtr> inputs = graph::nodes_of(operands);
    if (node->is(graph::Operator::Kind::output))
      inputs = {graph::rebuilt_on(*node->inputs[0], std::move(inputs))};
    Dims shape = node->shape();
    std::size_t loop = 0;
    for (Index& extent : shape) {
      if (extent == 1) continue;
      while (extents[loop] == 1) ++loop;
      extent = tile.extent[loop++];
    }
    return graph::Handle::array(graph::make_node(node->op, std::move(inputs), node->dtype, shape));
  };
}

/// The layer of one operation, which has no result yet.
inline Layer head_layer(const graph::NodePtr& node, std::vector<Source> sources) {
  const graph::Loops loops = loops_of(*node, {sources.begin(), sources.end()});
  Layer layer;
  static_cast<graph::LoopNest&>(layer) = loops;
  for (std::size_t k = 0; k < sources.size(); ++k)
    static_cast<graph::AccessMap&>(sources[k]) = loops.operands[k];
  // The indices must arrive before the rows that they pick.
  if (layer.gather) {
    std::swap(sources[0], sources[1]);
    layer.head = [](const Tile&, std::span<const TilePart>, const Arrays& operands) {
      return operands[1];
    };
  }
  if (!layer.head) layer.head = same_operator(node, layer.extents);
  layer.head_sources = sources.size();
  layer.sources = std::move(sources);
  return layer;
}

/// Has no head, and splits along every axis.
inline Layer elementwise_layer(const Dims& shape) {
  Layer layer;
  for (const Index extent : shape) layer.add_loop(extent, true);
  return layer;
}

/// A value of the shape of the layer's result, but for the axes that are broadcast.
inline Source read_elementwise(const Layer& layer, const Source& value) {
  Source source = value.seen_as(value.view);
  for (std::size_t axis = 0; axis < layer.parallel; ++axis) {
    if (source.view.shape[axis] == layer.extents[axis]) source.axes[axis] = {axis};
  }
  return source;
}

/// Puts a view in row-major order. The layer has no result yet.
inline Layer copy_layer(const Source& value, DType dtype) {
  Layer layer = elementwise_layer(value.view.shape);
  layer.name = "copy";
  layer.sources = {read_elementwise(layer, value)};
  layer.head_sources = 1;
  layer.head = [](const Tile&, std::span<const TilePart>, const Arrays& operands) {
    return operands[0];
  };
  layer.head_dtype = dtype;
  return layer;
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
