// Part of weft::precompiled: matrix products, convolutions with their gradients, and attention.

#include <cstdint>
#include <string_view>

#include <weft/kernels/attention/forward.hpp>
#include <weft/kernels/product/batched_gemm.hpp>
#include <weft/kernels/product/conv.hpp>
#include <weft/kernels/product/conv_backward.hpp>

namespace weft::detail::inline WEFT_ABI {

template void gemm(const Gemm<float>&, const RangeDone&);
template void gemm(const Gemm<double>&, const RangeDone&);
template void gemm(const Gemm<std::int64_t>&, const RangeDone&);
template std::string_view gemm_implementation(const Gemm<float>&, bool);
template std::string_view gemm_implementation(const Gemm<double>&, bool);
template std::string_view gemm_implementation(const Gemm<std::int64_t>&, bool);

template void batched_gemm(const Strided<float>&, const Strided<const float>&,
                           const Strided<const float>&, float, float, RangeDone);
template void batched_gemm(const Strided<double>&, const Strided<const double>&,
                           const Strided<const double>&, double, double, RangeDone);
template std::string_view batched_gemm_implementation(const Strided<float>&,
                                                      const Strided<const float>&,
                                                      const Strided<const float>&, bool);
template std::string_view batched_gemm_implementation(const Strided<double>&,
                                                      const Strided<const double>&,
                                                      const Strided<const double>&, bool);

template void convolve(const Convolution<float>&, RangeDone);
template void convolve(const Convolution<double>&, RangeDone);
template void convolve(const Convolution<std::int64_t>&, RangeDone);
template std::string_view convolution_implementation(const Convolution<float>&);
template std::string_view convolution_implementation(const Convolution<double>&);
template std::string_view convolution_implementation(const Convolution<std::int64_t>&);

template void convolve_input_gradient(const Window&, Index, Index, const float*, const float*,
                                      float*, bool);
template void convolve_input_gradient(const Window&, Index, Index, const double*, const double*,
                                      double*, bool);
template void convolve_filter_gradient(const Window&, Index, Index, const float*, const float*,
                                       float*);
template void convolve_filter_gradient(const Window&, Index, Index, const double*, const double*,
                                       double*);

template void attention::attend(const attention::Problem&, float*);
template void attention::attend(const attention::Problem&, double*);

}  // namespace weft::detail::inline WEFT_ABI
