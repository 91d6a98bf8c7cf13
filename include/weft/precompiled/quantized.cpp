// Part of weft::precompiled: kernels on integers and on narrow weights.
#define WEFT_DEFINE_QUANTIZED

#include <weft/kernels/quantized/integer_depthwise.hpp>
#include <weft/kernels/quantized/integer_product.hpp>
#include <weft/kernels/quantized/narrow_convolution.hpp>
#include <weft/kernels/quantized/narrow_product.hpp>

namespace weft::detail::inline WEFT_ABI::quantized {

template void narrow_product(const NarrowProduct&, const HalfWeights<float16>&, const RangeDone&);
template void narrow_product(const NarrowProduct&, const HalfWeights<bfloat16>&, const RangeDone&);
template void narrow_product(const NarrowProduct&, const BlockWeights<2>&, const RangeDone&);
template void narrow_product(const NarrowProduct&, const BlockWeights<4>&, const RangeDone&);
template void narrow_product(const NarrowProduct&, const BlockWeights<8>&, const RangeDone&);

}  // namespace weft::detail::inline WEFT_ABI::quantized
