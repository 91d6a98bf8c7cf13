#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/tiled/vertices/graph.hpp>
#include <weft/tiled/vertices/internals.hpp>

// The members of the public classes, which refuse all that one call can tell is wrong.
namespace weft::tiled::inline WEFT_ABI {

WEFT_COMPILED Slice Slice::slice(const std::vector<Interval>& intervals) const {
  std::vector<Interval> box = box_;
  for (std::size_t axis = 0; axis < intervals.size(); ++axis) {
    const auto [start, stop] = intervals[axis];
    if (axis >= box.size() || start < 0 || start > stop ||
        stop > box[axis].stop - box[axis].start) {
      detail::fail("slice: ", detail::manycore::vertices::text_of(intervals),
                   " does not lie within shape ", shape(), " of ", variable_->tensor.name);
    }
    box[axis] = {box[axis].start + start, box[axis].start + stop};
  }
  return {variable_, std::move(box)};
}

WEFT_COMPILED std::size_t Ports::find(const std::vector<Port>& ports, std::string_view side,
                                      std::string_view name, DType dtype, std::size_t rank) const {
  const auto port = std::ranges::find(ports, name, &Port::name);
  if (port == ports.end()) detail::fail("vertex ", vertex_.name, " has no ", side, " ", name);
  if (port->slice.dtype() != dtype || port->slice.shape().size() != rank) {
    detail::fail("vertex ", vertex_.name, ": ", side, " ", name, " is ",
                 name_of(port->slice.dtype()), " of shape ", port->slice.shape(), ", not ",
                 name_of(dtype), " of rank ", rank);
  }
  return static_cast<std::size_t>(port - ports.begin());
}

WEFT_COMPILED Slice VertexGraph::input(std::string name, DType dtype, const Dims& shape) {
  using namespace detail::manycore::vertices;
  return Internals::declare(*this, Role::input, std::move(name), dtype, shape);
}

WEFT_COMPILED Slice VertexGraph::output(std::string name, DType dtype, const Dims& shape) {
  using namespace detail::manycore::vertices;
  return Internals::declare(*this, Role::output, std::move(name), dtype, shape);
}

WEFT_COMPILED Slice VertexGraph::constant(std::string name, const Array& value) {
  using namespace detail::manycore::vertices;
  return Internals::declare(*this, Role::constant, std::move(name), value.dtype(), value.shape(),
                            value);
}

WEFT_COMPILED Slice VertexGraph::variable(std::string name, DType dtype, const Dims& shape) {
  using namespace detail::manycore::vertices;
  return Internals::declare(*this, Role::temporary, std::move(name), dtype, shape);
}

WEFT_COMPILED void VertexGraph::add(Vertex vertex) {
  using namespace detail::manycore::vertices;
  const auto refuse = [&](const auto&... cause) {
    detail::fail("vertex ", vertex.name, ": ", detail::join(cause...));
  };
  // With these two limits, no sum of cycles overflows.
  if (vertices_.size() >= 1U << 22U) refuse("a graph has at most 2^22 vertices");
  if (vertex.cycles < 0 || vertex.cycles > Index{1} << 40)
    refuse("cycles must be between 0 and 2^40");

  for (const std::vector<Port>* ports : {&vertex.inputs, &vertex.outputs}) {
    std::vector<std::string_view> names;
    for (const Port& port : *ports) {
      const VariableInfo& variable = Internals::variable(port.slice);
      if (variable.position >= variables_.size() ||
          variables_[variable.position].get() != &variable) {
        refuse(variable.tensor.name, " is a variable of another graph");
      }
      if (ports == &vertex.outputs && variable.is_given()) {
        refuse(variable.tensor.name, " is an input or a constant, and cannot be written");
      }
      names.push_back(port.name);
    }
    std::ranges::sort(names);
    const auto repeated = std::ranges::adjacent_find(names);
    if (repeated != names.end()) refuse("two ports are named ", *repeated);
  }
  vertices_.push_back(std::make_shared<const Vertex>(std::move(vertex)));
}

}  // namespace weft::tiled::inline WEFT_ABI
