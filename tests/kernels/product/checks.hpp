#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

#include <weft/core/arithmetic.hpp>
#include <weft/core/index.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/window.hpp>

// Shared by the tests of products, convolution, im2col and pooling.
namespace product_checks {

using weft::Index;
using weft::detail::wrapping_add;
using weft::detail::wrapping_multiply;

template <class T>
inline constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

/// Seeded values with no slack around them, so that a sanitizer sees any stray access. Floats are
/// small whole numbers, whose sums are exact in any order; integers use all their bits.
template <class T>
class Values {
 public:
  Values(Index size, unsigned seed) : cells_(static_cast<std::size_t>(size)) {
    std::mt19937_64 random(seed);
    for (Cell& cell : cells_) {
      if constexpr (std::floating_point<T>) {
        cell.value = static_cast<T>(random() % 9) - 4;
      } else if constexpr (std::same_as<T, bool>) {
        cell.value = random() % 8 == 0;
      } else {
        cell.value = static_cast<T>(random());
      }
    }
  }

  Index size() const { return static_cast<Index>(cells_.size()); }
  T* data() { return reinterpret_cast<T*>(cells_.data()); }
  T& operator[](Index i) { return data()[i]; }

  void fill(T value) { std::fill_n(data(), size(), value); }
  /// Leaves so few zeros that weights suit Winograd's form, with some exceptions.
  void thin_out_zeros() {
    int seen = 0;
    for (Cell& cell : cells_) {
      if (cell.value == T{} && ++seen % 200 != 0) cell.value = T{1};
    }
  }
  /// Makes sums round, so that their order shows in the last bits.
  void make_inexact() {
    for (Cell& cell : cells_) cell.value /= 7;
  }

  /// NaN equals NaN here.
  friend Index differences(const Values& a, const Values& b) {
    REQUIRE(a.size() == b.size());
    Index count = 0;
    for (std::size_t i = 0; i < a.cells_.size(); ++i) {
      const T x = a.cells_[i].value;
      const T y = b.cells_[i].value;
      count += x != y && (x == x || y == y);
    }
    return count;
  }

 private:
  struct Cell {  // avoids std::vector<bool>
    T value;
  };
  std::vector<Cell> cells_;
};

enum class Layout { rows, columns, padded, spaced, reversed, windows, repeated };
inline constexpr Layout writable_layouts[] = {Layout::rows, Layout::columns, Layout::padded,
                                              Layout::spaced, Layout::reversed};
inline constexpr Layout all_layouts[] = {Layout::rows,    Layout::columns,  Layout::padded,
                                         Layout::spaced,  Layout::reversed, Layout::windows,
                                         Layout::repeated};

template <class T>
struct OwnedMatrix {
  Index rows;
  Index columns;
  std::pair<Index, Index> strides;
  Values<T> values;

  OwnedMatrix(Index row_count, Index column_count, Layout layout, unsigned seed)
      : rows(row_count),
        columns(column_count),
        strides(strides_for(layout)),
        values(span(), seed) {}

  template <class U = T>
  weft::GemmMatrix<U> matrix() {
    const Index start = strides.first < 0 && span() > 0 ? span() - 1 : 0;
    return {values.data() + start, rows, columns, strides.first, strides.second};
  }

 private:
  std::pair<Index, Index> strides_for(Layout layout) const {
    switch (layout) {
      case Layout::rows:
        return {columns, 1};
      case Layout::columns:
        return {1, rows};
      case Layout::padded:
        return {columns + 3, 1};
      case Layout::spaced:
        return {2, 2 * rows + 1};
      case Layout::reversed:
        return {-columns, -1};
      case Layout::windows:
        return {1, 1};
      case Layout::repeated:
        break;
    }
    return {0, 1};
  }
  Index span() const {
    if (rows == 0 || columns == 0) return 0;
    return 1 + std::abs((rows - 1) * strides.first + (columns - 1) * strides.second);
  }
};

template <class T>
T scaled_sum(T alpha, T sum, T beta, T old) {
  const T product = wrapping_multiply(alpha, sum);
  return beta == T{} ? product : wrapping_add(product, wrapping_multiply(beta, old));
}

template <class T>
void naive_gemm(const weft::Gemm<T>& p) {
  for (Index i = 0; i < p.c.rows; ++i) {
    for (Index j = 0; j < p.c.columns; ++j) {
      T sum{};
      for (Index k = 0; k < p.a.columns; ++k) {
        sum = wrapping_add(sum, wrapping_multiply(p.a(i, k), p.b(k, j)));
      }
      p.c(i, j) = scaled_sum(p.alpha, sum, p.beta, p.c(i, j));
    }
  }
}

struct Extents {
  Index rows;
  Index depth;
  Index columns;
};

template <class T>
struct Operands {
  OwnedMatrix<T> a;
  OwnedMatrix<T> b;
  OwnedMatrix<T> c;

  explicit Operands(Extents e, Layout of_a = Layout::rows, Layout of_b = Layout::rows,
                    Layout of_c = Layout::rows)
      : a(e.rows, e.depth, of_a, 1),
        b(e.depth, e.columns, of_b, 2),
        c(e.rows, e.columns, of_c, 3) {}

  weft::Gemm<T> product(T alpha = T{1}, T beta = T{}) {
    return {a.template matrix<const T>(), b.template matrix<const T>(), c.matrix(), alpha, beta};
  }

  /// Compares all of c's memory with a naive loop's, the gaps between its elements included.
  template <class Multiply>
  Index errors_of(Multiply multiply, T alpha = T{1}, T beta = T{}) {
    Operands expected = *this;
    naive_gemm(expected.product(alpha, beta));
    multiply(product(alpha, beta));
    return differences(c.values, expected.c.values);
  }
};

using Ranges = std::vector<std::pair<Index, Index>>;

/// Calls `run(done)` with an epilogue that adds one to `element(i)`, which leaves the right values
/// only if each was final. Checks that its ranges cover [0, size) once, and returns them in order.
template <class Element, class Run>
Ranges ranges_adding_one(Index size, Element element, Run run) {
  Ranges ranges;
  std::mutex mutex;
  run([&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) element(i) += 1;
    const std::lock_guard lock(mutex);
    ranges.emplace_back(begin, end);
  });
  std::sort(ranges.begin(), ranges.end());
  Index covered = 0;
  for (const auto& [begin, end] : ranges) {
    REQUIRE(begin == covered);
    REQUIRE(end > begin);
    covered = end;
  }
  REQUIRE(covered == size);
  return ranges;
}

template <class Run>
auto with_threads([[maybe_unused]] int count, Run run) {
#ifdef _OPENMP
  struct Restore {
    int before = omp_get_max_threads();
    ~Restore() { omp_set_num_threads(before); }
  } restore;
  omp_set_num_threads(count);
#endif
  return run();
}

struct Axis {
  Index input;
  Index taps;
  Index stride = 1;
  Index dilation = 1;
  Index before = 0;
  Index after = 0;

  weft::detail::WindowAxis resolved() const {
    const Index slack = input + before + after - (taps - 1) * dilation - 1;
    return {input, slack / stride + 1, taps, stride, dilation, before};
  }
};

inline weft::detail::Window window_of(Index images, Index channels, Axis y, Axis x) {
  return {images, channels, y.resolved(), x.resolved()};
}

inline Index input_size(const weft::detail::Window& w) {
  return w.images * w.y.input * w.x.input * w.channels;
}

inline Index output_pixels(const weft::detail::Window& w) {
  return w.images * w.y.output * w.x.output;
}

/// Where the channels under one tap of one output pixel start, or -1 in the padding.
inline Index tap_position(const weft::detail::Window& w, Index pixel, Index tap) {
  const Index image = pixel / w.x.output / w.y.output;
  const Index y =
      pixel / w.x.output % w.y.output * w.y.stride + tap / w.x.taps * w.y.dilation - w.y.pad_before;
  const Index x = pixel % w.x.output * w.x.stride + tap % w.x.taps * w.x.dilation - w.x.pad_before;
  if (y < 0 || y >= w.y.input || x < 0 || x >= w.x.input) return -1;
  return ((image * w.y.input + y) * w.x.input + x) * w.channels;
}

/// Any strides, dilation and padding, including windows that see nothing but padding.
inline Axis random_axis(std::mt19937& random, Index max_input) {
  const auto below = [&](Index limit) { return static_cast<Index>(random() % limit); };
  Axis axis{1 + below(max_input), 1 + below(4), 1 + below(3), 1 + below(4) / 3, below(5), below(5)};
  axis.after = std::max(axis.after, (axis.taps - 1) * axis.dilation + 1 - axis.input - axis.before);
  return axis;
}

}  // namespace product_checks
