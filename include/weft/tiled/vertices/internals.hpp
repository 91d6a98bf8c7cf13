#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include <weft/tiled/vertices/graph.hpp>
#include <weft/tiled/vertices/unwritten.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::vertices {

/// The private parts of the classes in vertex_graph.hpp.
struct Internals {
  static const auto& variables(const tiled::VertexGraph& graph) { return graph.variables_; }
  static const auto& vertices(const tiled::VertexGraph& graph) { return graph.vertices_; }
  static const VariableInfo& variable(const tiled::Slice& slice) { return *slice.variable_; }
  static const Box& box(const tiled::Slice& slice) { return slice.box_; }

  static tiled::Slice declare(tiled::VertexGraph& graph, Role role, std::string name, DType dtype,
                              const Dims& shape, Array value = {}) {
    if (checked_count(name, shape) > Index{1} << 40) {
      fail(name, ": a variable has at most 2^40 elements, and shape ", shape, " has more");
    }
    graph.variables_.push_back(std::make_shared<const VariableInfo>(
        VariableInfo{static_cast<Id>(graph.variables_.size()),
                     role,
                     {std::move(name), dtype, shape, static_cast<double>(info_of(dtype).size)},
                     std::move(value)}));
    return {graph.variables_.back(), box_of(shape)};
  }

  static KernelFunction kernel_of(std::shared_ptr<const tiled::Vertex> vertex) {
    if (!vertex->function) return {};
    return [held = std::move(vertex)](std::span<const std::byte* const> reads,
                                      std::span<std::byte* const> writes) {
      run_and_check_written(*held, writes,
                            [&] { held->function(tiled::Ports(*held, reads, writes)); });
    };
  }
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::vertices
