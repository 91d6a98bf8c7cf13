#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include <weft/ops/arithmetic.hpp>
#include <weft/ops/axes.hpp>
#include <weft/ops/creation.hpp>
#include <weft/ops/indexing.hpp>
#include <weft/ops/joining.hpp>
#include <weft/ops/padding.hpp>

// Results that hold the values of their operand again, in other places or several times.
namespace weft {

/// How `pad` continues 1 2 3: with 3 3, with 2 1, with 3 2, or with 1 2.
enum class PadMode : unsigned char { edge, reflect, symmetric, wrap };

namespace detail::inline WEFT_ABI {

/// Two shapes of equal rank with their axes taken in turns.
struct Interleaved {
  std::array<Dims, 2> spaced;  // Each with ones in the places of the other.
  Dims spread;
  Dims merged;  // With each pair as one axis.
};

inline Interleaved interleaved_shapes(Dims outer, Dims inner) {
  while (outer.size() < inner.size()) outer.insert(0, 1);
  while (inner.size() < outer.size()) inner.insert(0, 1);
  Interleaved shapes;
  for (std::size_t axis = 0; axis < outer.size(); ++axis) {
    shapes.spaced[0].append({outer[axis], 1});
    shapes.spaced[1].append({1, inner[axis]});
    shapes.spread.append({outer[axis], inner[axis]});
    checked_count("a repeated operand", shapes.spread);
    shapes.merged.push_back(outer[axis] * inner[axis]);
  }
  return shapes;
}

/// Each position, as often as its count says.
struct RepeatedPlaces {
  static constexpr std::string_view name = "repeat";
  using Input = std::int64_t;

  static Index count(std::span<const Input> counts) {
    Index total = 0;
    for (const Input count : counts) {
      if (count < 0 || count > max_elements - total)
        fail(name, ": the count ", count, " is out of range");
      total += count;
    }
    return total;
  }
  static void write(std::span<const Input> counts, std::span<std::int64_t> places) {
    auto next = places.begin();
    for (std::size_t i = 0; i < counts.size(); ++i)
      next = std::fill_n(next, counts[i], static_cast<Index>(i));
  }
};

/// Where the positions from `first` on, which lie outside an axis, take their values. Its own
/// values start at `origin`.
inline Tensor<std::int64_t, 1> border_sources(Index first, Index count, Index extent, Index origin,
                                              PadMode mode) {
  if (count > 0 && extent == 0) fail("pad: an empty axis has no values to pad with");
  const Index period = mode == PadMode::wrap
                           ? extent
                           : std::max<Index>(2 * extent - (mode == PadMode::reflect ? 2 : 0), 1);
  return generate<std::int64_t, 1>({count}, [=](Index i) {
    if (mode == PadMode::edge) return origin + (first < 0 ? 0 : extent - 1);
    const Index phase = ((first + i) % period + period) % period;
    return origin +
           (phase < extent ? phase : period - phase - (mode == PadMode::symmetric ? 1 : 0));
  });
}

/// Gives `x` its borders along one axis. A tensor has room for them already, and they are filled in
/// place, so that its inside is copied once for all axes.
template <class X>
void add_borders(X& x, Index axis, Index before, Index extent, Index after, PadMode mode) {
  const auto border = [&](Index first, Index count) {
    return take(x, border_sources(first, count, extent, Typed<X> ? before : 0, mode), axis);
  };
  if constexpr (Typed<X>) {
    part_along(x, axis, range(0, before)) = border(-before, before);
    part_along(x, axis, range(before + extent, none)) = border(extent, after);
  } else {
    x = concatenate(border(-before, before), x, border(extent, after), axis);
  }
}

template <class X>
auto on_diagonal(X&& x, Index k) {
  const Index n = x.size(), below = std::max<Index>(-std::max(k, -max_elements), 0),
              above = std::max<Index>(k, 0);
  checked_count("diag", Dims{n, n});
  const auto places = beside<X>(arange<std::int32_t>(n));
  return pad(where(expand_dims(places, 1) == places, std::forward<X>(x), false),
             {{below, above}, {above, below}});
}

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// Shifts along an axis; what leaves at one end comes in at the other.
template <Operand X>
auto roll(X&& x, Index shift, Index axis) {
  const Index extent = detail::extent_of("roll", x, axis);
  const Index cut = extent == 0 ? 0 : extent - (shift % extent + extent) % extent;
  const auto whole = detail::reusable(std::forward<X>(x));
  return concatenate(detail::part_along(whole, axis, range(cut, none)),
                     detail::part_along(whole, axis, range(0, cut)), axis);
}

/// Without an axis, in row-major order.
template <Operand X>
auto roll(X&& x, Index shift) {
  const Dims shape = x.shape();
  return detail::shaped<detail::rank_of<X>>(roll(detail::flat(std::forward<X>(x)), shift, 0),
                                            shape);
}

}  // namespace WEFT_ABI

namespace detail::inline WEFT_ABI {

/// Along each axis in turn, from number `First` on. One pass serves two axes.
template <std::size_t First, class X, std::size_t K>
auto roll_from(const X& x, const Braces<K>& shifts, const Braces<K>& axes) {
  const auto once = roll(x, shifts[First].value, axes[First].value);
  if constexpr (First + 1 == K) {
    return settled(once);
  } else {
    auto twice = settled(roll(once, shifts[First + 1].value, axes[First + 1].value));
    if constexpr (First + 2 == K) {
      return twice;
    } else {
      return roll_from<First + 2>(twice, shifts, axes);
    }
  }
}

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

template <Operand X, std::size_t K>
auto roll(X&& x, const detail::Braces<K>& shifts, const detail::Braces<K>& axes) {
  return detail::roll_from<0>(x, shifts, axes);
}

/// Copies of `x`, so many along each of the last axes.
template <Operand X, detail::IndexArray A = Shape<0>>
auto tile(X&& x, const A& counts) {
  constexpr std::size_t rank =
      detail::Typed<X> ? std::max(detail::rank_of<X>, detail::length_of<A>) : 0;
  const Dims times = detail::to_shape(counts);
  detail::checked_count("tile", times);
  const auto [spaced, spread, merged] = detail::interleaved_shapes(times, x.shape());
  return detail::shaped<rank>(
      detail::stretched<2 * rank>(detail::shaped<2 * rank>(std::forward<X>(x), spaced[1]), spread),
      merged);
}
template <Operand X, std::size_t K>
auto tile(X&& x, const detail::Braces<K>& counts) {
  return weft::tile(std::forward<X>(x), detail::to_shape(counts));
}

/// The Kronecker product: a copy of `b` for each element of `a`, scaled by that.
template <Operand A, Operand B>
auto kron(A&& a, B&& b) {
  constexpr std::size_t rank = std::max(detail::rank_of<A>, detail::rank_of<B>);
  const auto [spaced, spread, merged] = detail::interleaved_shapes(a.shape(), b.shape());
  return detail::shaped<rank>(
      detail::shaped<2 * rank>(detail::beside<B>(std::forward<A>(a)), spaced[0]) *
          detail::shaped<2 * rank>(detail::beside<A>(std::forward<B>(b)), spaced[1]),
      merged);
}

/// Each entry along an axis, `count` times in a row.
template <Operand X>
auto repeat(X&& x, Index count, Index axis) {
  constexpr std::size_t rank = detail::rank_of<X>;
  Dims merged = x.shape();
  const std::size_t along = detail::checked_axis("repeat", axis, merged);
  if (count < 0) detail::fail("repeat: the count ", count, " is negative");
  Dims spread = merged;
  spread.insert(along + 1, count);
  detail::checked_count("repeat", spread);
  merged[along] *= count;
  return detail::shaped<rank>(
      detail::stretched<rank + 1>(expand_dims(std::forward<X>(x), static_cast<Index>(along) + 1),
                                  spread),
      merged);
}

/// The same with a count for each entry.
template <Operand X, Operand Counts>
auto repeat(const X& x, const Counts& counts, Index axis) {
  const Index extent = detail::extent_of("repeat", x, axis);
  if (Dims(counts.shape()).size() > 1 || (counts.size() != 1 && counts.size() != extent))
    detail::fail("repeat: counts of shape ", counts.shape(), " do not suit axis ", axis,
                 " of shape ", x.shape());
  const auto sources = detail::found_by(detail::RepeatedPlaces{},
                                        detail::stretched<1>(detail::flat(counts), {extent}));
  return detail::settled(take(x, sources, axis));
}

/// Without an axis, `x` is flattened first.
template <Operand X, class Counts>
  requires Operand<Counts> || detail::Integer<Counts>
auto repeat(X&& x, const Counts& counts) {
  return repeat(detail::flat(std::forward<X>(x)), counts, 0);
}
template <Operand X, std::size_t K, detail::Integer... Axis>
auto repeat(const X& x, const detail::Braces<K>& counts, Axis... axis) {
  return repeat(x, detail::index_tensor(counts), axis...);
}

/// Pads with values of `x` itself. The widths may exceed its extents.
template <Operand X, std::size_t Pairs>
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
auto pad(const X& x, const detail::Braces<2> (&widths)[Pairs], PadMode mode) {
  const detail::ops::Pad amounts = detail::ops::Pad::by(widths);
  const Dims shape = x.shape();
  detail::checked_count("pad", amounts.shape(shape, {}));
  if constexpr (detail::Typed<X> && detail::rank_of<X> == 0) {
    return detail::settled(x);
  } else {
    auto padded = [&] {
      if constexpr (detail::Typed<X>) {
        return detail::settled(detail::make(amounts, x, false));
      } else {
        return detail::settled(x);
      }
    }();
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const Index before = amounts.width(amounts.before, axis);
      const Index after = amounts.width(amounts.after, axis);
      if (before + after > 0)
        detail::add_borders(padded, static_cast<Index>(axis), before, shape[axis], after, mode);
    }
    return padded;
  }
}
template <Operand X, detail::Integer Width>
auto pad(const X& x, Width width, PadMode mode) {
  return pad(x, {{width, width}}, mode);
}

/// Of a matrix, its `k`-th diagonal; of a vector, the matrix that has it there and zeros elsewhere.
template <Operand X>
auto diag(X&& x, Index k) {
  if constexpr (!detail::Typed<X>) {
    if (x.rank() == 1) return detail::on_diagonal(std::forward<X>(x), k);
    if (x.rank() != 2) detail::fail("diag: shape ", x.shape(), " is neither a vector nor a matrix");
    return diagonal(std::forward<X>(x), k);
  } else if constexpr (detail::rank_of<X> == 1) {
    return detail::on_diagonal(std::forward<X>(x), k);
  } else {
    static_assert(detail::rank_of<X> == 2, "weft: diag takes a vector or a matrix.");
    return diagonal(std::forward<X>(x), k);
  }
}

template <Operand X>
constexpr auto diag(X&& x) {
  if constexpr (detail::AnyFixed<X> && detail::rank_of<X> == 1) {
    return where(eye<bool, std::remove_cvref_t<X>::size()>(), x, false);
  } else if constexpr (detail::rank_of<X> == 2) {
    return diagonal(std::forward<X>(x));
  } else {
    return diag(std::forward<X>(x), 0);
  }
}

/// concatenate, under its name in the array API standard.
template <class... Arguments>
  requires requires(Arguments&&... arguments) {
    concatenate(std::forward<Arguments>(arguments)...);
  }
auto concat(Arguments&&... arguments) {
  return concatenate(std::forward<Arguments>(arguments)...);
}

}  // namespace WEFT_ABI
}  // namespace weft
