#pragma once

#include <weft/onnx/arrays.hpp>

// The activations that recurrent operators offer too.
namespace weft::detail::inline WEFT_ABI::onnx {

inline Array leaky_relu(const Array& x, double alpha) { return where(x < 0, alpha * x, x); }

/// The side that is not chosen stays finite, for the sake of gradients.
inline Array elu(const Array& x, double alpha) {
  return where(x < 0, alpha * expm1(minimum(x, 0)), x);
}

inline Array hard_sigmoid(const Array& x, double alpha, double beta) {
  return clip(alpha * x + beta, 0, 1);
}

inline Array softplus(const Array& x) { return maximum(x, 0) + log1p(exp(-abs(x))); }
inline Array softsign(const Array& x) { return x / (1 + abs(x)); }
inline Array thresholded_relu(const Array& x, double alpha) { return where(x > alpha, x, 0); }

}  // namespace weft::detail::inline WEFT_ABI::onnx
