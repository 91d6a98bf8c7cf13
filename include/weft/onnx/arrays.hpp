#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/graph.hpp>
#include <weft/onnx/messages.hpp>
#include <weft/onnx/shape_arithmetic.hpp>

// Small tools on Arrays whose rank is a run-time value.
namespace weft::detail::inline WEFT_ABI::onnx {

using Integers = std::vector<Index>;
using Reals = std::vector<double>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// A new Array, whose values `fill` writes.
template <ArrayElement T, class Fill>
Array filled_array(const Dims& shape, const Fill& fill) {
  const Index count = checked_count("tensor", shape);
  const Storage storage(count * size_of<T>);
  fill(std::span(static_cast<T*>(storage.memory()), static_cast<std::size_t>(count)));
  return graph::Handle::array(
      graph::make_leaf(dtype_for<T>, {storage.memory(), row_major(shape), storage, {}}));
}

template <ArrayElement T>
Array array_of(const std::vector<T>& values) {
  return filled_array<T>({std::ssize(values)},
                         [&](std::span<T> to) { std::ranges::copy(values, to.begin()); });
}

inline constexpr Index longest_table = Index{1} << 28;

/// Refuses a list of indices or weights, made while importing, that is too long to be meant.
inline std::size_t table_size(Index count) {
  if (count < 0) fail("the count ", count, " is negative");
  if (count > longest_table) unsupported("a table of ", count, " positions, above 2^28");
  return static_cast<std::size_t>(count);
}

/// 0, 1, ..., count - 1, followed by `trailing` axes of extent one.
inline Array positions(Index count, std::size_t trailing = 0) {
  Dims shape = Dims::filled(trailing, 1);
  shape.insert(0, static_cast<Index>(table_size(count)));
  return filled_array<Index>(shape, [](std::span<Index> to) {
    for (std::size_t i = 0; i < to.size(); ++i) to[i] = static_cast<Index>(i);
  });
}

/// The axes from `first` up to, but not including, `last`.
inline Dims axes_between(std::size_t first, std::size_t last) {
  Dims axes;
  for (std::size_t axis = first; axis < last; ++axis) axes.push_back(static_cast<Index>(axis));
  return axes;
}

inline Dims joined(Dims first, const Dims& second) {
  first.append(second);
  return first;
}

inline Index position_in(const Dims& order, Index axis) {
  return std::find(order.begin(), order.end(), axis) - order.begin();
}

inline Index extent_along(const Array& x, Index axis) {
  return x.shape()[checked_axis("axis", axis, x.shape())];
}

/// These three add no node where nothing changes.
inline Array with_axes(const Array& x, const Dims& order) {
  return order == axes_between(0, x.rank()) ? x : transpose(x, order);
}
inline Array with_shape(const Array& x, const Dims& shape) {
  return shape == x.shape() ? x : reshape(x, shape);
}
inline Array spread_to(const Array& x, const Dims& shape) {
  return shape == x.shape() ? x : broadcast_to(x, shape);
}

inline Array move_axis(const Array& x, Index from, Index to) {
  const std::size_t source = checked_axis("axis", from, x.shape());
  Dims order = axes_between(0, x.rank()).without(source);
  order.insert(checked_axis("axis", to, x.shape()), static_cast<Index>(source));
  return with_axes(x, order);
}

inline Array slice_along(const Array& x, Index axis, const Range& span) {
  return make(ops::SliceAlong{{}, axis, span}, x);
}

/// The part of `x` at one position of an axis, without that axis.
inline Array pick(const Array& x, Index axis, Index position) {
  return squeeze(slice_along(x, axis, range(position, position + 1)), axis);
}

/// Makes indices that count from the end positive. One out of range throws when it is computed.
inline Array resolved(const Array& indices, Index extent) {
  return take(positions(extent), indices, 0);
}

inline Array as_matrix(const Array& x, std::size_t row_axes) {
  const Dims shape = x.shape();
  return with_shape(
      x, {shape.part(0, row_axes).product(), shape.part(row_axes, shape.size()).product()});
}

/// Floats and complex numbers as they are, and integers as float64, which is exact up to 2^53.
inline Array as_inexact(const Array& x) { return is_inexact(x.dtype()) ? x : cast<double>(x); }

/// A real attribute as an operand beside `x`. A whole number keeps integers out of floats.
inline Array number_beside(const Array& x, double number) {
  if (is_floating(x.dtype())) return full({}, number, x.dtype());
  const bool is_whole = std::trunc(number) == number && std::abs(number) < 0x1p63;
  const bool is_unsigned = x.dtype() == DType::uint64;
  if (!is_whole || (is_unsigned && number < 0)) return Array(number);
  return is_unsigned ? Array(static_cast<std::uint64_t>(number))
                     : Array(static_cast<Index>(number));
}

/// The least value of an element type, or the greatest.
inline Array extreme_of(DType dtype, bool greatest) {
  return visit(dtype, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    if constexpr (Inexact<T>) return Array(convert<T>(greatest ? infinity : -infinity));
    return Array(greatest ? Limits::max() : Limits::lowest());
  });
}

/// Removes as many entries from each end of each axis as its negative widths say.
inline Array cropped(Array x, const Dims& before, const Dims& after) {
  const Dims shape = x.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Index front = std::min<Index>(before[axis], 0);
    const Index back = std::min<Index>(after[axis], 0);
    if (front < -shape[axis] || back < -shape[axis] - front)
      fail("widths ", before, " and ", after, " remove more than shape ", shape, " holds");
    if (front < 0 || back < 0)
      x = slice_along(x, static_cast<Index>(axis), range(-front, shape[axis] + back));
  }
  return x;
}

/// Pads with a constant 0-d `fill`, and crops where a width is negative.
inline Array padded(const Array& x, Dims before, Dims after, const Array& fill = Array(false)) {
  const Dims shape = x.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    // Cropping that passes all the values goes on into the padding at the other end.
    const auto [less, more] = std::minmax({&before[axis], &after[axis]},
                                          [](const Index* a, const Index* b) { return *a < *b; });
    if (*less < -shape[axis] && *more > 0)
      *more += std::exchange(*less, -shape[axis]) + shape[axis];
  }
  Array kept = cropped(x, before, after);
  for (Dims* widths : {&before, &after}) {
    for (Index& width : *widths) width = std::max<Index>(width, 0);
  }
  if (before == after && before == Dims::filled(before.size(), 0)) return kept;
  return make(ops::Pad{before, after}, kept, fill);
}

inline Array padded_along(const Array& x, Index axis, Index before, Index after,
                          const Array& fill = Array(false)) {
  const std::size_t along = checked_axis("axis", axis, x.shape());
  Dims front = Dims::filled(x.rank(), 0);
  Dims back = front;
  front[along] = before;
  back[along] = after;
  return padded(x, front, back, fill);
}

/// Whether the values are not there yet, since they depend on an argument of a trace.
inline bool is_traced(const Array& x) { return graph::Handle::node(x)->traced; }

/// Thrown where importing has to read values that are traced. Whoever made the `parameters` that
/// they depend on may try again with real values in their place.
class ValuesNeeded : public Error {
 public:
  ValuesNeeded(const std::string& message, std::vector<graph::NodePtr> needed)
      : Error(message), parameters(std::move(needed)) {}

  std::vector<graph::NodePtr> parameters;
};

/// Evaluates `x`, and converts its values as `cast` does.
template <class T>
std::vector<T> values_of(const Array& x) {
  const graph::NodePtr node = graph::operand_node(x);
  if (node->traced) {
    std::vector<graph::NodePtr> needed =
        graph::inputs_first({&node, 1}, [](const graph::Node& each) { return !each.traced; });
    std::erase_if(needed, [](const graph::NodePtr& each) {
      return !each->is(graph::Operator::Kind::parameter);
    });
    throw ValuesNeeded("it needs the values of an operand that is traced", std::move(needed));
  }
  std::vector<T> values(table_size(x.size()));
  // Evaluating would turn a scalar into memory.
  const std::optional<double> number = node->op ? node->op->number : std::nullopt;
  if (number && is_floating(node->dtype)) return {convert<T>(*number)};
  compute_if_shape(node);
  visit(node->dtype, [&]<class Own>(Own) {
    const auto* const own = static_cast<const Own*>(graph::evaluated(node).address);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = convert<T>(own[i]);
  });
  return values;
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
