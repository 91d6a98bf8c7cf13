#pragma once

#include <weft/onnx/arrays.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// log_softmax with a small relative error even for a class that is nearly certain, as ONNX's cases
/// demand. The peak's own term of the sum is one, and is kept out of it.
inline Array log_probabilities(const Array& x, Index axis) {
  if (x.size() == 0) return x;
  const Array shifted = x - stop_gradient(max(x, axis, keepdims));
  const Array is_peak = shifted == 0;
  const Array other_peaks = sum(cast(is_peak, x.dtype()), axis, keepdims) - 1;
  // At a peak, `shifted` has the value and the slope of exp(shifted) - 1.
  const Array rest = sum(where(is_peak, shifted, exp(shifted)), axis, keepdims);
  return shifted - log1p(rest + other_peaks);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
