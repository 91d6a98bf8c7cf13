#pragma once

#include <weft/onnx/export/standard.hpp>

namespace weft::detail::inline WEFT_ABI::onnx::saving {

/// Vectors become matrices first, since ONNX Runtime's rewrites of MatMul take them for that.
inline Array spell(const ops::Matmul& /*op*/, const Application& a) {
  if (a.takes(DType::boolean) || a.takes(DType::uint8))
    return cast(matmul(cast(a[0], DType::int64), cast(a[1], DType::int64)), a.dtype);
  if (a[0].rank() == 1) return with_shape(matmul(expand_dims(a[0], 0), a[1]), a.shape);
  if (a[1].rank() == 1) return with_shape(matmul(a[0], expand_dims(a[1], 1)), a.shape);
  return a.as("MatMul");
}

inline Array spell(const ops::Dot& /*op*/, const Application& a) {
  if (a[0].rank() == 0 || a[1].rank() == 0) return a[0] * a[1];
  if (a[1].rank() <= 2) return matmul(a[0], a[1]);
  const Index depth = a[0].shape().back();
  const Array columns = with_axes(a[1], ops::summed_first(a[1].shape()));
  return with_shape(matmul(a[0], with_shape(columns, {depth, columns.size() / depth})), a.shape);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::saving
