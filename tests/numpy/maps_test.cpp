#include <complex>
#include <cstdint>

#include <doctest/doctest.h>

#include "numpy/rows.hpp"

namespace {

using namespace numpy_rows;

TEST_CASE("the functions of one number are those of NumPy") {
  compare({
      key_row<ComplexMatrix>({"one", every_type, "np.exp(floats(a))"},
                             [](const auto& a) { return exp(a); }),
      row<Matrix>({"one", every_type, "np.expm1(floats(a))"},
                  [](const auto& a) { return expm1(a); }),
      row<Matrix>({"one", every_type, "np.log(floats(a))"}, [](const auto& a) { return log(a); }),
      row<Matrix>({"one", every_type, "np.log1p(floats(a))"},
                  [](const auto& a) { return log1p(a); }),
      row<Matrix>({"one", every_type, "np.log2(floats(a))"}, [](const auto& a) { return log2(a); }),
      row<Matrix>({"one", every_type, "np.log10(floats(a))"},
                  [](const auto& a) { return log10(a); }),
      row<Matrix>({"one", every_type, "np.sqrt(floats(a))"}, [](const auto& a) { return sqrt(a); }),
      row<Matrix>({"one", every_type, "np.sin(floats(a))"}, [](const auto& a) { return sin(a); }),
      row<Matrix>({"one", every_type, "np.cos(floats(a))"}, [](const auto& a) { return cos(a); }),
      row<Matrix>({"one", every_type, "np.tan(floats(a))"}, [](const auto& a) { return tan(a); }),
      row<Matrix>({"one", every_type, "np.asin(floats(a))"}, [](const auto& a) { return asin(a); }),
      row<Matrix>({"one", every_type, "np.acos(floats(a))"}, [](const auto& a) { return acos(a); }),
      row<Matrix>({"one", every_type, "np.atan(floats(a))"}, [](const auto& a) { return atan(a); }),
      row<Matrix>({"one", every_type, "np.sinh(floats(a))"}, [](const auto& a) { return sinh(a); }),
      row<Matrix>({"one", every_type, "np.cosh(floats(a))"}, [](const auto& a) { return cosh(a); }),
      row<Matrix>({"one", every_type, "np.tanh(floats(a))"}, [](const auto& a) { return tanh(a); }),
      row<Matrix>({"one", every_type, "np.asinh(floats(a))"},
                  [](const auto& a) { return asinh(a); }),
      row<Matrix>({"one", every_type, "np.acosh(floats(a))"},
                  [](const auto& a) { return acosh(a); }),
      row<Matrix>({"one", every_type, "np.atanh(floats(a))"},
                  [](const auto& a) { return atanh(a); }),
      row<ComplexMatrix>({"one", numbers, "np.abs(a)"}, [](const auto& a) { return abs(a); }),
      row<ComplexMatrix>({"one", numbers, "np.negative(a)"},
                         [](const auto& a) { return negative(a); }),
      row<ComplexMatrix>({"one", numbers, "np.positive(a)"},
                         [](const auto& a) { return positive(a); }),
      row<ComplexMatrix>({"one", numbers, "np.sign(a)"}, [](const auto& a) { return sign(a); }),
      row<ComplexMatrix>({"one", numbers, "np.square(a)"}, [](const auto& a) { return square(a); }),
      row<ComplexMatrix>({"one", numbers, "np.round(a)"}, [](const auto& a) { return round(a); }),
      row<ComplexMatrix>({"one", numbers, "np.real(a)"}, [](const auto& a) { return real(a); }),
      row<ComplexMatrix>({"one", numbers, "np.imag(a)"}, [](const auto& a) { return imag(a); }),
      row<ComplexMatrix>({"one", numbers, "np.conj(a)"}, [](const auto& a) { return conj(a); }),
      row<Matrix>({"one", reals, "np.floor(a)"}, [](const auto& a) { return floor(a); }),
      row<Matrix>({"one", reals, "np.ceil(a)"}, [](const auto& a) { return ceil(a); }),
      row<Matrix>({"one", reals, "np.trunc(a)"}, [](const auto& a) { return trunc(a); }),
      row<ComplexMatrix>({"one", every_type, "np.isnan(a)", Gradient::unchecked},
                         [](const auto& a) { return isnan(a); }),
      row<ComplexMatrix>({"one", every_type, "np.isinf(a)", Gradient::unchecked},
                         [](const auto& a) { return isinf(a); }),
      row<ComplexMatrix>({"one", every_type, "np.isfinite(a)", Gradient::unchecked},
                         [](const auto& a) { return isfinite(a); }),
      row<ComplexMatrix>({"one", every_type, "np.logical_not(a)", Gradient::unchecked},
                         [](const auto& a) { return logical_not(a); }),
      row<Matrix>({"one", reals, "np.signbit(a)", Gradient::unchecked},
                  [](const auto& a) { return signbit(a); }),
      row<ComplexMatrix>({"one", inexact, "np.angle(a)"}, [](const auto& a) { return angle(a); }),
      row<Matrix>({"plain", inexact, "np.reciprocal(a)"},
                  [](const auto& a) { return reciprocal(a); }),
      row<Tensor<std::int8_t, 2>>({"one", "?bBhHiIlL", "np.bitwise_invert(a)"},
                                  [](const auto& a) { return bitwise_invert(a); }),
      row<Matrix>({"plain", floats, "np.deg2rad(a), np.rad2deg(a)"},
                  [](const auto& a) { return std::tuple(deg2rad(a), rad2deg(a)); }),
  });
}

TEST_CASE("the functions of two numbers are those of NumPy") {
  compare({
      row<Matrix, Vector>({"two", "hHiIlLefd", "np.atan2(a, b)"},
                          [](const auto& a, const auto& b) { return atan2(a, b); }),
      row<Matrix, Vector>({"two", "hHiIlLefd", "np.hypot(a, b)"},
                          [](const auto& a, const auto& b) { return hypot(a, b); }),
      row<Matrix, Vector>({"two", "hHiIlLefd", "np.logaddexp(a, b)"},
                          [](const auto& a, const auto& b) { return logaddexp(a, b); }),
      row<Matrix, Vector>({"two", "hHiIlLefd", "np.copysign(a, b)"},
                          [](const auto& a, const auto& b) { return copysign(a, b); }),
      row<Matrix, Vector>({"two", "fd", "np.nextafter(a, b)"},
                          [](const auto& a, const auto& b) { return nextafter(a, b); }),
      row<ComplexMatrix, Tensor<std::complex<double>, 1>>(
          {"two", numbers, "np.add(a, b)"}, [](const auto& a, const auto& b) { return add(a, b); }),
      row<ComplexMatrix, Tensor<std::complex<double>, 1>>(
          {"two", numbers, "np.subtract(a, b)"},
          [](const auto& a, const auto& b) { return subtract(a, b); }),
      key_row<Tensor<float16, 2>, Tensor<float16, 1>>(
          {"two", numbers, "np.multiply(a, b)"},
          [](const auto& a, const auto& b) { return multiply(a, b); }),
      key_row<ComplexMatrix, Tensor<std::complex<double>, 1>>(
          {"two", numbers, "np.divide(a, b)"},
          [](const auto& a, const auto& b) { return divide(a, b); }),
      row<Matrix, Vector>({"two", "bBhHiIlLfd", "np.remainder(a, b)"},
                          [](const auto& a, const auto& b) { return remainder(a, b); }),
      row<Matrix, Vector>({"two", "bBhHiIlLfd", "np.floor_divide(a, b)"},
                          [](const auto& a, const auto& b) { return floor_divide(a, b); }),
      row<Matrix, Vector>({"two", "bBhHiIlLfd", "np.maximum(a, b)"},
                          [](const auto& a, const auto& b) { return maximum(a, b); }),
      row<Matrix, Vector>({"two", "bBhHiIlLfd", "np.minimum(a, b)"},
                          [](const auto& a, const auto& b) { return minimum(a, b); }),
      row<Matrix, Vector>({"two", "HILfd", "np.pow(a, b)"},
                          [](const auto& a, const auto& b) { return pow(a, b); }),
      row<Tensor<std::int8_t, 2>>(
          {"one", integers, "a // 7, a % 7, a // 16, a % 16, a**2, a**3, a << 3, a >> 3"},
          [](const auto& a) {
            return std::tuple(floor_divide(a, 7), a % 7, floor_divide(a, 16), a % 16, pow(a, 2),
                              pow(a, 3), left_shift(a, 3), right_shift(a, 3));
          }),
      row<Matrix>({"one", "fd", "a**3, a**4"},
                  [](const auto& a) { return std::tuple(pow(a, 3), pow(a, 4)); }),
      row<ComplexMatrix, ComplexMatrix>({"paired", "FD", "np.pow(a, b), a**2, a**-3, a**0"},
                                        [](const auto& a, const auto& b) {
                                          return std::tuple(pow(a, b), pow(a, 2), pow(a, -3),
                                                            pow(a, 0));
                                        }),
      row<Matrix, Vector>({"two", every_type, "np.equal(a, b)", Gradient::unchecked},
                          [](const auto& a, const auto& b) { return equal(a, b); }),
      row<Matrix, Vector>({"two", every_type, "np.not_equal(a, b)", Gradient::unchecked},
                          [](const auto& a, const auto& b) { return not_equal(a, b); }),
      row<Matrix, Vector>({"two", every_type, "np.logical_and(a, b)", Gradient::unchecked},
                          [](const auto& a, const auto& b) { return logical_and(a, b); }),
      row<Matrix, Vector>({"two", every_type, "np.logical_or(a, b)", Gradient::unchecked},
                          [](const auto& a, const auto& b) { return logical_or(a, b); }),
      row<Matrix, Vector>({"two", every_type, "np.logical_xor(a, b)", Gradient::unchecked},
                          [](const auto& a, const auto& b) { return logical_xor(a, b); }),
      row<Matrix, Vector>({"two", reals, "np.less(a, b)", Gradient::unchecked},
                          [](const auto& a, const auto& b) { return less(a, b); }),
      row<Matrix, Vector>({"two", reals, "np.less_equal(a, b)", Gradient::unchecked},
                          [](const auto& a, const auto& b) { return less_equal(a, b); }),
      row<Matrix, Vector>({"two", reals, "np.greater(a, b)", Gradient::unchecked},
                          [](const auto& a, const auto& b) { return greater(a, b); }),
      row<Matrix, Vector>({"two", reals, "np.greater_equal(a, b)", Gradient::unchecked},
                          [](const auto& a, const auto& b) { return greater_equal(a, b); }),
      row<Tensor<std::uint16_t, 2>, Tensor<std::uint16_t, 1>>(
          {"two", integers, "np.bitwise_and(a, b)"},
          [](const auto& a, const auto& b) { return bitwise_and(a, b); }),
      row<Tensor<std::uint16_t, 2>, Tensor<std::uint16_t, 1>>(
          {"two", integers, "np.bitwise_or(a, b)"},
          [](const auto& a, const auto& b) { return bitwise_or(a, b); }),
      row<Tensor<std::uint16_t, 2>, Tensor<std::uint16_t, 1>>(
          {"two", integers, "np.bitwise_xor(a, b)"},
          [](const auto& a, const auto& b) { return bitwise_xor(a, b); }),
      row<Tensor<std::uint16_t, 2>, Tensor<std::uint16_t, 1>>(
          {"two", integers, "np.bitwise_left_shift(a, b)"},
          [](const auto& a, const auto& b) { return bitwise_left_shift(a, b); }),
      row<Tensor<std::uint16_t, 2>, Tensor<std::uint16_t, 1>>(
          {"two", integers, "np.bitwise_right_shift(a, b)"},
          [](const auto& a, const auto& b) { return bitwise_right_shift(a, b); }),
      row<Matrix, Vector>({"two", "fdFD", "np.isclose(a, b, 0.5, 1)", Gradient::unchecked},
                          [](const auto& a, const auto& b) { return isclose(a, b, 0.5, 1); }),
      row<Matrix, Vector>({"two", every_type, "np.where(a != 0, a, b)"},
                          [](const auto& a, const auto& b) { return where(a != 0, a, b); }),
      row<Matrix>({"one", reals, "np.clip(a, True, True)"},
                  [](const auto& a) { return clip(a, true, true); }),
  });
}

TEST_CASE("scalars are weak beside every type") {
  compare({
      row<Tensor<float, 2>>({"plain", numbers, "a * 3, 2 - a, a / 2, a + 1j"},
                            [](const auto& a) {
                              return std::tuple(a * 3, 2 - a, a / 2,
                                                a + std::complex<double>(0, 1));
                            }),
      row<Tensor<std::uint64_t, 2>>(
          {"one", integers, "a < 300, a == -1, a > -2**40"},
          [](const auto& a) { return std::tuple(a < 300, a == -1, a > -(std::int64_t{1} << 40)); }),
  });
}

}  // namespace
