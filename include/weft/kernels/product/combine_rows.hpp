#pragma once

#include <algorithm>
#include <concepts>
#include <utility>

#include <weft/core/arithmetic.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/vector.hpp>

// Each row of c as a sum of multiples of the rows of b, read where they are. Instead of masks,
// whose stores are slow, a tile takes vectors no wider than c and lets the last overlap the one
// before. No extent may be zero.
namespace weft::detail::inline WEFT_ISA::products {

/// `Width` neighbouring elements of a row.
template <class T, Index Width>
struct RowRun {
  using Values = LaneVector<ProductLane<T>, Width>;

  [[gnu::always_inline]] static Values read(const T* from) { return load_lanes<Values>(from); }
  [[gnu::always_inline]] static void write(T* to, Values values) {
    if constexpr (std::floating_point<T>) {
      // Unlike memcpy, this tells the compiler that no extent or stride changes.
      using Unaligned [[gnu::aligned(alignof(T))]] = Values;
      *reinterpret_cast<Unaligned*>(to) = values;
    } else {
      store_vector(to, values);
    }
  }
  template <Index... I>
  [[gnu::always_inline]] static Values gather(const T* from, Index stride,
                                              std::integer_sequence<Index, I...>) {
    return Values{from[I * stride]...};
  }
  [[gnu::always_inline]] static Values times(T factor, Values values) {
    if constexpr (std::floating_point<T>)
      return factor * values;
    else
      return multiply_vectors<T>(splat(factor), values);
  }
  [[gnu::always_inline]] static Values plus(Values a, Values b) {
    if constexpr (std::floating_point<T>)
      return a + b;
    else
      return add_vectors<T>(a, b);
  }
};

template <class T>
struct RowRun<T, 1> {
  using Values = T;

  [[gnu::always_inline]] static T read(const T* from) { return *from; }
  [[gnu::always_inline]] static void write(T* to, T value) { *to = value; }
  [[gnu::always_inline]] static T times(T factor, T value) {
    return wrapping_multiply(factor, value);
  }
  [[gnu::always_inline]] static T plus(T a, T b) { return wrapping_add(a, b); }
};

/// Computes `rows` rows of c, but at most `Rows`, in columns that number from one run to `Runs` of
/// them.
template <Index Width, int Rows, int Runs, class T>
[[gnu::always_inline]] inline void combine_tile(const Gemm<T>& product, Index row, Index rows,
                                                IndexInterval columns) {
  using R = RowRun<T, Width>;
  using Values = typename R::Values;
  const auto& [a, b, c, alpha, beta] = product;
  // Rows past the end repeat the last, and are not stored.
  const T* left[Rows]{&a(row, 0)};
#pragma GCC unroll 4
  for (int r = 1; r < Rows; ++r) left[r] = left[r - 1] + (r < rows ? a.row_stride : 0);
  Index starts[Runs]{};
#pragma GCC unroll 4
  for (int v = 1; v < Runs; ++v) starts[v] = std::min(v * Width, columns.size() - Width);

  Values sums[Rows][Runs]{};
  const auto accumulate = [&](const auto& read) __attribute__((always_inline)) {
    const T* right = product.b.data + columns.first * (Rows == 1 ? 1 : product.b.column_stride);
    Index at = 0;
    Index remaining = product.a.columns;
    do {
      Values values[Runs];
#pragma GCC unroll 4
      for (int v = 0; v < Runs; ++v) {
        values[v] = read(right, starts[v]);
        if constexpr (Rows > 1 && Width > 1) keep_in_register(values[v]);
      }
#pragma GCC unroll 8
      for (int i = 0; i < Rows * Runs; ++i) {
        Values& sum = sums[i / Runs][i % Runs];
        sum = R::plus(sum, R::times(left[i / Runs][at], values[i % Runs]));
      }
      at += product.a.column_stride;
      right += product.b.row_stride;
      if constexpr (Rows > 1) __asm__("" : "+r"(at));  // else each row gets a counter of its own
    } while (--remaining != 0);
  };
  constexpr bool can_gather = Rows > 1 && Width > 1 && std::floating_point<T>;
  if (!can_gather || b.column_stride == 1) {
    accumulate([](const T* from, Index start) { return R::read(from + start); });
  } else if constexpr (can_gather) {
    accumulate([stride = b.column_stride](const T* from, Index start) {
      return R::gather(from + start * stride, stride, std::make_integer_sequence<Index, Width>{});
    });
  }

  T* to = c.data + row * c.row_stride + columns.first * (Width == 1 ? c.column_stride : 1);
  const Index row_stride = c.row_stride;
  const T scale = alpha;
  const T keep = beta;
  const bool keeps = keep != T{};
#pragma GCC unroll 4
  for (int r = 0; r < Rows; ++r) {
    if (r > 0 && r == rows) break;
    if (r > 0) to += row_stride;
    // Runs overlap, so all are read before any is written.
#pragma GCC unroll 4
    for (int v = 0; v < Runs; ++v) sums[r][v] = R::times(scale, sums[r][v]);
    if (keeps) {
#pragma GCC unroll 4
      for (int v = 0; v < Runs; ++v)
        sums[r][v] = R::plus(sums[r][v], R::times(keep, R::read(to + starts[v])));
    }
#pragma GCC unroll 4
    for (int v = 0; v < Runs; ++v) R::write(to + starts[v], sums[r][v]);
  }
}

/// The tile that starts at `column`. It leaves the next either nothing or a whole run.
template <Index Width, int Runs>
[[gnu::always_inline]] inline IndexInterval tile_columns(Index column, Index columns) {
  if (Width == 1 && Runs == 1) return {column, column + 1};
  const Index left = columns - column;
  return {column,
          left <= Runs * Width ? columns : std::min(column + Runs * Width, columns - Width)};
}

/// Eight independent sums hide the latency of a multiply-add.
inline constexpr int combined_rows = 4;
inline constexpr int combined_runs = 2;

/// Requires at least `Width` columns.
template <Index Width, int Runs, class T>
[[gnu::noinline]] void combine_tiles(const Gemm<T>& product) {
  Index column = 0;
  do {
    const IndexInterval columns = tile_columns<Width, Runs>(column, product.c.columns);
    Index row = 0;
    for (; Width == 1 && row + combined_rows <= product.c.rows; row += combined_rows)
      combine_tile<Width, combined_rows, Runs>(product, row, combined_rows, columns);
    for (; row < product.c.rows; row += combined_rows) {
      __asm__("" : "+r"(row));  // else preparing a counter for each address outlasts the product
      combine_tile<Width, combined_rows, Runs>(product, row, product.c.rows - row, columns);
    }
    column = columns.last;
    __asm__("" : "+r"(column));
  } while (column < product.c.columns);
}

/// Element by element, with any strides.
template <class T>
inline constexpr auto multiply_scalars = &combine_tiles<1, 1, T>;

/// The rows of c must be contiguous, and those of b too unless they hold floats.
template <class T, Index Width = vector_size<T>>
void combine_rows(const Gemm<T>& product) {
  if (product.c.columns >= Width) {
    combine_tiles<Width, combined_runs>(product);
  } else if constexpr (std::floating_point<T> && Width > 2) {
    combine_rows<T, Width / 2>(product);
  } else {
    multiply_scalars<T>(product);
  }
}

/// One long row after another. The rows of b and c must be contiguous.
template <class T>
[[gnu::noinline]] void combine_long_rows(const Gemm<T>& given) {
  if (given.c.columns < vector_size<T>) return combine_rows(given);
  const Gemm<T> product = given;  // a copy, which no store can change
  constexpr Index width = vector_size<T>;
  constexpr int runs = 4;
  const Index columns = product.c.columns;
  for (Index row = 0; row < product.c.rows; ++row) {
    Index column = 0;
    for (; column + (runs + 1) * width <= columns; column += runs * width)
      combine_tile<width, 1, runs>(product, row, 1, {column, column + runs * width});
    do {
      const IndexInterval last = tile_columns<width, runs>(column, columns);
      combine_tile<width, 1, runs>(product, row, 1, last);
      column = last.last;
    } while (column < columns);
  }
}

}  // namespace weft::detail::inline WEFT_ISA::products
