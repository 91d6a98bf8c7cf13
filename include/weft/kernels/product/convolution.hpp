#pragma once

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/widening.hpp>
#include <weft/kernels/window.hpp>

namespace weft::detail {

/// result = alpha * conv2d(images, weights) + beta * result, over row-major contiguous memory.
/// Padding counts as real zeros, so a weight that is not finite spoils the border too.
template <class T>
struct Convolution {
  Window window;
  Index filters;
  /// Divides both the channels and the filters.
  Index groups;
  /// (images, y.input, x.input, channels)
  const T* images;
  /// (y.taps, x.taps, channels / groups, filters)
  const T* weights;
  /// (images, y.output, x.output, filters); not read if beta is zero.
  T* result;
  T alpha;
  T beta;
  /// Whether Winograd's form, which rounds more, may be used where it is faster.
  bool allows_winograd = false;
  /// If set, it gives the weights, as a matrix with a column for each filter.
  Widen<T> widen = {};
};

}  // namespace weft::detail

namespace weft::detail::inline WEFT_ISA::products {

inline Index output_pixels(const Window& window) {
  return window.images * window.y.output * window.x.output;
}

/// The weights as the right operand of a product with the patch matrix. Of those that are to be
/// widened it has only the extents.
template <class T>
GemmMatrix<const T> weight_matrix(const Convolution<T>& conv) {
  const Window& window = conv.window;
  const Index depth = window.y.taps * window.x.taps * (window.channels / conv.groups);
  static constexpr T absent{};
  if (conv.widen) return {&absent, depth, conv.filters, 0, 0};
  return {conv.weights, depth, conv.filters, conv.filters, 1};
}

/// A part of that matrix: where it is, or widened into `room`.
template <class T>
[[gnu::always_inline]] inline GemmMatrix<const T> read_weights(const Convolution<T>& conv,
                                                               const MatrixPart& part, T* room) {
  if (!conv.widen) {
    return {conv.weights + part.first_row * conv.filters + part.first_column, part.rows,
            part.columns, part.row_step * conv.filters, 1};
  }
  conv.widen(part, room, part.columns);
  return {room, part.rows, part.columns, part.columns, 1};
}

template <class T>
GemmMatrix<T> result_matrix(const Convolution<T>& conv) {
  return {conv.result, output_pixels(conv.window), conv.filters, conv.filters, 1};
}

}  // namespace weft::detail::inline WEFT_ISA::products
