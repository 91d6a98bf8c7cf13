#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/kernels/searching.hpp>
#include <weft/ops/arithmetic.hpp>
#include <weft/ops/composing.hpp>
#include <weft/ops/indexing.hpp>
#include <weft/ops/totals.hpp>

// Results whose shapes depend on values. On the typed tier they are Tensors at once, and on Arrays
// their operand is evaluated as soon as that shape is asked for.
namespace weft {
namespace detail::inline WEFT_ABI {

struct TruePlaces {
  static constexpr std::string_view name = "nonzero";
  using Input = bool;
  static Index count(std::span<const bool> mask) { return count_true(mask); }
  static void write(std::span<const bool> mask, std::span<std::int64_t> places) {
    find_true(mask, places);
  }
};

struct Occurrences {
  static constexpr std::string_view name = "bincount";
  using Input = std::int64_t;

  Index count(std::span<const Input> values) const {
    if (least < 0) fail(name, ": the number of bins ", least, " is negative");
    Input low = 0, high = -1;
    in_blocks(std::ssize(values), [&](Index i) {
      const Input value = values[i];
      low = value < low ? value : low;
      high = value > high ? value : high;
    });
    if (low < 0 || high >= max_elements)
      fail(name, ": the value ", low < 0 ? low : high, " is out of range");
    return std::max(least, high + 1);
  }
  void write(std::span<const Input> values, std::span<std::int64_t> counts) const {
    std::ranges::fill(counts, 0);
    if (leaves_bins_empty) return;
    for (const Input value : values) ++counts[value];
  }

  Index least;
  bool leaves_bins_empty = false;
};

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// The row-major positions of the values that are not zero.
template <Operand X>
auto flatnonzero(const X& x) {
  return detail::found_by(detail::TruePlaces{}, x);
}

/// The indices of those values along each axis: a std::array of vectors, or for an Array a
/// std::vector.
template <Operand X>
auto nonzero(const X& x) {
  const Dims shape = x.shape();
  if (shape.empty()) detail::fail("nonzero: shape () has no axis");
  const Dims strides = detail::row_major_strides(shape);
  const auto places = flatnonzero(x);
  using Places = std::remove_const_t<decltype(places)>;
  std::conditional_t<detail::Typed<X>, std::array<Places, detail::rank_of<X>>, std::vector<Places>>
      indices;
  if constexpr (!detail::Typed<X>) indices.resize(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    indices[axis] = shape.size() == 1
                        ? places
                        : detail::settled(floor_divide(places, strides[axis]) % shape[axis]);
  }
  return indices;
}

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
auto count_nonzero(X&& x, const A& axes, Options... options) {
  return sum(detail::truth(std::forward<X>(x)), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
auto count_nonzero(X&& x, const detail::Braces<K>& axes, Options... options) {
  return count_nonzero(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
auto count_nonzero(X&& x) {
  return count_nonzero(std::forward<X>(x), none);
}

/// NumPy's x[mask] for a mask of the same shape, or for a flat one.
template <Operand Mask, Operand X>
auto extract(const Mask& mask, const X& x) {
  if (const Dims shape = mask.shape(); shape != Dims(x.shape()) && shape != Dims{x.size()})
    detail::fail("extract: a mask of shape ", shape, " does not suit shape ", x.shape());
  return detail::settled(take(detail::flat(x), flatnonzero(mask), 0));
}

/// The slices along an axis at which a vector of that length is true.
template <Operand Mask, Operand X>
auto compress(const Mask& mask, const X& x, Index axis) {
  if (Dims(mask.shape()) != Dims{detail::extent_of("compress", x, axis)})
    detail::fail("compress: a mask of shape ", mask.shape(), " does not suit axis ", axis,
                 " of shape ", x.shape());
  return detail::settled(take(x, flatnonzero(mask), axis));
}
template <Operand Mask, Operand X>
auto compress(const Mask& mask, const X& x) {
  return compress(mask, detail::flat(x), 0);
}

/// How often each of 0, 1, ... occurs in a vector, up to its largest value or to `least` bins.
template <Operand X>
auto bincount(const X& x, Index least = 0) {
  detail::require_axes("bincount", x, 1);
  return detail::found_by(detail::Occurrences{least}, x);
}
/// One weight is no least length.
template <Operand X>
void bincount(const X& x, std::floating_point auto weight) = delete;

/// The sum of the weights in each of those bins.
template <Operand X, Operand Weights>
auto bincount(const X& x, const Weights& weights, Index least = 0) {
  detail::require_axes("bincount", x, 1);
  if (Dims(x.shape()) != Dims(weights.shape()))
    detail::fail("bincount: shapes ", x.shape(), " and ", weights.shape(), " differ");
  const auto terms = detail::as_type<detail::InDouble>(weights);
  const auto bins = detail::found_by(detail::Occurrences{least, true}, x);
  return detail::settled(
      scatter_add(detail::as_type<detail::InDouble>(bins, terms), cast<std::int64_t>(x), terms));
}

}  // namespace WEFT_ABI
}  // namespace weft
