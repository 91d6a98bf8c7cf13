#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include <weft/core/function_ref.hpp>
#include <weft/core/index.hpp>
#include <weft/kernels/copy_tile.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/simd.hpp>
#include <weft/kernels/threads.hpp>

// Loops shared by the kernels that normalise the rows of a matrix.
namespace weft::detail::inline WEFT_ISA::rowwise {

/// A whole batch of a row. Together with Tail, it lets one generic body serve the whole row.
template <class T>
struct Whole {
  Index at;

  Batch<T> read(const T* row) const { return load(row + at); }
  void write(T* row, Batch<T> batch) const { store(row + at, batch); }
  Batch<T> pad(Batch<T> batch, T /*filler*/) const { return batch; }
};

/// The last `count` values of a row, fewer than a batch.
template <class T>
struct Tail {
  Index at;
  Index count;

  Batch<T> read(const T* row) const { return load_first(row + at, count); }
  void write(T* row, Batch<T> batch) const { store_first(row + at, batch, count); }
  Batch<T> pad(Batch<T> batch, T filler) const {
    return xsimd::select(first_lanes<T>(count), batch, Batch<T>(filler));
  }
};

/// Calls `body` with each Whole or Tail of [first, last).
template <class T, class Body>
[[gnu::always_inline]] inline void for_each_part(Index first, Index last, Body body) {
  for (; first + lanes<T> <= last; first += lanes<T>) body(Whole<T>{first});
  if (first < last) body(Tail<T>{first, last - first});
}

/// Combines `term(part)` over [first, last) lane by lane, in four chains to hide the latency.
template <class T, class Term, class Combine>
[[gnu::always_inline]] inline Batch<T> fold(Index first, Index last, T identity, Term term,
                                            Combine combine) {
  Batch<T> a(identity), b(identity), c(identity), d(identity);
  for (; first + 4 * lanes<T> <= last; first += 4 * lanes<T>) {
    a = combine(a, term(Whole<T>{first}));
    b = combine(b, term(Whole<T>{first + lanes<T>}));
    c = combine(c, term(Whole<T>{first + 2 * lanes<T>}));
    d = combine(d, term(Whole<T>{first + 3 * lanes<T>}));
  }
  a = combine(combine(a, b), combine(c, d));
  for_each_part<T>(first, last, [&](auto part) { a = combine(a, part.pad(term(part), identity)); });
  return a;
}

/// Adds up `block_sum(first, last)` over short blocks pairwise, so that the rounding error grows
/// only with the logarithm of the length.
template <class T, class BlockSum>
auto sum_pairwise(Index first, Index last, const BlockSum& block_sum) {
  constexpr Index block = 64 * lanes<T>;
  if (last - first <= block) return block_sum(first, last);
  const Index middle = first + round_up((last - first) / 2, block);
  const auto left = sum_pairwise<T>(first, middle, block_sum);
  return left + sum_pairwise<T>(middle, last, block_sum);
}

/// Short rows would leave lanes idle and spend their time combining lanes. They are transposed
/// instead, this many at a time, so that each lane has a row of its own.
template <class T>
inline constexpr Index group_rows = 4 * lanes<T>;

template <class T>
inline constexpr Index longest_short_row = (lanes<T> > 2 ? 6 : 3) * lanes<T>;

template <class T>
inline constexpr Index fewest_short_rows = std::max<Index>(lanes<T>, 8);

/// Lets `kernel` work in place on transposed groups of short rows: arrays of shape
/// (length, group_rows). Columns beyond the last row hold zeros.
template <class T>
void for_each_transposed_group(const T* x, T* result, Index rows, Index length,
                               FunctionRef<void(T*)> kernel) {
  constexpr Index width = group_rows<T>;
  const auto cursor = [](const T* data, Index row_stride, Index column_stride) {
    return TileCursor{reinterpret_cast<std::byte*>(const_cast<T*>(data)), row_stride * size_of<T>,
                      column_stride * size_of<T>};
  };
  const double cycles = static_cast<double>(rows * length) * 16 / lanes<T>;
  parallel_for(ceil_div(rows, width), cycles, [&](Index first, Index last) {
    const OffStack<std::array<T, longest_short_row<T> * width>> group;
    const TileCursor staged = cursor(group->data(), 1, width);
    for (Index row = first * width; row < last * width; row += width) {
      const Index count = std::min(width, rows - row);
      if (count < width) std::fill_n(group->data(), length * width, T{0});
      copy_tile(staged, cursor(x + row * length, length, 1), count, length, size_of<T>);
      kernel(group->data());
      copy_tile(cursor(result + row * length, length, 1), staged, count, length, size_of<T>);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA::rowwise
