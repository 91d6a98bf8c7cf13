#pragma once

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/matrix.hpp>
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
};

}  // namespace weft::detail

namespace weft::detail::inline WEFT_ISA::products {

inline Index output_pixels(const Window& window) {
  return window.images * window.y.output * window.x.output;
}

/// The weights as the right operand of a product with the patch matrix.
template <class T>
GemmMatrix<const T> weight_matrix(const Convolution<T>& conv) {
  const Window& window = conv.window;
  const Index depth = window.y.taps * window.x.taps * (window.channels / conv.groups);
  return {conv.weights, depth, conv.filters, conv.filters, 1};
}

template <class T>
GemmMatrix<T> result_matrix(const Convolution<T>& conv) {
  return {conv.result, output_pixels(conv.window), conv.filters, conv.filters, 1};
}

}  // namespace weft::detail::inline WEFT_ISA::products
