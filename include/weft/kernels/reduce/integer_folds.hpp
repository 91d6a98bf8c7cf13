#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <weft/kernels/lane_vector.hpp>

// Sums and extremes of integers and bools. They are exact, so any order will do.
namespace weft::detail::inline WEFT_ISA {

enum class Combining : unsigned char { sum, min, max };

/// Sums wrap, and bools are bytes.
template <Combining How, std::integral T>
using CombinedAs = typename std::conditional_t<
    std::same_as<T, bool>, std::type_identity<std::uint8_t>,
    std::conditional_t<How == Combining::sum, std::make_unsigned<T>, std::type_identity<T>>>::type;

/// Takes two scalars or two vectors.
template <Combining How>
inline constexpr auto combine_integers = []<class V>(V a, V b) __attribute__((always_inline)) -> V {
  if constexpr (How == Combining::sum) {
    return static_cast<V>(a + b);
  } else if constexpr (How == Combining::min) {
    return a < b ? a : b;
  } else {
    return a > b ? a : b;
  }
};

/// For at least one vector of values.
template <Combining How, std::integral T>
[[gnu::noinline]] CombinedAs<How, T> fold_integer_vectors(const T* values, Index count) {
  using Lane = CombinedAs<How, T>;
  using V = LaneVector<Lane>;
  constexpr Index step = register_lanes<T>;
  constexpr auto combine = combine_integers<How>;
  // Seeing a value twice does an extreme no harm, so its last vector stands in for a tail.
  V a = How == Combining::sum ? V{} : load_lanes<V>(values + count - step), b = a, c = a, d = a;
  Index i = 0;
  for (; i + 4 * step <= count; i += 4 * step) {
    a = combine(a, load_lanes<V>(values + i));
    b = combine(b, load_lanes<V>(values + i + step));
    c = combine(c, load_lanes<V>(values + i + 2 * step));
    d = combine(d, load_lanes<V>(values + i + 3 * step));
  }
  for (; i + step <= count; i += step) a = combine(a, load_lanes<V>(values + i));
  Lane result = fold_halves(combine(combine(a, b), combine(c, d)), combine,
                            std::make_index_sequence<step / 2>{});
  if constexpr (How == Combining::sum) {
    for (; i < count; ++i) result = combine(result, static_cast<Lane>(values[i]));
  }
  return result;
}

template <Combining How, std::integral T>
[[gnu::always_inline]] inline T fold_integer_row(T start, const T* values, Index count) {
  using Lane = CombinedAs<How, T>;
  auto result = static_cast<Lane>(start);
  if (count >= register_lanes<T>) {
    result = combine_integers<How>(result, fold_integer_vectors<How>(values, count));
  } else {
    for (Index i = 0; i < count; ++i)
      result = combine_integers<How>(result, static_cast<Lane>(values[i]));
  }
  return static_cast<T>(result);
}

/// Each result is its column folded into its start. `starts` may be `results`.
template <Combining How, std::integral T>
[[gnu::noinline]] void fold_integer_columns(T* results, const T* starts, const T* values,
                                            Index rows, Index columns, Index row_stride) {
  using Lane = CombinedAs<How, T>;
  using V = LaneVector<Lane>;
  constexpr auto combine = combine_integers<How>;
  // The rows that are read for each visit to the results.
  constexpr Index band = 8, step = register_lanes<T>;
  for (Index top = 0; top == 0 || top < rows; top += band, starts = results) {
    const Index bottom = std::min(top + band, rows);
    Index left = 0;
    for (; left + 2 * step <= columns; left += 2 * step) {
      V a = load_lanes<V>(starts + left), b = load_lanes<V>(starts + left + step);
      for (Index row = top; row < bottom; ++row) {
        a = combine(a, load_lanes<V>(values + row * row_stride + left));
        b = combine(b, load_lanes<V>(values + row * row_stride + left + step));
      }
      store_lanes(results + left, a);
      store_lanes(results + left + step, b);
    }
    const auto fold = [&]<class U>(U) __attribute__((always_inline)) {
      U result = load_lanes<U>(starts + left);
      for (Index row = top; row < bottom; ++row)
        result = combine(result, load_lanes<U>(values + row * row_stride + left));
      store_lanes(results + left, result);
    };
    for (; left + step <= columns; left += step) fold(V{});
    // A row of bytes may have dozens left.
    if constexpr (step > 16) {
      for (; left + 16 <= columns; left += 16) fold(LaneVector<Lane, 16>{});
    }
    if constexpr (step > 4) {
      for (; left + 4 <= columns; left += 4) fold(LaneVector<Lane, 4>{});
    }
    for (; left < columns; ++left) fold(Lane{});
  }
}

/// Up to so many rows, columns are folded where their results belong.
inline constexpr Index few_integers = 64;

/// The same for at least one row, with nothing to start from.
template <Combining How, std::integral T>
void reduce_integer_columns(T* results, const T* values, Index rows, Index columns,
                            Index row_stride) {
  fold_integer_columns<How>(results, values, rows > 1 ? values + row_stride : values, rows - 1,
                            columns, row_stride);
}

}  // namespace weft::detail::inline WEFT_ISA
