#pragma once

#include <weft/core/index.hpp>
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
};

}  // namespace weft::detail
