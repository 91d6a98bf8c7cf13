// Part of weft::precompiled: products, convolutions, attention, and the other operations on Arrays.

#include <cstddef>
#include <cstdint>

#include <weft/graph.hpp>

namespace weft::detail::inline WEFT_ISA {

template void gemm(const Gemm<float>&, const RangeDone&);
template void gemm(const Gemm<double>&, const RangeDone&);
template void gemm(const Gemm<std::int64_t>&, const RangeDone&);

template void convolve(const Convolution<float>&, RangeDone);
template void convolve(const Convolution<double>&, RangeDone);
template void convolve(const Convolution<std::int64_t>&, RangeDone);

template void attention::attend(const attention::Problem&, float*);
template void attention::attend(const attention::Problem&, double*);

namespace graph {

template void register_attention<void>();

ErasedApply precompiled_kernel(std::size_t position) {
  return erased_apply(built_in_kernels, position);
}

}  // namespace graph
}  // namespace weft::detail::inline WEFT_ISA
