#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <string_view>

#include <weft/core/dtype.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/core/linkage.hpp>
#include <weft/kernels/product/direct.hpp>
#include <weft/kernels/product/implementation.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/matrix_matrix.hpp>
#include <weft/kernels/product/matrix_vector.hpp>
#include <weft/kernels/product/openblas.hpp>
#include <weft/kernels/product/output.hpp>
#include <weft/kernels/product/range_done.hpp>

namespace weft::detail::inline WEFT_ISA::products {

template <std::floating_point T>
[[gnu::noinline]] bool openblas_is_faster(const Gemm<T>& product, Index shortest_extent,
                                          bool has_epilogue) {
  const Index their_bytes = blas::running_register_bytes();
  // With equal registers, its heavier packing pays only when every extent is long.
  const bool is_long = shortest_extent >= 512 && !has_epilogue;
  return (their_bytes > vector_bytes || (their_bytes == vector_bytes && is_long)) &&
         blas::can_multiply(product);
}

enum class Method { empty, added, direct, matrix_vector, openblas, micro_kernel };

template <class T>
struct ChosenMethod {
  Method method;
  const GemmImplementation<T>* added = nullptr;
};

/// The table of implementations: the first line that fits wins. It never looks at the data.
template <class T>
[[gnu::always_inline]] inline ChosenMethod<T> choose(const Gemm<T>& product, bool has_epilogue,
                                                     DirectLoop<T> loop) {
  const Index shortest = std::min(std::min(product.c.rows, product.c.columns), product.a.columns);
  if (shortest == 0) return {Method::empty};
  if (const auto* added = added_implementation_for(product)) return {Method::added, added};
  if (loop != nullptr) return {Method::direct};
  if (product.c.rows == 1 || product.c.columns == 1) return {Method::matrix_vector};
  if constexpr (std::floating_point<T>) {
    if (shortest >= 32 && openblas_is_faster(product, shortest, has_epilogue))
      return {Method::openblas};
  }
  return {Method::micro_kernel};
}

template <class T>
[[gnu::noinline]] ChosenMethod<T> choose(const Gemm<T>& product, bool has_epilogue) {
  return choose(product, has_epilogue, direct_loop_for(product, has_epilogue));
}

template <class T>
[[gnu::noinline]] void choose_and_multiply(const Gemm<T>& product, const RangeDone& done,
                                           DirectLoop<T> loop) {
  using enum Method;
  const ChosenMethod<T> choice = choose(product, static_cast<bool>(done), loop);
  switch (choice.method) {
    case micro_kernel:
      return multiply_matrices(product, done);
    case empty:
      scale_result(product.c, product.beta);
      break;
    case added:
      choice.added->run(product);
      break;
    case direct:
      if (!is_one_task(product)) return share_direct_loop(loop, product, done);
      loop(product);
      break;
    case matrix_vector:
      multiply_matrix_vector(product);
      break;
    case openblas:
      if constexpr (std::floating_point<T>) blas::multiply(product);
      break;
  }
  if (done) report_all(product.c.rows * product.c.columns, done);
}

}  // namespace weft::detail::inline WEFT_ISA::products

namespace weft::detail::inline WEFT_ABI {

/// c = alpha * a @ b + beta * c, without allocating. A floating alpha must be finite and not zero.
template <Element T>
[[gnu::noinline]] WEFT_INSTANTIATED void gemm(const Gemm<T>& product, const RangeDone& done = {}) {
  const auto loop = products::direct_loop_for(product, static_cast<bool>(done));
  // What the table would choose, without the cost of asking it.
  if (loop != nullptr && !done && products::is_one_task(product) &&
      newest_implementation<T>() == nullptr) {
    return loop(product);
  }
  products::choose_and_multiply(product, done, loop);
}

/// The name of what gemm runs for this product. The data pointers may be null.
template <Element T>
WEFT_INSTANTIATED std::string_view gemm_implementation(const Gemm<T>& product, bool has_epilogue) {
  using enum products::Method;
  const products::ChosenMethod<T> choice = products::choose(product, has_epilogue);
  switch (choice.method) {
    case empty:
      return "empty product";
    case added:
      return choice.added->name;
    case direct:
      return "direct loop";
    case matrix_vector:
      return "matrix-vector";
    case openblas:
      return "OpenBLAS";
    case micro_kernel:
      break;
  }
  return "micro-kernel";
}

#ifdef WEFT_PRECOMPILED
extern template void gemm(const Gemm<float>&, const RangeDone&);
extern template void gemm(const Gemm<double>&, const RangeDone&);
extern template void gemm(const Gemm<std::int64_t>&, const RangeDone&);
extern template std::string_view gemm_implementation(const Gemm<float>&, bool);
extern template std::string_view gemm_implementation(const Gemm<double>&, bool);
extern template std::string_view gemm_implementation(const Gemm<std::int64_t>&, bool);
#endif

}  // namespace weft::detail::inline WEFT_ABI
