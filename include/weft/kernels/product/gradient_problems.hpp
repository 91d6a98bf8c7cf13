#pragma once

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/window.hpp>

// The operands of a convolution's two gradients, laid out as in Convolution. The kernels that take
// them need every extent to be positive.
namespace weft::detail::inline WEFT_ISA::products {

template <class T>
struct InputGradient {
  Window window;
  Index filters;
  Index groups;
  const T* result_gradient;
  const T* weights;
  T* image_gradient;
  bool takes_winograd;
};

template <class T>
struct FilterGradient {
  Window window;
  Index filters;
  Index groups;
  const T* images;
  const T* result_gradient;
  T* weight_gradient;

  Index taps() const { return window.y.taps * window.x.taps; }
  Index group_channels() const { return window.channels / groups; }
  Index weight_count() const { return taps() * group_channels() * filters; }
  GemmMatrix<const T> gradient_matrix() const {
    return {result_gradient, window.images * window.y.output * window.x.output, filters, filters,
            1};
  }
};

}  // namespace weft::detail::inline WEFT_ISA::products
