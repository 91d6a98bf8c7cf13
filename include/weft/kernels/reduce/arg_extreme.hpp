#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <limits>

#include <weft/kernels/lines.hpp>
#include <weft/kernels/reduce/extreme.hpp>
#include <weft/kernels/tiles.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The position of the first extreme value.
template <class T, Extreme Which>
struct ArgExtremeFold {
  using Values = ExtremeFold<T, Which>;
  struct Best {
    T value;
    Index position;
  };
  static constexpr bool ordered = true;

  /// Position zero is right when no value ever beats the worst there is.
  constexpr Best start() const { return {Values{}.start(), 0}; }
  constexpr void add(Best& best, T value, Index position) const {
    const bool wins = Values::beats(value, best.value);
    best = {wins ? value : best.value, wins ? position : best.position};
  }
  void merge(Best& best, const Best& later) const { add(best, later.value, later.position); }
  constexpr std::int64_t finish(const Best& best, Index /*count*/) const { return best.position; }

  /// Finds each block's extreme with SIMD, and searches only the block that wins.
  void add_row(Best& best, const T* values, Index count, Index position) const {
    constexpr Index block = 256;
    Index winner = count;
    for (Index i = 0; i < count; i += block) {
      T extreme = Values{}.start();
      Values{}.add_row(extreme, values + i, std::min(block, count - i), 0);
      if (!Values::beats(extreme, best.value)) continue;
      best.value = extreme;
      winner = i;
      if constexpr (std::same_as<T, bool>) break;
    }
    if (winner == count) return;
    best.position =
        position + winner + find(best.value, values + winner, std::min(block, count - winner));
  }

  void add_columns(Best* best, const T* values, Index rows, Index columns, Index row_stride,
                   Index position) const {
    if (row_stride == columns && columns < register_lanes<T> && rows * columns >= 4 * strip) {
      const Index done = add_narrow_rows(best, values, rows, columns, position);
      values += done * columns;
      position += done;
      rows -= done;
    }
    for (const auto [top, left, height, width] : Tiles{rows, columns, band, strip}) {
      Strip found;
      search(found, values + top * row_stride + left, height, width, row_stride);
      if (position + top == 0) {
        for (Index i = 0; i < width; ++i) best[left + i] = {found.extremes[i], found.places[i]};
      } else {
        for (Index i = 0; i < width; ++i)
          add(best[left + i], found.extremes[i], position + top + found.places[i]);
      }
    }
  }

  /// So few rows are a single band, whose places are the results.
  static constexpr Index few = 64;
  void reduce_few(std::int64_t* __restrict results, const T* values, Index rows, Index columns,
                  Index row_stride) const {
    for (Index left = 0; left < columns; left += strip) {
      const Index width = std::min(strip, columns - left);
      Strip found;
      search(found, values + left, rows, width, row_stride);
      in_blocks(width, [&](Index i) { results[left + i] = found.places[i]; });
    }
  }

 private:
  /// Each lane follows one column, and counts its rows in an integer as wide as T.
  using Place = SignedOfSize<sizeof(T)>;
  static constexpr Index strip = 256;
  static constexpr Index band = std::min<Index>(std::numeric_limits<Place>::max(), 1024);
  struct Strip {
    alignas(64) std::array<T, strip> extremes;
    alignas(64) std::array<Place, strip> places;
  };

  /// Lays rows that would not fill a vector side by side, and returns how many it took.
  [[gnu::noinline]] static Index add_narrow_rows(Best* best, const T* values, Index rows,
                                                 Index columns, Index position) {
    const Index group = std::min(strip / columns, 2 * register_lanes<T>), width = group * columns;
    const Index wide_rows = rows / group;
    for (Index top = 0; top < wide_rows; top += band) {
      Strip found;
      search(found, values + top * width, std::min(band, wide_rows - top), width, width);
      for (Index k = 0; k < group; ++k) {
        for (Index j = 0, i = k * columns; j < columns; ++j, ++i) {
          const Best next{found.extremes[i], position + (top + found.places[i]) * group + k};
          // They come out of order, so the earlier of two equals wins.
          if (next.position < best[j].position ? !Values::beats(best[j].value, next.value)
                                               : Values::beats(next.value, best[j].value)) {
            best[j] = next;
          }
        }
      }
    }
    return wide_rows * group;
  }

  [[gnu::noinline]] static void search(Strip& found, const T* values, Index rows, Index width,
                                       Index row_stride) {
    constexpr Index step = register_lanes<T>, in_registers = 16;
    // Integers have no partial loads, so a last vector overlaps the one before.
    if (std::integral<T> && width < step) {
      for (Index i = 0; i < width; ++i) {
        Best best{values[i], 0};
        for (Index row = 1; row < rows; ++row)
          ArgExtremeFold{}.add(best, values[row * row_stride + i], row);
        found.extremes[i] = best.value;
        found.places[i] = static_cast<Place>(best.position);
      }
      return;
    }
    for (Index first = 0; first < rows; first += in_registers) {
      for (Index i = 0; i < width; i += step) {
        const Index at = std::max<Index>(std::min(i, width - step), 0);
        follow_columns(&found.extremes[at], &found.places[at], values + at, row_stride,
                       {first, std::min(rows, first + in_registers)}, width);
      }
    }
  }

  /// Takes one vector of columns through the rows in [span[0], span[1]). Seeing them twice does no
  /// harm.
  [[gnu::always_inline]] static void follow_columns(T* extremes, Place* places, const T* corner,
                                                    Index row_stride, std::array<Index, 2> span,
                                                    Index width) {
    using V = LaneVector<T>;
    using Places = LaneVector<Place>;
    const auto read = [&](Index row) __attribute__((always_inline)) -> V {
      if constexpr (std::floating_point<T>) {
        if (width < lanes<T>) return load_first(corner + row * row_stride, width).data;
      }
      return load_lanes<V>(corner + row * row_stride);
    };
    V held = span[0] == 0 ? read(0) : load_lanes<V>(extremes);
    Places place = span[0] == 0 ? Places{} : load_lanes<Places>(places);
    Places here = Places{} + static_cast<Place>(span[0]);
    for (Index row = span[0]; row < span[1]; ++row, here += 1) {
      const V value = read(row);
      auto stays = Which == Extreme::max ? value <= held : value >= held;
      if constexpr (std::floating_point<T>) stays |= held != held;
      held = stays ? held : value;
      place = stays ? place : here;
    }
    store_lanes(extremes, held);
    store_lanes(places, place);
  }

  /// Where `extreme` first stands. Floats take no branch on that, which could not be foreseen.
  static Index find(T extreme, const T* values, Index count) {
    if constexpr (std::floating_point<T>) {
      using V = Batch<T>;
      V first(static_cast<T>(count));
      rowwise::for_each_part<T>(0, count, [&](auto part) {
        const V value = part.read(values);
        const V place = lane_positions<T>() + V(static_cast<T>(part.at));
        first = xsimd::select((value == V(extreme)) | xsimd::isnan(value),
                              math::at_most(first, place), first);
      });
      return static_cast<Index>(fold_lanes(first, better_number<Extreme::min>));
    } else {
      return std::find(values, values + count, extreme) - values;
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
