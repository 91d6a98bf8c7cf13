#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/lines.hpp>
#include <weft/kernels/reduce/sum.hpp>
#include <weft/kernels/tiles.hpp>

// Counts of bools and sums of unsigned bytes. They are exact, so values are widened only to 16
// bits, and totals to 64.
namespace weft::detail::inline WEFT_ISA {

/// So many bytes add up within 16 bits.
inline constexpr Index most_short_sum = UINT16_MAX / UINT8_MAX;

[[gnu::noinline]] inline std::uint64_t sum_bytes(const std::uint8_t* bytes, Index count) {
  using Pairs = LaneVector<std::uint16_t>;
  using Words = LaneVector<std::uint32_t>;
  constexpr Index step = size_of<Pairs>, most_turns = most_short_sum / 2 - 1;
  std::uint64_t sum = 0;
  if (count < step) {
    for (Index i = 0; i < count; ++i) sum += bytes[i];
    return sum;
  }
  // The bytes past the whole vectors are the end of one that ends with the row.
  static constexpr auto ends = [] {
    std::array<std::uint8_t, 2 * step> masks{};
    std::fill_n(masks.begin() + step, step, UINT8_MAX);
    return masks;
  }();
  const auto both = [](Pairs pairs) { return (pairs & UINT8_MAX) + (pairs >> 8); };
  Pairs partial =
      both(load_lanes<Pairs>(bytes + count - step) & load_lanes<Pairs>(ends.data() + count % step));
  for (Index i = 0; i + step <= count; partial = Pairs{}) {
    for (const Index end = std::min(count, i + most_turns * step); i + step <= end; i += step)
      partial += both(load_lanes<Pairs>(bytes + i));
    const auto words = reinterpret_cast<Words>(partial);
    sum += fold_halves((words & UINT16_MAX) + (words >> 16), combine_integers<Combining::sum>,
                       std::make_index_sequence<width_of<Words> / 2>{});
  }
  return sum;
}

/// Sums the columns from `left` on, `Width` at a time and then fewer. Unless it `adds`, the sums
/// start at zero.
template <Index Width = register_lanes<std::uint16_t>>
[[gnu::always_inline]] inline void sum_byte_band(std::uint16_t* sums, bool adds,
                                                 const std::uint8_t* bytes, Index rows, Index left,
                                                 Index columns, Index row_stride) {
  using Sums = LaneVector<std::uint16_t, Width>;
  for (; left + Width <= columns; left += Width) {
    Sums sum = adds ? load_lanes<Sums>(sums + left) : Sums{};
    for (Index row = 0; row < rows; ++row) {
      sum += lanes_as<std::uint16_t>(
          load_lanes<LaneVector<std::uint8_t, Width>>(bytes + row * row_stride + left));
    }
    store_lanes(sums + left, sum);
  }
  if constexpr (Width > 1)
    sum_byte_band<(Width > 8 ? 8 : 1)>(sums, adds, bytes, rows, left, columns, row_stride);
}

/// For one to `most_short_sum` rows.
[[gnu::noinline]] inline void sum_byte_columns(std::uint16_t* sums, const std::uint8_t* bytes,
                                               Index rows, Index columns, Index row_stride) {
  constexpr Index band = 8;  // The rows that are read for each visit to the sums.
  for (Index top = 0; top < rows; top += band) {
    sum_byte_band(sums, top > 0, bytes + top * row_stride, std::min(band, rows - top), 0, columns,
                  row_stride);
  }
}

/// Stands for a sum or mean of bytes that are cast to a type of 64 bits.
template <class Result>
  requires std::same_as<Result, std::uint64_t> || std::same_as<Result, double>
struct ByteSumFold {
  constexpr std::uint64_t start() const { return 0; }
  constexpr void add(std::uint64_t& total, std::uint8_t value, Index /*position*/) const {
    total += value;
  }
  void merge(std::uint64_t& total, std::uint64_t later) const { total += later; }
  constexpr Result finish(std::uint64_t total, Index count) const {
    return static_cast<Result>(static_cast<Index>(total)) / divisor(count);
  }

  void add_row(std::uint64_t& total, const std::uint8_t* values, Index count,
               Index /*position*/) const {
    total += sum_bytes(values, count);
  }

  void add_columns(std::uint64_t* totals, const std::uint8_t* values, Index rows, Index columns,
                   Index row_stride, Index /*position*/) const {
    alignas(64) std::array<std::uint16_t, strip> sums;
    for (const auto [top, left, height, width] : Tiles{rows, columns, most_short_sum, strip}) {
      sum_byte_columns(sums.data(), values + top * row_stride + left, height, width, row_stride);
      widen(totals + left, sums.data(), width, [](auto wide, const std::uint64_t* at) {
        return wide + load_lanes<decltype(wide)>(at);
      });
    }
  }

  static constexpr Index few = 64;
  void reduce_few(Result* results, const std::uint8_t* values, Index rows, Index columns,
                  Index row_stride) const {
    alignas(64) std::array<std::uint16_t, strip> sums;
    for (Index left = 0; left < columns; left += strip) {
      const Index width = std::min(strip, columns - left);
      sum_byte_columns(sums.data(), values + left, rows, width, row_stride);
      widen(results + left, sums.data(), width,
            [by = divisor(rows)](auto wide, const Result* /*at*/) {
              if constexpr (std::floating_point<Result>) return wide / by;
              return wide;
            });
    }
  }

  bool averages = false;

 private:
  static constexpr Index strip = 1024;

  constexpr Result divisor(Index count) const {
    return std::floating_point<Result> && averages ? static_cast<Result>(count) : 1;
  }

  /// Stores what `f` makes of each sum as a T, or of a vector of them, and of its place.
  template <class T, class F>
  [[gnu::always_inline]] static void widen(T* to, const std::uint16_t* sums, Index count,
                                           const F& f) {
    constexpr Index step = register_lanes<T>;
    using Step = std::conditional_t<std::floating_point<T>, std::int32_t, T>;
    Index i = 0;
    for (; i + step <= count; i += step) {
      const auto words = lanes_as<Step>(load_lanes<LaneVector<std::uint16_t, step>>(sums + i));
      store_lanes(to + i, f(lanes_as<T>(words), to + i));
    }
    for (; i < count; ++i) to[i] = f(static_cast<T>(sums[i]), to + i);
  }
};

/// Whether a ByteSumFold can do what `Fold` does to bytes that are cast to T.
template <class Fold, class T>
concept SumsBytesAs = std::is_arithmetic_v<T> && sizeof(T) == sizeof(std::uint64_t) &&
                      std::derived_from<Fold, SumFold<T>>;

template <class T, SumsBytesAs<T> Fold>
constexpr auto byte_sum_for(const Fold& fold) {
  ByteSumFold<std::conditional_t<Integer<T>, std::uint64_t, double>> sum;
  if constexpr (requires { fold.finishing; }) sum.averages = fold.finishing.divides;
  return sum;
}

}  // namespace weft::detail::inline WEFT_ISA
