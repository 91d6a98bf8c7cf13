#pragma once

#include <array>
#include <cmath>
#include <complex>
#include <cstdint>

#include <weft/graph.hpp>

namespace weft::arrays {

/// An element type that whole numbers of a random program pass through for one step.
struct Passage {
  DType dtype;
  DType exit;                // The way back to double, which keeps wrapped values small.
  double (*stored)(double);  // What is left of a value then.

  bool is_complex() const { return dtype == DType::complex64 || dtype == DType::complex128; }
  bool is_half() const { return dtype == DType::float16 || dtype == DType::bfloat16; }

  Array entered(const Array& x) const {
    const Array narrow = cast(cast<std::int64_t>(x), dtype);
    return is_complex() ? narrow * std::complex<float>(1, 2) : narrow;
  }
  Array left(const Array& x) const { return cast<double>(cast(real(x), exit)); }

  /// What entering does to the real part of a product.
  double product_factor() const { return is_complex() ? -3 : 1; }

  Tensor<double, 3> kept(Tensor<double, 3> values) const {
    for (double& value : values) value = stored(value);
    return values;
  }
};

template <class T>
double wrapped_to(double x) {
  return static_cast<T>(static_cast<std::int64_t>(x));
}

template <int Digits>
double rounded_to(double x) {
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  return std::ldexp(std::nearbyint(std::ldexp(fraction, Digits)), exponent - Digits);
}

inline constexpr std::array passages{Passage{DType::int8, DType::int8, wrapped_to<std::int8_t>},
                                     Passage{DType::uint8, DType::uint8, wrapped_to<std::uint8_t>},
                                     Passage{DType::int16, DType::int16, wrapped_to<std::int16_t>},
                                     Passage{DType::uint16, DType::int16, wrapped_to<std::int16_t>},
                                     Passage{DType::uint32, DType::int32, wrapped_to<std::int32_t>},
                                     Passage{DType::uint64, DType::int64, wrapped_to<std::int64_t>},
                                     Passage{DType::float16, DType::float16, rounded_to<11>},
                                     Passage{DType::bfloat16, DType::bfloat16, rounded_to<8>},
                                     Passage{DType::complex64, DType::float32, rounded_to<24>},
                                     Passage{DType::complex128, DType::float64, rounded_to<53>}};

}  // namespace weft::arrays
