#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <type_traits>

#include <weft/core/arithmetic.hpp>
#include <weft/core/fixed.hpp>
#include <weft/core/scalar.hpp>
#include <weft/core/tensor.hpp>
#include <weft/kernels/filling.hpp>
#include <weft/kernels/unrolled/rows.hpp>

// These all return a Tensor or a Fixed at once.
namespace weft {
namespace detail {

/// A tensor whose element at each row-major position is `value_at(position)`, called in order.
template <class T, std::size_t N, class F>
Tensor<T, N> generate(const Shape<N>& shape, F value_at) {
  Tensor<T, N> tensor(Uninitialized{}, shape);
  T* const data = tensor.data();
  for (Index i = 0, size = tensor.size(); i < size; ++i) data[i] = value_at(i);
  return tensor;
}

template <class T, class Wide>
Tensor<T, 1> evenly_spaced(Wide first, Wide step, Index count) {
  Tensor<T, 1> tensor(Uninitialized{}, {count});
  write_evenly_spaced(tensor.data(), count, first, step);
  return tensor;
}

/// T, or Default if T was left out.
template <class T, class Default>
using Or = std::conditional_t<std::is_void_v<T>, Default, T>;

template <class T>
concept ElementOrVoid = Element<T> || std::is_void_v<T>;

}  // namespace detail

/// The element type is that of `value`, unless given.
template <detail::ElementOrVoid T = void, detail::IndexArray A = Shape<0>, Scalar S>
auto full(const A& shape, S value) {
  const auto stored = detail::stored_value<detail::Or<T, S>>("full", value);
  const auto extents = detail::to_shape(shape);
  Tensor<detail::Or<T, S>, extents.size()> tensor(detail::Uninitialized{}, extents);
  detail::write_equal(tensor.data(), tensor.size(), stored);
  return tensor;
}
template <detail::ElementOrVoid T = void, std::size_t N, Scalar S>
auto full(const detail::Braces<N>& shape, S value) {
  return full<T>(detail::to_shape(shape), value);
}

template <Element T, detail::IndexArray A = Shape<0>>
auto zeros(const A& shape) {
  return full(shape, T{0});
}
template <Element T, std::size_t N>
Tensor<T, N> zeros(const detail::Braces<N>& shape) {
  return full(shape, T{0});
}

template <Element T, detail::IndexArray A = Shape<0>>
auto ones(const A& shape) {
  return full(shape, T{1});
}
template <Element T, std::size_t N>
Tensor<T, N> ones(const detail::Braces<N>& shape) {
  return full(shape, T{1});
}

/// The shape of `x`, and its element type unless another is given. `x` is not evaluated.
template <detail::ElementOrVoid T = void, detail::Typed X, Scalar S>
constexpr auto full_like(const X& x, S value) {
  using Result = detail::Or<T, typename X::value_type>;
  if constexpr (detail::AnyFixed<X>) {
    detail::FixedOf<Result, X::shape()> filled;
    return filled = value;
  } else {
    return full<Result>(x.shape(), value);
  }
}
template <detail::ElementOrVoid T = void, detail::Typed X>
constexpr auto zeros_like(const X& x) {
  return full_like<T>(x, false);
}
template <detail::ElementOrVoid T = void, detail::Typed X>
constexpr auto ones_like(const X& x) {
  return full_like<T>(x, true);
}

/// No tensor ever shows memory that was not written, so these give zeros.
template <Element T, detail::IndexArray A = Shape<0>>
auto empty(const A& shape) {
  return zeros<T>(shape);
}
template <Element T, std::size_t N>
Tensor<T, N> empty(const detail::Braces<N>& shape) {
  return zeros<T>(shape);
}
template <detail::ElementOrVoid T = void, detail::Typed X>
constexpr auto empty_like(const X& x) {
  return zeros_like<T>(x);
}

/// start, start + step, ... up to but not including stop. Unless given, the element type is int64
/// for integer arguments and otherwise double.
template <detail::ElementOrVoid T = void, Scalar Start, Scalar Stop, Scalar Step = int>
auto arange(Start start, Stop stop, Step step = 1) {
  constexpr bool whole = std::integral<Start> && std::integral<Stop> && std::integral<Step>;
  using Wide = std::conditional_t<whole, std::int64_t, double>;
  using Result = detail::Or<T, Wide>;
  const Wide first = detail::weak_value<Wide>("arange", start);
  const Wide end = detail::weak_value<Wide>("arange", stop);
  const Wide by = detail::weak_value<Wide>("arange", step);
  if (by == 0) detail::fail("arange: the step is zero");
  // NumPy counts in the arguments' own precision, which decides whether an end that nearly falls on
  // a step is in.
  const auto as_given = [](double value) -> double {
    constexpr bool has_float =
        std::same_as<Start, float> || std::same_as<Stop, float> || std::same_as<Step, float>;
    return has_float && std::abs(value) < 0x1p24 ? static_cast<float>(value) : value;
  };
  const double rounded_steps = as_given(
      as_given(static_cast<double>(end) - static_cast<double>(first)) / static_cast<double>(by));
  const long double steps =
      std::ceil(whole ? (static_cast<long double>(end) - first) / by : rounded_steps);
  if (!(steps <= detail::max_elements)) detail::fail("arange: the length is NaN or above 2^56");
  // A step so long that the quotient is zero still leaves the start.
  const bool has_start = by > 0 ? first < end : first > end;
  const auto count = static_cast<Index>(std::max<long double>(steps, has_start ? 1 : 0));
  // Whatever lies between two values that fit does too.
  if (count > 0) {
    detail::stored_value<Result>("arange", first);
    detail::stored_value<Result>(
        "arange", detail::wrapping_add(first, detail::wrapping_multiply<Wide>(count - 1, by)));
  }
  Tensor<Result, 1> values = detail::evenly_spaced<Result>(first, by, count);
  if (count > 0) values(0) = detail::convert<Result>(first);  // No step counts, even if infinite.
  return values;
}
template <detail::ElementOrVoid T = void, Scalar Stop>
auto arange(Stop stop) {
  return arange<T>(0, stop);
}

/// `count` evenly spaced values from start to stop, which is among them unless `has_stop` is false.
template <detail::Inexact T = double>
Tensor<T, 1> linspace(double start, double stop, Index count = 50, bool has_stop = true) {
  const Index last = has_stop ? count - 1 : count;
  const double step = (stop - start) / static_cast<double>(std::max<Index>(last, 1));
  Tensor<T, 1> values = detail::evenly_spaced<T>(start, step, count);
  if (has_stop && last > 0) values(last) = detail::convert<T>(stop);
  return values;
}

/// Ones on the `k`-th diagonal, which is above the main one for positive `k`.
template <Element T = double>
Tensor<T, 2> eye(Index rows, Index columns, Index k = 0) {
  Tensor<T, 2> matrix = zeros<T>({rows, columns});
  if (k <= -rows || k >= columns) return matrix;
  for (Index row = std::max<Index>(-k, 0); row < std::min(rows, columns - k); ++row) {
    matrix(row, row + k) = T{1};
  }
  return matrix;
}
template <Element T = double>
Tensor<T, 2> eye(Index size) {
  return eye<T>(size, size);
}

template <Element T, Index First, Index... Rest>
constexpr Fixed<T, First, Rest...> zeros() {
  return {};
}

template <Element T, Index First, Index... Rest>
constexpr Fixed<T, First, Rest...> ones() {
  return ones_like(Fixed<T, First, Rest...>{});
}

inline namespace WEFT_ABI {

template <Element T, Index Rows, Index Columns = Rows>
[[gnu::always_inline]] constexpr Fixed<T, Rows, Columns> eye() {
  Fixed<T, Rows, Columns> matrix{detail::Uninitialized{}};
  detail::unrolled::write_values<Rows, Columns>(
      matrix.data(), [](Index row, Index column) { return T(row == column ? 1 : 0); });
  return matrix;
}

}  // namespace WEFT_ABI
}  // namespace weft
