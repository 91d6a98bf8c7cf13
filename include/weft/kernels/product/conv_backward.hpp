#pragma once

#include <algorithm>
#include <concepts>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/core/linkage.hpp>
#include <weft/kernels/product/depthwise_gradient.hpp>
#include <weft/kernels/product/filter_gradient.hpp>
#include <weft/kernels/product/gradient_problems.hpp>
#include <weft/kernels/product/input_gradient.hpp>
#include <weft/kernels/product/patch_gradient.hpp>
#include <weft/kernels/window.hpp>

// The two adjoints of convolve, with the layouts of Convolution. Each overwrites its result and
// gives the same bits on any number of threads. Scratch memory is kept by each thread for the next
// call. As in convolve, a value that is not finite may spoil the sums in which it meets padding.
namespace weft::detail::inline WEFT_ABI {

/// Keeps a copy of the weights and, on each thread, up to one image or a few hundred pixels.
template <std::floating_point T>
[[gnu::noinline]] WEFT_INSTANTIATED void convolve_input_gradient(
    const Window& window, Index filters, Index groups, const T* result_gradient, const T* weights,
    T* image_gradient, bool allows_winograd = false) {
  using namespace products;
  const Index size = window.images * window.y.input * window.x.input * window.channels;
  const bool takes_winograd =
      allows_winograd && winograd_pays_for_gradient(window, filters, groups);
  const InputGradient<T> problem{window,  filters,        groups,        result_gradient,
                                 weights, image_gradient, takes_winograd};
  if (size == 0 || filters == 0 || window.y.output == 0 || window.x.output == 0) {
    std::fill_n(image_gradient, size, T{});
  } else if (!takes_winograd && suits_patch_gradient(problem)) {
    scatter_patch_gradient(problem);
  } else {
    MirroredConvolution<T>(problem).run();
  }
}

/// Keeps up to 15 partial sums of the weights and, on each thread, what 128 pixels read.
template <std::floating_point T>
[[gnu::noinline]] WEFT_INSTANTIATED void convolve_filter_gradient(const Window& window,
                                                                  Index filters, Index groups,
                                                                  const T* images,
                                                                  const T* result_gradient,
                                                                  T* weight_gradient) {
  using namespace products;
  const FilterGradient<T> problem{window, filters,         groups,
                                  images, result_gradient, weight_gradient};
  if (problem.weight_count() == 0 || problem.gradient_matrix().rows == 0 || window.y.input == 0 ||
      window.x.input == 0) {
    std::fill_n(weight_gradient, problem.weight_count(), T{});
  } else if (groups > 1 && groups == window.channels) {
    depthwise_filter_gradient(problem);
  } else {
    multiply_patch_columns(problem);
  }
}

#ifdef WEFT_PRECOMPILED
extern template void convolve_input_gradient(const Window&, Index, Index, const float*,
                                             const float*, float*, bool);
extern template void convolve_input_gradient(const Window&, Index, Index, const double*,
                                             const double*, double*, bool);
extern template void convolve_filter_gradient(const Window&, Index, Index, const float*,
                                              const float*, float*);
extern template void convolve_filter_gradient(const Window&, Index, Index, const double*,
                                              const double*, double*);
#endif

}  // namespace weft::detail::inline WEFT_ABI
