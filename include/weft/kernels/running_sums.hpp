#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <type_traits>
#include <vector>

#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/lines.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/rows.hpp>
#include <weft/kernels/threads.hpp>

namespace weft::detail::inline WEFT_ISA {

template <class T>
concept Summable = std::floating_point<T> || (std::integral<T> && sizeof(T) == 8);

/// Floats are added in double, and doubles with their rounding errors, so the error does not grow
/// with a line's length. Along the last axis, a zero repeats the sum before it and a positive value
/// never lowers it, although the additions are regrouped.
template <Summable T>
class RunningSums {
 public:
  static void of_rows(const T* values, Index rows, Index length, T* sums) {
    if constexpr (std::floating_point<T>) {
      constexpr Index short_row = std::min<Index>(7, rowwise::longest_short_row<T>);
      if (length > 0 && length <= short_row && rows >= rowwise::group_rows<T>) {
        return rowwise::for_each_transposed_group<T>(
            values, sums, rows, length, [=](T* turned) { scan_turned(turned, length); });
      }
    }
    if (rows < thread_count() && cycles(length) >= long_row_cycles) {
      for (Index i = 0; i < rows; ++i) share_row(values + i * length, length, sums + i * length);
      return;
    }
    parallel_for(rows, cycles(rows * length), [&](Index first, Index last) {
      for (Index i = first; i < last; ++i) scan({}, values + i * length, length, sums + i * length);
    });
  }

  /// Sweeps strips of neighbouring lines together, so that memory is read in runs.
  static void of_columns(const T* values, const Lines& lines, T* sums) {
    const Index groups = ceil_div(lines.inner, group);
    const double work = cycles(lines.count() * lines.length);
    parallel_for(lines.outer * groups, work, [&](Index task, Index last) {
      const OffStack<StripTotals> totals;
      Index slab = task / groups;
      for (Index left = task % groups * group; task < last;) {
        const Index columns = std::min({strip, lines.inner - left, (last - task) * group});
        const Index start = slab * lines.length * lines.inner + left;
        scan_strip(*totals, values + start, lines.length, columns, lines.inner, sums + start);
        task += ceil_div(columns, group);
        left += columns;
        if (left < lines.inner) continue;
        left = 0;
        ++slab;
      }
    });
  }

 private:
  using Wide = std::conditional_t<std::floating_point<T>, double, std::uint64_t>;
  using Vector = LaneVector<Wide>;
  static constexpr Index width = width_of<Vector>;
  static constexpr bool compensates = std::same_as<T, double>;

  /// The values of a row that are summed plainly, from zero.
  static constexpr Index block = 64 * width;
  /// Sharing a row takes two passes and two meetings of the threads.
  static constexpr double long_row_cycles = 8 * parallel_cycles;
  /// Threads share columns in groups, which keeps them off each other's cache lines.
  static constexpr Index group = 128;
  /// The columns whose totals stay in L1, and the rows added for each visit to those totals.
  static constexpr Index strip = 1024;
  static constexpr Index band = 4;

  static double cycles(Index count) { return static_cast<double>(count); }

  /// The sum of all earlier values, for one line or a vector of them.
  template <class V>
  struct Carry {
    /// The running sum, once the values since the carry add up to `local`.
    template <class Local>
    [[gnu::always_inline]] Local plus(Local local) const {
      if constexpr (compensates) return sum + (error + local);
      return sum + local;
    }

    /// Afterwards `plus(0)` is what `plus(local)` was.
    [[gnu::always_inline]] void advance(V local) {
      const V total = plus(local);
      if constexpr (compensates) error = lost(sum, error + local, total);
      sum = total;
    }

    /// Adds one value without losing any of it, and returns the running sum.
    [[gnu::always_inline]] V add(V value) {
      const V total = sum + value;
      if constexpr (compensates) error += lost(sum, value, total);
      sum = total;
      if constexpr (compensates) return sum + error;
      return sum;
    }

    /// Knuth's two-sum. Beside an infinite total it would be NaN, and is zero instead.
    [[gnu::always_inline]] static V lost(V a, V b, V total) {
      const V part = total - a;
      const V rest = (a - (total - part)) + (b - part);
      return rest == rest ? rest : V{};
    }

    V sum;
    V error;
  };

  using StripTotals = std::array<Carry<Vector>, strip / width>;

  template <class V>
  [[gnu::always_inline]] static V read(const T* from) {
    if constexpr (VectorOfLanes<V>) {
      return lanes_as<Wide>(load_lanes<LaneVector<T, width>>(from));
    } else {
      return static_cast<Wide>(*from);
    }
  }
  [[gnu::always_inline]] static void write(T* to, Vector sums) {
    store_lanes(to, lanes_as<T>(sums));
  }
  [[gnu::always_inline]] static void write(T* to, Wide sum) { *to = static_cast<T>(sum); }

  template <Index Half>
  static constexpr Index end_of_lower_half(Index lane) {
    return (lane & Half) != 0 ? lane / Half * Half - 1 : width + lane;
  }
  static constexpr Index last_lane(Index /*lane*/) { return width - 1; }

  /// Sklansky's scan: the upper half of each run gains the total of the lower.
  template <Index Half = 1>
  [[gnu::always_inline]] static Vector scan_lanes(Vector values) {
    if constexpr (Half == width) {
      return values;
    } else {
      return scan_lanes<2 * Half>(values + pick_lanes<end_of_lower_half<Half>>(values, Vector{}));
    }
  }

  /// Calls `emit(i, sums)` with the block's own running sums, and returns the last.
  template <std::invocable<Index, Wide> Emit>
  [[gnu::always_inline]] static Wide scan_block(const T* values, Index count, const Emit& emit) {
    Vector before{};
    const Index whole = count / width * width;
    for (Index i = 0; i < whole; i += width) {
      const Vector within = scan_lanes(read<Vector>(values + i));
      emit(i, before + within);
      before += pick_lanes<last_lane>(within, within);
    }
    Wide total = before[0];
    for (Index i = whole; i < count; ++i) emit(i, total += read<Wide>(values + i));
    return total;
  }

  [[gnu::always_inline]] static void scan(Carry<Wide> carry, const T* values, Index count,
                                          T* sums) {
    for (Index start = 0; start < count; start += block) {
      carry.advance(scan_block(values + start, std::min(block, count - start),
                               [&](Index i, auto local) __attribute__((always_inline)) {
                                 write(sums + start + i, carry.plus(local));
                               }));
    }
  }

  /// Sums a group of short rows that lie side by side, in place.
  static void scan_turned(T* values, Index length) {
    constexpr Index rows = rowwise::group_rows<T>;
    for (Index i = 0; i < rows; i += width) {
      Vector total{};
      for (Index at = i; at < length * rows; at += rows)
        write(values + at, total += read<Vector>(values + at));
    }
  }

  /// Each thread makes its carry by the very additions that one thread would have made.
  static void share_row(const T* values, Index length, T* sums) {
    const Index blocks = ceil_div(length, block);
    std::vector<Wide> totals(static_cast<std::size_t>(blocks - 1));
    parallel_for(blocks - 1, cycles(length), [&](Index first, Index last) {
      for (Index i = first; i < last; ++i)
        totals[i] = scan_block(values + i * block, block, [](Index, auto) {});
    });
    parallel_for(blocks, cycles(length), [&](Index first, Index last) {
      Carry<Wide> carry{};
      for (Index i = 0; i < first; ++i) carry.advance(totals[i]);
      const Index start = first * block;
      scan(carry, values + start, std::min(length, last * block) - start, sums + start);
    });
  }

  template <class V>
  [[gnu::always_inline]] static void scan_down(Carry<V>& kept, bool is_first, const T* values,
                                               Index rows, Index stride, T* sums) {
    Carry<V> carry = is_first ? Carry<V>{} : kept;
    for (Index i = 0; i < rows * stride; i += stride)
      write(sums + i, carry.add(read<V>(values + i)));
    kept.sum = carry.sum;
    if constexpr (compensates) kept.error = carry.error;
  }

  static void scan_strip(StripTotals& totals, const T* values, Index rows, Index columns,
                         Index stride, T* sums) {
    const Index vectors = columns / width;
    std::array<Carry<Wide>, width> rest{};
    for (Index top = 0; top < rows; top += band) {
      const Index height = std::min(band, rows - top);
      Index at = top * stride;
      for (Index i = 0; i < vectors; ++i, at += width)
        scan_down(totals[i], top == 0, values + at, height, stride, sums + at);
      for (Index i = 0; i < columns % width; ++i, ++at)
        scan_down(rest[i], top == 0, values + at, height, stride, sums + at);
    }
  }
};

/// Both arrays are row-major.
template <Summable T>
void running_sums(const T* values, const Lines& lines, T* sums) {
  if (lines.inner == 1) return RunningSums<T>::of_rows(values, lines.outer, lines.length, sums);
  RunningSums<T>::of_columns(values, lines, sums);
}

}  // namespace weft::detail::inline WEFT_ISA
