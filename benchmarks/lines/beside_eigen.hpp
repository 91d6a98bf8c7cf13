#pragma once

#include <Eigen/Core>
#include <stdexcept>
#include <type_traits>
#include <weft/interop/eigen.hpp>
#include <weft/weft.hpp>

#include "harness.hpp"

// Runs a kernel as a row, beside the same kernel on Eigen's matrices.
namespace lines {

template <class Matrix, class X>
Matrix to_eigen(const X& x) {
  Matrix matrix;
  matrix.resize(x.shape(0), x.size() / x.shape(0));
  weft::view(matrix) = x;
  return matrix;
}

/// Each call continues from the last, since restoring the inputs would take as long as a call.
template <class Kernel, class... Inputs>
Batch steps(Kernel kernel, Inputs&... inputs) {
  return [kernel, &inputs...](long calls) -> Duration {
    const auto start = Clock::now();
    for (long call = 0; call < calls; ++call) {
      kernel(inputs...);
      keep(call);
    }
    return Clock::now() - start;
  };
}

template <class... Parameters, class... EigenParameters>
Times measure_beside_eigen(void (*kernel)(Parameters&...),
                           void (*eigen_kernel)(EigenParameters&...),
                           std::remove_const_t<Parameters>... inputs) {
  if (is_saving()) return measure(kernel, inputs...);
  return [&](std::remove_const_t<EigenParameters>... eigen_inputs) {
    const Batch weft = steps(kernel, inputs...);
    const Batch eigen = steps(eigen_kernel, eigen_inputs...);
    weft(3);
    eigen(3);
    if (!(to_eigen<decltype(eigen_inputs)>(inputs).isApprox(eigen_inputs, 1e-10) && ...)) {
      throw std::runtime_error("Eigen's values differ from weft's");
    }
    return race(weft, eigen);
  }(to_eigen<std::remove_const_t<EigenParameters>>(inputs)...);
}

}  // namespace lines
