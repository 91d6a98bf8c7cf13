#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <numbers>

#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/math/basic.hpp>
#include <weft/kernels/math/exp.hpp>
#include <weft/kernels/math/log.hpp>
#include <weft/kernels/math/primitives.hpp>

// pow as exp(y log x). exp magnifies the error of its argument up to 700 times, so floats are
// computed in double, and doubles in pairs of doubles. Whole and half powers are multiplied.
namespace weft::detail::inline WEFT_ISA::math {

/// Taylor's series of 2 atanh(u / 2) / u in u^2, from its term number `First` on.
template <std::size_t First, std::size_t Count>
inline constexpr auto atanh_series = [] {
  std::array<double, Count> terms{};
  for (std::size_t k = First; k < First + Count; ++k)
    terms[k - First] = 1 / static_cast<double>((2 * k + 1) << (2 * k));
  return terms;
}();

/// The first `Count` terms of a polynomial, as two chains that run side by side.
template <std::size_t Count, FloatBatch V, std::size_t N>
  requires(Count >= 2 && Count <= N)
[[gnu::always_inline]] inline V even_and_odd_terms(V x, const std::array<Lane<V>, N>& terms) {
  const V x2 = x * x;
  V even(terms[(Count - 1) / 2 * 2]), odd(terms[Count / 2 * 2 - 1]);
#pragma GCC unroll 16
  for (std::size_t i = 3; i <= Count; ++i) {
    V& sum = (Count - i) % 2 == 0 ? even : odd;
    sum = multiply_add(sum, x2, V(terms[Count - i]));
  }
  return multiply_add(odd, x, even);
}

/// `decompose`, for a positive normal x, with the mantissa between the roots of a half and of two.
template <FloatBatch V>
[[gnu::always_inline]] inline Decomposed<V> decompose_normal(V x) {
  using F = Format<V>;
  const Bits<V> one = bits_of(V(1));
  const Bits<V> lowest = bits_of(V(std::numbers::sqrt2_v<Lane<V>> / 2));
  const Bits<V> biased = (bits_of(x) + (one - lowest)) >> F::fraction_bits;
  return {from_bits<V>(bits_of(x) - (biased << F::fraction_bits) + one),
          from_bits<V>(biased | bits_of(V(F::integers_from))) - V(F::integers_from + F::bias)};
}

/// The same for the magnitude of any x.
template <FloatBatch V>
[[gnu::always_inline]] inline Decomposed<V> decompose_magnitude(V x) {
  const auto [mantissa, exponent] = decompose(math::abs(x));
  const Decomposed<V> centred = decompose_normal(mantissa);
  return {centred.mantissa, centred.exponent + exponent};
}

/// A power of doubles to some 32 bits, wherever it is in the range of floats.
template <FloatBatch V>
[[gnu::always_inline]] inline V rough_power(V mantissa, V exponent, V y) {
  const V f = mantissa - V(1);
  const V u = math::divide(f + f, mantissa + V(1));
  const V log_x =
      multiply_add(u, even_and_odd_terms<7>(u * u, atanh_series<0, 7>), exponent * V(ln2<V>));
  const V beyond_floats(-exp_floor<Batch<float>> + 1);
  const V z = at_least(at_most(y * log_x, beyond_floats), -beyond_floats);
  const V rounder(Format<V>::rounder + Format<V>::bias);
  const V shifted = multiply_add(z, V(log2e<V>), rounder);
  const V r = multiply_add(shifted - rounder, V(-ln2<V>), z);
  const V exp_r = multiply_add(r * r, even_and_odd_terms<7>(r, exp_series<V>), r + V(1));
  return exp_r * power_of_two<V>(bits_of(shifted));
}

template <Index Half, FloatBatch V>
[[gnu::always_inline]] inline auto power_of_half(Decomposed<V> x, V y) {
  const auto wide = [](V floats) __attribute__((always_inline)) {
    return Batch<double>(lanes_as<double>(half_of<Half>(floats.data)));
  };
  return lanes_as<float>(rough_power(wide(x.mantissa), wide(x.exponent), wide(y)).data);
}

template <FloatBatch V>
  requires is_float<V>
[[gnu::always_inline]] inline V power_of_magnitude(Decomposed<V> x, V y) {
  return V(join_halves(power_of_half<0>(x, y), power_of_half<1>(x, y)));
}

/// A value that is the exact sum of its parts, of which the low one is far the smaller.
template <FloatBatch V>
struct TwoParts {
  V high;
  V low;
};

template <FloatBatch V>
[[gnu::always_inline]] inline TwoParts<V> exact_product(V a, V b) {
  const V high = rounded(a * b);
  return {high, multiply_add(a, b, -high)};
}

/// `a` must be zero or the larger in magnitude.
template <FloatBatch V>
[[gnu::always_inline]] inline TwoParts<V> exact_sum(V a, V b) {
  const V high = a + b;
  return {high, (a - high) + b};
}

/// ln 2, with a high part so short that its product with any exponent is exact.
inline constexpr double ln2_high = 0x1.62e42fefa4p-1;
inline constexpr double ln2_low = -0x1.8432a1b0e2634p-43;

/// To some 64 bits. log(1 + f) = u + u^3 (1/12 + ...) for u = 2f / (2 + f).
template <FloatBatch V>
[[gnu::always_inline]] inline TwoParts<V> log_in_two_parts(Decomposed<V> x) {
  constexpr double twelfth = 1. / 12;
  constexpr double twelfth_low = twelfth * 0x1p-54;
  const V f = x.mantissa - V(1);
  const V ratio = math::divide(V(2), x.mantissa + V(1));
  const V u = rounded(f * ratio);
  const V u_low = multiply_add(u, f * V(-0.5), f - u) * ratio;

  const auto [u2, u2_low] = exact_product(u, u);
  const auto [u3, u3_low] = exact_product(u2, u);
  const V series = even_and_odd_terms<11>(u2, atanh_series<2, 11>);
  const V factor = multiply_add(u2, series, V(twelfth));
  const V factor_low =
      multiply_add(u2, series, V(twelfth) - factor) + multiply_add(u2_low, series, V(twelfth_low));
  const auto [cubic, cubic_low] = exact_product(u3, factor);
  const auto [linear, linear_low] = exact_sum(x.exponent * V(ln2_high), u);
  const auto [high, high_low] = exact_sum(linear, cubic);

  const V slope = polynomial(u2, std::array{1., 1. / 4, 1. / 16, 1. / 64});
  V low = multiply_add(u_low, slope, linear_low);
  low = multiply_add(multiply_add(u2_low, u, u3_low), factor, low);
  low += multiply_add(u3, factor_low, cubic_low + high_low);
  return {high, multiply_add(x.exponent, V(ln2_low), low)};
}

template <FloatBatch V>
  requires(!is_float<V>)
[[gnu::always_inline]] inline V power_of_magnitude(Decomposed<V> x, V y) {
  const TwoParts<V> log_x = log_in_two_parts(x);
  const auto [product, product_low] = exact_product(y, log_x.high);
  // Out of range, the low parts may be anything. Results that vanish are not computed: see exp.
  const auto vanishes = product < V(exp_floor<V>);
  const V z = zero_where(vanishes, at_most(product, V(exp_ceiling<V>)));
  const V z_low = zero_where(z != product, multiply_add(y, log_x.low, product_low));

  const V rounder(Format<V>::rounder + 2 * Format<V>::bias);
  const V shifted = multiply_add(z, V(log2e<V>), rounder);
  const V n = shifted - rounder;
  const V r = multiply_add(n, V(-ln2_high), z);
  const V r_low = multiply_add(n, V(-ln2_low), z_low);
  const auto [head, head_low] = exact_sum(V(1), r);
  const V tail =
      multiply_add(r * r, even_and_odd_terms<exp_series<V>.size()>(r, exp_series<V>), head_low);
  const V exp_r = head + multiply_add(r_low, head + tail, tail);
  const Bits<V> half = bits_of(shifted) >> 1;
  return zero_where(vanishes,
                    exp_r * power_of_two<V>(half) * power_of_two<V>(bits_of(shifted) - half));
}

/// Turns |x|^y into x^y, with the special cases of C.
template <FloatBatch V>
[[gnu::always_inline]] inline V with_special_powers(V magnitude, V x, V y) {
  const V infinity(Format<V>::infinity);
  magnitude = xsimd::select((math::abs(x) == V(1)) & (math::abs(y) == infinity), V(1), magnitude);
  const V half = y * V(0.5);
  const V for_integer =
      xsimd::select(math::round(half) == half, magnitude, flip_sign(magnitude, x));
  const V for_fraction = xsimd::select((x < V(0)) & (x > -infinity), V(Format<V>::nan), magnitude);
  const V result = xsimd::select(math::round(y) == y, for_integer, for_fraction);
  return xsimd::select((x == V(1)) | (y == V(0)), V(1), result);
}

template <FloatBatch V>
[[gnu::noinline]] V power_by_logarithm(V x, V y) {
  const V infinity(Format<V>::infinity);
  const bool is_plain =
      xsimd::all((x >= V(Format<V>::Limits::min())) & (x < infinity) & (math::abs(y) < infinity));
  const V magnitude =
      power_of_magnitude(is_plain ? decompose_normal(x) : decompose_magnitude(x), y);
  return is_plain ? magnitude : with_special_powers(magnitude, x, y);
}

template <FloatBatch V>
[[gnu::always_inline]] inline auto is_multiplied(V exponent) {
  constexpr int most_factors = 64;
  const V halves = exponent + exponent;
  return (math::round(halves) == halves) & (math::abs(exponent) <= V(most_factors));
}

/// Whether a value's low part lies in the normal range too, and so do those of its reciprocal.
template <FloatBatch V>
[[gnu::always_inline]] inline auto is_moderate(V x) {
  constexpr auto largest = by_precision<V>(0x1p96f, 0x1p960);
  return (math::abs(x) <= V(largest)) & (math::abs(x) >= V(1 / largest));
}

template <FloatBatch V>
[[gnu::always_inline]] inline TwoParts<V> times(TwoParts<V> a, V b) {
  const auto [high, low] = exact_product(a.high, b);
  return {high, multiply_add(a.low, b, low)};
}

/// The commonest powers after the square need no loop. Clears the lanes of `is_right` that went
/// out of range.
template <FloatBatch V>
[[gnu::always_inline]] inline V cube_or_fourth(V x, V y, BatchMask<Lane<V>>& is_right) {
  const auto [square, low] = exact_product(x, x);
  const auto cubes = y == V(3);
  const V power = multiply_add(square, xsimd::select(cubes, x, square),
                               rounded(low * xsimd::select(cubes, x, square + square)));
  is_right = is_right & (is_moderate(power) | (x == V(0)));
  return power;
}

/// A whole or half exponent, taken apart.
struct Factors {
  explicit Factors(double exponent)
      : halves(static_cast<unsigned>(2 * std::abs(exponent))),
        second_bit(std::bit_floor(halves) / 2),
        inverts(exponent < 0) {}

  unsigned halves;
  unsigned second_bit;
  bool inverts;
};

/// To a whole or half exponent: squares, products, a root and a reciprocal, each in two parts.
/// Clears the lanes of `is_right` that went out of range.
template <FloatBatch V>
[[gnu::always_inline]] inline V power_by_products(V x, Factors y, BatchMask<Lane<V>>& is_right) {
  if (y.halves == 1 && !y.inverts) {
    is_right = is_right & is_moderate(x) & (x > V(0));
    return math::sqrt(x);
  }
  if (y.halves == 2 && y.inverts) return math::divide(V(1), x);
  TwoParts<V> power{y.halves > 1 ? x : V(1), V(0)};
  for (unsigned bit = y.second_bit; bit > 1; bit /= 2) {
    power = times({power.high, power.low + power.low}, power.high);
    if ((y.halves & bit) != 0) power = times(power, x);
  }
  if (y.halves % 2 != 0) {
    const V root = math::sqrt(x), whole = power.high;
    power = times(power, root);
    power.low =
        multiply_add(whole, math::divide(multiply_add(-root, root, x), root + root), power.low);
    is_right = is_right & is_moderate(x);
  }
  if (!y.inverts) {
    is_right = is_right & (is_moderate(power.high) | (x == V(0)));
    return math::copysign(power.high + power.low, power.high);
  }
  is_right = is_right & is_moderate(power.high);
  const V inverse = math::divide(V(1), power.high);
  const V shortfall = multiply_add(-power.low, inverse, multiply_add(-power.high, inverse, V(1)));
  return multiply_add(inverse, shortfall, inverse);
}

/// Out of line, since it is long. Each lane's own operands choose its method. Without FMA, exact
/// products cost too much, and doubles go to libm.
template <FloatBatch V>
[[gnu::noinline]] V any_power(V x, V y) {
  if constexpr (has_fma) {
    auto left = is_multiplied(y);
    if (xsimd::none(left)) return power_by_logarithm(x, y);
    // One turn for each exponent, of which there is usually one.
    V result(0);
    BatchMask<Lane<V>> done(false);
    for (Index lane = 0; xsimd::any(left); ++lane) {
      const Lane<V> exponent = y.data[lane];
      auto these = left & (y == V(exponent));
      if (xsimd::none(these)) continue;
      left = left & ~these;
      const V power = exponent == 3 || exponent == 4
                          ? cube_or_fourth(x, y, these)
                          : power_by_products(x, Factors(exponent), these);
      if (xsimd::all(these)) return power;
      result = xsimd::select(these, power, result);
      done = done | these;
    }
    return xsimd::all(done) ? result : xsimd::select(done, result, power_by_logarithm(x, y));
  } else if constexpr (is_float<V>) {
    return power_by_logarithm(x, y);
  } else {
    // libm makes an exception for signalling NaN.
    const V result =
        per_lane([](double base, double power) { return std::pow(base, power); }, x, y);
    return xsimd::select((x == V(1)) | (y == V(0)), V(1), result);
  }
}

template <FloatBatch V>
[[gnu::always_inline]] inline V pow(V x, V y) {
  const auto squares = y == V(2);
  return xsimd::all(squares) ? x * x : xsimd::select(squares, x * x, any_power(x, y));
}

/// `pow` for one exponent, with the same results. What follows from that alone is worked out once.
template <std::floating_point T>
class FixedPower {
 public:
  explicit FixedPower(T y)
      : y_(y),
        squares_(y == 2),
        is_cube_or_fourth_(y == 3 || y == 4),
        multiplies_(xsimd::all(is_multiplied(Batch<T>(y)))),
        factors_(multiplies_ ? y : 0) {}

  [[gnu::always_inline]] Batch<T> operator()(Batch<T> x) const {
    if (squares_) [[likely]]
      return x * x;
    BatchMask<T> is_right(true);
    if (has_fma && is_cube_or_fourth_) {
      const Batch<T> power = cube_or_fourth(x, Batch<T>(y_), is_right);
      if (xsimd::all(is_right)) [[likely]]
        return power;
    } else if (has_fma && multiplies_) {
      const Batch<T> power = power_by_products(x, factors_, is_right);
      if (xsimd::all(is_right)) [[likely]]
        return power;
    }
    return any_power(x, Batch<T>(y_));
  }

 private:
  T y_;
  bool squares_;
  bool is_cube_or_fourth_;
  bool multiplies_;
  Factors factors_;
};

}  // namespace weft::detail::inline WEFT_ISA::math
