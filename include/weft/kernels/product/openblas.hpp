#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <limits>
#include <string_view>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/host/openblas_safety.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/symmetric.hpp>

namespace weft::detail::inline WEFT_ISA::products::blas {

void sgemm(int order, int transpose_a, int transpose_b, int rows, int columns, int depth,
           float alpha, const float* a, int a_stride, const float* b, int b_stride, float beta,
           float* c, int c_stride) WEFT_C_SYMBOL("cblas_sgemm");
void dgemm(int order, int transpose_a, int transpose_b, int rows, int columns, int depth,
           double alpha, const double* a, int a_stride, const double* b, int b_stride, double beta,
           double* c, int c_stride) WEFT_C_SYMBOL("cblas_dgemm");
void ssyrk(int order, int triangle, int transpose_a, int rows, int depth, float alpha,
           const float* a, int a_stride, float beta, float* c, int c_stride)
    WEFT_C_SYMBOL("cblas_ssyrk");
void dsyrk(int order, int triangle, int transpose_a, int rows, int depth, double alpha,
           const double* a, int a_stride, double beta, double* c, int c_stride)
    WEFT_C_SYMBOL("cblas_dsyrk");
char* core_name() WEFT_C_SYMBOL("openblas_get_corename");

inline constexpr int row_major = 101;
inline constexpr int as_stored = 111;
inline constexpr int transpose = 112;
inline constexpr int lower = 122;

/// The width in bytes of the registers that the kernels of this name use. Names not listed are
/// those of older x86 processors and of other architectures.
constexpr Index register_bytes(std::string_view core) {
  // A build for one processor reports its name in capitals.
  const auto is = [core](std::string_view name) {
    return std::equal(core.begin(), core.end(), name.begin(), name.end(),
                      [](char given, char small) { return (given | ('a' - 'A')) == small; });
  };
  if (is("skylakex") || is("cooperlake") || is("sapphirerapids")) return 64;
  if (is("haswell") || is("zen") || is("sandybridge")) return 32;
  return 16;
}

inline Index running_register_bytes() {
  static const Index bytes = register_bytes(core_name());
  return bytes;
}

/// A matrix as BLAS describes one. The leading dimension is zero if it cannot.
struct BlasLayout {
  int flag;
  int leading_dimension;
};

template <class T>
BlasLayout layout_of(const GemmMatrix<T>& m) {
  // The stride of an axis of extent 1 means nothing to us, but BLAS checks it.
  const auto leading_dimension = [](const GemmMatrix<T>& stored) {
    const Index stride = stored.rows == 1 ? stored.columns : stored.row_stride;
    const bool valid = (stored.columns == 1 || stored.column_stride == 1) &&
                       stride >= stored.columns &&
                       std::max(stride, stored.rows) <= std::numeric_limits<int>::max();
    return valid ? static_cast<int>(stride) : 0;
  };
  if (const int stride = leading_dimension(m)) return {as_stored, stride};
  return {transpose, leading_dimension(transposed(m))};
}

/// No extent may be zero.
template <std::floating_point T>
bool can_multiply(const Gemm<T>& product) {
  return openblas::Library::get().is_safe() && layout_of(product.a).leading_dimension != 0 &&
         layout_of(product.b).leading_dimension != 0 && layout_of(product.c).leading_dimension != 0;
}

/// Requires can_multiply: OpenBLAS answers bad arguments only by printing.
template <std::floating_point T>
void multiply(const Gemm<T>& given) {
  const Gemm<T> product = layout_of(given.c).flag == as_stored ? given : transposed(given);
  const BlasLayout a = layout_of(product.a);
  const BlasLayout b = layout_of(product.b);
  const BlasLayout c = layout_of(product.c);
  const auto rows = static_cast<int>(product.c.rows);
  const auto depth = static_cast<int>(product.a.columns);
  const bool is_half = has_symmetric_result(product);
  const auto call = [&](auto general, auto symmetric) {
    const auto turn = openblas::Library::get().turn();
    if (is_half) {
      return symmetric(row_major, lower, a.flag, rows, depth, product.alpha, product.a.data,
                       a.leading_dimension, product.beta, product.c.data, c.leading_dimension);
    }
    general(row_major, a.flag, b.flag, rows, static_cast<int>(product.c.columns), depth,
            product.alpha, product.a.data, a.leading_dimension, product.b.data, b.leading_dimension,
            product.beta, product.c.data, c.leading_dimension);
  };
  if constexpr (std::same_as<T, float>) {
    call(sgemm, ssyrk);
  } else {
    call(dgemm, dsyrk);
  }
  if (is_half) mirror(product.c);
}

}  // namespace weft::detail::inline WEFT_ISA::products::blas
