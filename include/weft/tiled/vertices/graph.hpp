#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/tiled.hpp>
#include <weft/tiled/vertices/box.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::manycore::vertices {

enum class Role : unsigned char { input, constant, temporary, output };

struct VariableInfo {
  Id position;  // In its graph.
  Role role;
  TensorInfo tensor;
  Array value;  // Of a constant.

  bool is_given() const { return role == Role::input || role == Role::constant; }
};

struct Internals;

}  // namespace detail::inline WEFT_ABI::manycore::vertices

namespace tiled::inline WEFT_ABI {

/// A variable of a VertexGraph, or a rectangular part of one.
class Slice {
 public:
  DType dtype() const { return variable_->tensor.dtype; }
  Dims shape() const { return detail::manycore::vertices::shape_of(box_); }

  /// A part of this slice, counted from its own start. Axes that are left out stay whole.
  WEFT_COMPILED Slice slice(const std::vector<Interval>& intervals) const;

 private:
  friend detail::manycore::vertices::Internals;
  Slice(std::shared_ptr<const detail::manycore::vertices::VariableInfo> variable,
        std::vector<Interval> box)
      : variable_(std::move(variable)), box_(std::move(box)) {}

  std::shared_ptr<const detail::manycore::vertices::VariableInfo> variable_;
  std::vector<Interval> box_;
};

struct Port {
  std::string name;
  Slice slice;
};

class Ports;

/// Work that one core does at one go, on slices that are all in its SRAM.
struct Vertex {
  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Index cycles = 0;
  /// Leaving an element of an output unwritten is an Error. It may run on any thread, beside other
  /// vertices, and more than once.
  /// Without it, the program can be timed but not run.
  std::function<void(const Ports&)> function = {};
};

/// A vertex's slices in SRAM, while its function runs. A wrong name, type or rank throws.
class Ports {
 public:
  template <ArrayElement T, std::size_t N>
  View<const T, N> in(std::string_view port) const {
    const std::size_t k = find(vertex_.inputs, "input", port, dtype_for<T>, N);
    return weft::view(reinterpret_cast<const T*>(reads_[k]),
                      detail::to_shape<N>(vertex_.inputs[k].slice.shape()));
  }

  template <ArrayElement T, std::size_t N>
  View<T, N> out(std::string_view port) const {
    const std::size_t k = find(vertex_.outputs, "output", port, dtype_for<T>, N);
    return weft::view(reinterpret_cast<T*>(writes_[k]),
                      detail::to_shape<N>(vertex_.outputs[k].slice.shape()));
  }

 private:
  friend detail::manycore::vertices::Internals;
  Ports(const Vertex& vertex, std::span<const std::byte* const> reads,
        std::span<std::byte* const> writes)
      : vertex_(vertex), reads_(reads), writes_(writes) {}

  WEFT_COMPILED std::size_t find(const std::vector<Port>& ports, std::string_view side,
                                 std::string_view name, DType dtype, std::size_t rank) const;

  const Vertex& vertex_;
  std::span<const std::byte* const> reads_;
  std::span<std::byte* const> writes_;
};

/// Variables, and vertices that read and write slices of them. Each element is written once, so a
/// vertex waits for those whose outputs overlap its inputs, in whatever order they were added.
class VertexGraph {
 public:
  /// Program::run takes the inputs, and returns the outputs, in the order of these calls.
  WEFT_COMPILED Slice input(std::string name, DType dtype, const Dims& shape);
  WEFT_COMPILED Slice output(std::string name, DType dtype, const Dims& shape);
  WEFT_COMPILED Slice constant(std::string name, const Array& value);
  /// Values that only pass between vertices.
  WEFT_COMPILED Slice variable(std::string name, DType dtype, const Dims& shape);

  WEFT_COMPILED void add(Vertex vertex);

 private:
  friend detail::manycore::vertices::Internals;

  std::vector<std::shared_ptr<const detail::manycore::vertices::VariableInfo>> variables_;
  std::vector<std::shared_ptr<const Vertex>> vertices_;
};

/// Gives each vertex a core and a superstep, and each slice its place in SRAM.
WEFT_COMPILED Program compile(const VertexGraph& graph, const Chip& chip);

}  // namespace tiled::inline WEFT_ABI
}  // namespace weft
