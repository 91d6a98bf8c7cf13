#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <string_view>

#include <weft/core/dtype.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/core/linkage.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/blocked.hpp>
#include <weft/kernels/product/convolution.hpp>
#include <weft/kernels/product/depthwise.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/output.hpp>
#include <weft/kernels/product/patch_rows.hpp>
#include <weft/kernels/product/range_done.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/product/winograd.hpp>
#include <weft/kernels/threads.hpp>

namespace weft::detail::inline WEFT_ISA::products {

template <class T>
bool has_no_terms(const Convolution<T>& conv) {
  return result_matrix(conv).rows == 0 || conv.filters == 0 || conv.window.channels == 0;
}

template <class T>
bool is_depthwise(const Convolution<T>& conv) {
  return conv.groups > 1 && conv.groups == conv.window.channels;
}

template <class T>
bool uses_winograd(const Convolution<T>& conv) {
  return std::floating_point<T> && conv.allows_winograd &&
         winograd::pays(conv.window, conv.filters, conv.groups);
}

template <class T>
bool weights_are_finite(const Convolution<T>& conv) {
  if constexpr (std::floating_point<T>) {
    const Index count = weight_matrix(conv).rows * conv.filters;
    Vector<T> zeros_or_nan{};
    for (Index i = 0; i < count; i += vector_size<T>) {
      zeros_or_nan += load_part(conv.weights + i, std::min(vector_size<T>, count - i)) * T{0};
    }
    return sum_of_lanes<T>(zeros_or_nan) == 0;
  } else {
    return true;
  }
}

/// One product for each group. All groups take their turn on a few pixels before the next ones,
/// because they share those pixels' cache lines.
template <class T>
void convolve_groups(const Convolution<T>& conv, RangeDone done) {
  const GemmMatrix<const T> weights = weight_matrix(conv);
  const GemmMatrix<T> result = result_matrix(conv);
  const Index channels = conv.window.channels / conv.groups;
  const Index filters = conv.filters / conv.groups;
  const Index task_pixels = round_up(ceil_div(range_size, conv.filters), 4 * whole_tiles);
  const double cycles = static_cast<double>(result.rows * conv.groups) *
                        static_cast<double>(weights.rows * ceil_div(filters, vector_size<T>));
  parallel_for(ceil_div(result.rows, task_pixels), cycles, [&](Index first, Index last) {
    for (Index task = first; task < last; ++task) {
      const IndexInterval pixels =
          IndexInterval{0, result.rows}.piece(task * task_pixels, task_pixels);
      for (Index group = 0; group < conv.groups; ++group) {
        const PatchRows<T> patches(conv.window, conv.images,
                                   {group * channels, (group + 1) * channels});
        const IndexInterval columns{group * filters, (group + 1) * filters};
        const auto widen = [&](MatrixPart part, T* to, Index stride) {
          part.first_column += columns.first;
          conv.widen(part, to, stride);
        };
        BlockedProduct<T>(patches.source(), submatrix(weights, {0, weights.rows}, columns),
                          {submatrix(result, {0, result.rows}, columns), conv.alpha, conv.beta},
                          conv.widen ? Widen<T>(widen) : Widen<T>())
            .run_part(pixels, {0, filters}, {});
      }
      if (done) done(pixels.first * conv.filters, pixels.last * conv.filters);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA::products

namespace weft::detail::inline WEFT_ABI {

/// Equals im2col followed by gemm, but builds no patch matrix.
template <Element T>
[[gnu::noinline]] WEFT_INSTANTIATED void convolve(const Convolution<T>& conv, RangeDone done = {}) {
  using namespace products;
  const GemmMatrix<T> result = result_matrix(conv);
  if (has_no_terms(conv)) {
    scale_result(result, conv.beta);
    report_all(result.rows * result.columns, done);
  } else if (is_depthwise(conv)) {
    convolve_depthwise(conv, done);
  } else if (conv.groups > 1) {
    convolve_groups(conv, done);
  } else {
    PatchRows<T> patches(conv.window, conv.images, {0, conv.window.channels});
    // Checking the weights pays only where enough pixels share them.
    if (patches.wastes_much_on_padding() && result.rows >= 16 * whole_tiles && !conv.widen &&
        weights_are_finite(conv))
      patches.skip_padding();
    BlockedProduct<T> direct(patches.source(), weight_matrix(conv), {result, conv.alpha, conv.beta},
                             conv.widen);
    if constexpr (std::floating_point<T>) {
      const OffStack<winograd::Exceptions> exceptions;
      if (uses_winograd(conv) && exceptions->find(conv))
        return winograd::TiledConvolution<T>(conv, direct, exceptions->all()).run(done);
    }
    direct.run(done);
  }
}

/// The name of what convolve runs. The data pointers may be null.
template <Element T>
WEFT_INSTANTIATED std::string_view convolution_implementation(const Convolution<T>& conv) {
  if (products::has_no_terms(conv)) return "empty product";
  if (products::uses_winograd(conv)) return "Winograd";
  return products::is_depthwise(conv) ? "depthwise" : "micro-kernel";
}

#ifdef WEFT_PRECOMPILED
extern template void convolve(const Convolution<float>&, RangeDone);
extern template void convolve(const Convolution<double>&, RangeDone);
extern template void convolve(const Convolution<std::int64_t>&, RangeDone);
extern template std::string_view convolution_implementation(const Convolution<float>&);
extern template std::string_view convolution_implementation(const Convolution<double>&);
extern template std::string_view convolution_implementation(const Convolution<std::int64_t>&);
#endif

}  // namespace weft::detail::inline WEFT_ABI
