#pragma once

#include <algorithm>
#include <concepts>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/vector.hpp>

// Winograd's F(2, 3) gets two outputs of a three-tap filter g on four inputs d from four products:
//
//   m0 = (d0 - d2) g0    m1 = (d1 + d2) (g0 + g1 + g2) / 2    y0 = m0 + m1 + m2
//   m3 = (d1 - d3) g2    m2 = (d2 - d1) (g0 - g1 + g2) / 2    y1 = m1 - m2 - m3
//
// Along both axes, a tile of 2 x 2 outputs takes 16 products instead of 36. Each of the 16 has a
// plane of its own in memory. Note that y0 never meets d3, nor y1 d0: no output depends on
// anything outside its window.
namespace weft::detail::inline WEFT_ISA::products::winograd {

inline constexpr Index plane_count = 16;

/// Row-major matrices of equal extents, one for each of a tile's products.
template <class T>
struct Planes {
  T* data;
  Index row_stride;
  Index plane_stride;

  /// An odd number of cache lines apart, the planes do not compete for the same sets.
  static Index stride_for(Index size) {
    constexpr Index line = 64 / size_of<T>;
    return (ceil_div(size, line) | 1) * line;
  }
  T* at(Index plane, Index row) const { return data + plane * plane_stride + row * row_stride; }
};

/// Transforms the 4 x 4 pixels under one tile, which have at least a vector of channels each.
template <std::floating_point T>
[[gnu::always_inline]] inline void transform_pixels(const T* const (&pixels)[4][4], Index channels,
                                                    T* to, Index plane_stride) {
  for (Index next = 0; next < channels; next += vector_size<T>) {
    const Index channel = std::min(next, channels - vector_size<T>);  // the last vector overlaps
    Vector<T> rows[4][4];
#pragma GCC unroll 4
    for (int x = 0; x < 4; ++x) {
      const Vector<T> d1 = load_vector(pixels[1][x] + channel);
      const Vector<T> d2 = load_vector(pixels[2][x] + channel);
      rows[0][x] = load_vector(pixels[0][x] + channel) - d2;
      rows[1][x] = d1 + d2;
      rows[2][x] = d2 - d1;
      rows[3][x] = d1 - load_vector(pixels[3][x] + channel);
    }
    T* plane = to + channel;
#pragma GCC unroll 4
    for (const auto& d : rows) {
      store_vector(plane, d[0] - d[2]);
      store_vector(plane + plane_stride, d[1] + d[2]);
      store_vector(plane + 2 * plane_stride, d[2] - d[1]);
      store_vector(plane + 3 * plane_stride, d[1] - d[3]);
      plane += 4 * plane_stride;
    }
  }
}

/// Transforms the kernels from one channel, a row for each tap, into a row of each plane. That is
/// padded with zeros to whole vectors.
template <std::floating_point T>
[[gnu::noinline]] void transform_weights(const GemmMatrix<const T> taps, T* to,
                                         Index plane_stride) {
  const Index tap_stride = taps.row_stride;
  for (Index filter = 0; filter < taps.columns; filter += vector_size<T>) {
    const Index count = std::min(vector_size<T>, taps.columns - filter);
    const T* tap = taps.data + filter;
    Vector<T> rows[4][3];
#pragma GCC unroll 3
    for (int x = 0; x < 3; ++x, tap += tap_stride) {
      rows[0][x] = load_up_to(tap, count);
      rows[3][x] = load_up_to(tap + 6 * tap_stride, count);
      const Vector<T> ends = rows[0][x] + rows[3][x];
      const Vector<T> middle = load_up_to(tap + 3 * tap_stride, count);
      rows[1][x] = (ends + middle) * T{0.5};
      rows[2][x] = (ends - middle) * T{0.5};
    }
    T* plane = to + filter;
#pragma GCC unroll 4
    for (const auto& g : rows) {
      store_vector(plane, g[0]);
      store_vector(plane + plane_stride, (g[0] + g[2] + g[1]) * T{0.5});
      store_vector(plane + 2 * plane_stride, (g[0] + g[2] - g[1]) * T{0.5});
      store_vector(plane + 3 * plane_stride, g[2]);
      plane += 4 * plane_stride;
    }
  }
}

/// Turns one tile's products into its four outputs, which go to `to` in row-major order, `stride`
/// apart. Returns false if any is not finite.
template <std::floating_point T>
[[gnu::always_inline]] inline bool transform_products(const T* from, Index plane_stride,
                                                      Index filters, T* to, Index stride) {
  Vector<T> total{};
  for (Index filter = 0; filter < filters; filter += vector_size<T>) {
    const T* plane = from + filter;
    Vector<T> columns[2][4];
#pragma GCC unroll 4
    for (int y = 0; y < 4; ++y, plane += 4 * plane_stride) {
      const Vector<T> m1 = load_vector(plane + plane_stride);
      const Vector<T> m2 = load_vector(plane + 2 * plane_stride);
      columns[0][y] = load_vector(plane) + m1 + m2;
      columns[1][y] = m1 - m2 - load_vector(plane + 3 * plane_stride);
    }
#pragma GCC unroll 2
    for (int x = 0; x < 2; ++x) {
      const Vector<T>(&m)[4] = columns[x];
      const Vector<T> upper = m[0] + m[1] + m[2];
      const Vector<T> lower = m[1] - m[2] - m[3];
      store_vector(to + x * stride + filter, upper);
      store_vector(to + (2 + x) * stride + filter, lower);
      total += upper + lower;
    }
  }
  return !xsimd::any(xsimd::isnan(to_batch<T>(total * T{0})));
}

}  // namespace weft::detail::inline WEFT_ISA::products::winograd
