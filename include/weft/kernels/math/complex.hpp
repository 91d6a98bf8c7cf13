#pragma once

#include <array>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstddef>

#include <weft/kernels/complex_batch.hpp>
#include <weft/kernels/math/basic.hpp>
#include <weft/kernels/math/exp.hpp>
#include <weft/kernels/math/trig.hpp>

// Functions of complex batches. Arithmetic, abs and exp take vectors. The others, whose branch cuts
// and special values the C library knows, go to it lane by lane.
namespace weft::detail::inline WEFT_ISA::math {

template <class Function, class T, std::same_as<ComplexBatch<T>>... More>
[[gnu::noinline]] ComplexBatch<T> per_complex_lane(Function function, ComplexBatch<T> first,
                                                   More... more) {
  std::array<std::complex<T>, Batch<T>::size> results;
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = function(std::complex<T>(first.re.data[i], first.im.data[i]),
                          std::complex<T>(more.re.data[i], more.im.data[i])...);
  }
  return load_complex(results.data());
}

template <class T>
[[gnu::always_inline]] inline Batch<T> abs(ComplexBatch<T> z) {
  return math::hypot(z.re, z.im);
}

template <class T>
[[gnu::always_inline]] inline ComplexBatch<T> conj(ComplexBatch<T> z) {
  return {z.re, flip_sign(z.im, Batch<T>(-1))};
}

template <class T>
[[gnu::always_inline]] inline ComplexBatch<T> round(ComplexBatch<T> z) {
  return {math::round(z.re), math::round(z.im)};
}

/// Smith's method, which divides by the larger part of `b` first and so squares nothing.
template <class T>
[[gnu::always_inline]] inline ComplexBatch<T> divide(ComplexBatch<T> a, ComplexBatch<T> b) {
  using V = Batch<T>;
  // Where the imaginary part is the larger, both are turned by a right angle.
  const auto is_flat = math::abs(b.re) >= math::abs(b.im);
  // Both are halved where a sum of their parts could overflow.
  const V extent = math::abs(a.re) + math::abs(a.im) + math::abs(b.re) + math::abs(b.im);
  const V scale = xsimd::select(extent == V(Format<V>::infinity), V(0.5), V(1));
  const auto turned = [&](ComplexBatch<T> z) __attribute__((always_inline)) {
    z = rounded(ComplexBatch<T>(z.re * scale, z.im * scale));
    return blend(is_flat, z, ComplexBatch<T>(z.im, flip_sign(z.re, V(-1))));
  };
  const ComplexBatch<T> top = turned(a), bottom = turned(b);
  const auto is_zero = bottom.re == V(0);
  const V slope = zero_where(is_zero, math::divide(bottom.im, bottom.re));
  const V size = zero_where(is_zero, bottom.re + rounded(bottom.im * slope));
  const auto by_slope = [&](V part) { return zero_where(is_zero, rounded(part * slope)); };
  return {math::divide(top.re + by_slope(top.im), size),
          math::divide(top.im - by_slope(top.re), size)};
}

template <class T>
[[gnu::always_inline]] inline ComplexBatch<T> exp(ComplexBatch<T> z) {
  using V = Batch<T>;
  const ReducedAngle<V> angle = reduced_angle(math::abs(z.im));
  const V size = math::exp(z.re);
  const ComplexBatch<T> result(size * angle.template shifted_sin<1>(),
                               size * flip_sign(angle.template shifted_sin<0>(), z.im));
  const auto is_plain =
      (size < V(Format<V>::infinity)) & (math::abs(z.im) <= V(reduction_limit<V>));
  if (xsimd::all(is_plain)) [[likely]]
    return result;
  return blend(is_plain, result,
               per_complex_lane([](std::complex<T> value) { return std::exp(value); }, z));
}

template <class T>
ComplexBatch<T> expm1(ComplexBatch<T> z) {
  const auto one = [](std::complex<T> value) {
    if (!(std::abs(value.real()) < 1)) return std::exp(value) - T{1};
    const T sine = std::sin(value.imag() / 2);
    return std::complex<T>(std::expm1(value.real()) * std::cos(value.imag()) - 2 * sine * sine,
                           std::exp(value.real()) * std::sin(value.imag()));
  };
  return per_complex_lane(one, z);
}

template <class T>
ComplexBatch<T> log1p(ComplexBatch<T> z) {
  const auto one = [](std::complex<T> value) {
    const T x = value.real(), y = value.imag();
    if (!(std::abs(value) < T{0.5})) return std::log(value + T{1});
    return std::complex<T>(std::log1p(x * (2 + x) + y * y) / 2, std::atan2(y, x + 1));
  };
  return per_complex_lane(one, z);
}

/// Small whole powers are multiplied out, as in NumPy.
template <class T>
[[gnu::noinline]] ComplexBatch<T> any_power(ComplexBatch<T> a, ComplexBatch<T> b) {
  const auto one = [](std::complex<T> base, std::complex<T> power) {
    const T n = power.real();
    if (power.imag() != 0 || n != std::trunc(n) || !(std::abs(n) < 100))
      return base == T{0} && n > 0 ? std::complex<T>() : std::exp(power * std::log(base));
    std::complex<T> result = 1;
    for (auto bits = static_cast<unsigned>(std::abs(n)); bits != 0; bits /= 2, base *= base) {
      if (bits % 2 != 0) result *= base;
    }
    return n < 0 ? T{1} / result : result;
  };
  return blend(b == ComplexBatch<T>(2), a * a, per_complex_lane(one, a, b));
}

template <class T>
[[gnu::always_inline]] inline ComplexBatch<T> pow(ComplexBatch<T> a, ComplexBatch<T> b) {
  if (xsimd::all(b == ComplexBatch<T>(2))) [[likely]]
    return a * a;
  return any_power(a, b);
}

template <class T>
ComplexBatch<T> log(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::log(value); }, z);
}

template <class T>
ComplexBatch<T> log10(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::log10(value); }, z);
}

template <class T>
ComplexBatch<T> sqrt(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::sqrt(value); }, z);
}

template <class T>
ComplexBatch<T> sin(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::sin(value); }, z);
}

template <class T>
ComplexBatch<T> cos(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::cos(value); }, z);
}

template <class T>
ComplexBatch<T> tan(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::tan(value); }, z);
}

template <class T>
ComplexBatch<T> asin(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::asin(value); }, z);
}

template <class T>
ComplexBatch<T> acos(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::acos(value); }, z);
}

template <class T>
ComplexBatch<T> atan(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::atan(value); }, z);
}

template <class T>
ComplexBatch<T> sinh(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::sinh(value); }, z);
}

template <class T>
ComplexBatch<T> cosh(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::cosh(value); }, z);
}

template <class T>
ComplexBatch<T> tanh(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::tanh(value); }, z);
}

template <class T>
ComplexBatch<T> asinh(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::asinh(value); }, z);
}

template <class T>
ComplexBatch<T> acosh(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::acosh(value); }, z);
}

template <class T>
ComplexBatch<T> atanh(ComplexBatch<T> z) {
  return per_complex_lane([](std::complex<T> value) { return std::atanh(value); }, z);
}

template <class T>
ComplexBatch<T> log2(ComplexBatch<T> z) {
  const ComplexBatch<T> natural = math::log(z);
  return {natural.re * log2e<Batch<T>>, natural.im * log2e<Batch<T>>};
}

}  // namespace weft::detail::inline WEFT_ISA::math
