#pragma once

#include <cstddef>
#include <cstring>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph.hpp>
#include <weft/graph/planning/executable.hpp>
#include <weft/tiled/compiler/layer.hpp>

// A task's function is a small graph over parameters of the tile's shapes, so it runs the same
// kernels as the CPU does.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// Runs a graph on blocks. Each thread that needs a plan at the same time gets its own.
class TileKernel {
 public:
  TileKernel(const Arrays& parameters, const Array& result) : result_(graph::Handle::node(result)) {
    for (const graph::NodePtr& node : graph::nodes_of(parameters))
      parameters_.push_back({node, row_major_strides(node->shape())});
  }

  void run(std::span<const std::byte* const> reads, std::byte* result) {
    std::unique_ptr<graph::Executable> plan = take_plan();
    plan->run_at([&](std::size_t k) -> const void* { return reads[k]; });
    std::memmove(result, plan->result_address(0),
                 result_->shape().product() * info_of(result_->dtype).size);
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(plan));
  }

 private:
  std::unique_ptr<graph::Executable> take_plan() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty())
      return std::make_unique<graph::Executable>(std::span(&result_, 1), parameters_,
                                                 graph::standard_choice());
    std::unique_ptr<graph::Executable> plan = std::move(idle_.back());
    idle_.pop_back();
    return plan;
  }

  graph::NodePtr result_;
  std::vector<graph::Parameter> parameters_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<graph::Executable>> idle_;
};

inline Array combined(Combiner fold, const Array& a, const Array& b) {
  if (fold == Combiner::add) return a + b;
  if (fold == Combiner::multiply) return a * b;
  return fold == Combiner::maximum ? weft::maximum(a, b) : weft::minimum(a, b);
}

/// Along the first axis.
inline Array folded(Combiner fold, const Array& x) {
  if (fold == Combiner::add) return weft::cast(weft::sum(x, 0), x.dtype());
  if (fold == Combiner::multiply) return weft::prod(x, 0);
  return fold == Combiner::maximum ? weft::max(x, 0) : weft::min(x, 0);
}

inline Array mapped(const Layer& layer, const Array& head, std::span<const Array> extras) {
  std::vector<graph::NodePtr> values{
      graph::Handle::node(layer.divisor ? head / *layer.divisor : head)};
  for (const Array& extra : extras) values.push_back(graph::Handle::node(extra));
  for (const MapStep& map : layer.maps) {
    std::vector<graph::NodePtr> inputs;
    Dims shape;
    for (const std::size_t input : map.inputs) {
      inputs.push_back(values[input]);
      shape = broadcast_shapes(map.op->name, shape, values[input]->shape());
    }
    values.push_back(graph::make_node(map.op, std::move(inputs), map.dtype, shape));
  }
  return graph::Handle::array(values.back());
}

/// The function for one chunk of a tile. It reads `parts`, which include the extras only if it
/// `finishes` the tile, and then, if it `accumulates`, the earlier chunks' result.
inline KernelFunction tile_function(const Layer& layer, const Model& model, const Tile& tile,
                                    std::span<const TilePart> parts, bool accumulates,
                                    bool finishes) {
  const auto parameter = [](DType dtype, const Dims& shape) {
    return graph::Handle::array(graph::parameter(dtype, shape));
  };
  Arrays parameters;
  for (std::size_t k = 0; k < parts.size(); ++k)
    parameters.push_back(
        parameter(model.tensors[layer.sources[k].tensor].info.dtype, parts[k].layout.shape));
  Arrays operands = parameters;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    if (const auto widened = layer.sources[k].widened)
      operands[k] = weft::cast(operands[k], *widened);
  }
  const auto extras = operands.begin() + static_cast<Index>(layer.head_sources);
  const Dims shape = tile.extent.part(0, layer.parallel);
  const Array earlier = parameter(layer.head_dtype, shape);
  Array value;
  if (layer.head) value = weft::reshape(layer.head(tile, parts, {operands.begin(), extras}), shape);
  if (accumulates) value = combined(layer.fold, earlier, value);
  if (finishes) value = weft::broadcast_to(mapped(layer, value, {extras, operands.end()}), shape);
  if (accumulates) parameters.push_back(earlier);
  return [kernel = std::make_shared<TileKernel>(parameters, value), name = layer.name](
             std::span<const std::byte* const> reads, std::span<std::byte* const> writes) {
    try {
      kernel->run(reads, writes[0]);
    } catch (const Error& error) {
      // Any position that it names counts from the tile's start.
      std::throw_with_nested(Error(join("run: in a tile of ", name, ": ", error.what())));
    }
  };
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
