#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <numbers>

#include <weft/core/linkage.hpp>
#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/math/basic.hpp>
#include <weft/kernels/math/log.hpp>
#include <weft/kernels/math/trig.hpp>
#include <weft/kernels/random/split_mix.hpp>
#include <weft/kernels/threads.hpp>

// Value number i comes from draw number i, or for a normal value from its pair of draws. It is
// computed in double whatever its type, so one seed gives floats and doubles alike.
namespace weft::detail::inline WEFT_ISA {

/// Every `Stride`-th draw after a state, a batch at a time, as fractions in [0, 1) of 53 bits.
template <FloatBatch V, Index Stride>
class RandomFractions {
 public:
  explicit RandomFractions(std::uint64_t state) {
    for (Index lane = 0; lane < lanes<double>; ++lane)
      states_[lane] = state_after(state, 1 + lane * Stride);
  }

  [[gnu::always_inline]] V next() {
    const math::Bits<V> bits = scrambled(states_);
    states_ += state_after(0, lanes<double> * Stride);
    // Few processors convert 64-bit integers. So 52 bits become the fraction of a value in [1, 2),
    // and the last picks between subtracting one and the double just below it.
    const math::Bits<V> one = math::bits_of(V(1));
    return math::from_bits<V>(one | (bits >> 12U)) - math::from_bits<V>(one - ((bits >> 11U) & 1U));
  }

 private:
  math::Bits<V> states_{};
};

/// The values that are made together: enough to keep the processor's pipelines full.
inline constexpr Index random_block = 128;

/// Has `fill(state, block, count)` write at least `count` values for each block, and no more than
/// a whole one.
template <std::floating_point T, std::invocable<std::uint64_t, T*, Index> Fill>
void fill_random_blocks(std::uint64_t state, T* values, Index count, double cycles_each,
                        const Fill& fill) {
  const double cycles = cycles_each * static_cast<double>(count);
  parallel_for(ceil_div(count, random_block), cycles, [&](Index first, Index last) {
    std::array<T, random_block> spare;
    for (Index i = first * random_block; i < last * random_block; i += random_block) {
      const Index length = std::min(random_block, count - i);
      fill(state_after(state, i), length == random_block ? values + i : spare.data(), length);
      if (length < random_block) std::copy_n(spare.data(), length, values + i);
    }
  });
}

/// The cosine and the sine of so many whole turns, from 0 to 1.
template <FloatBatch V>
[[gnu::always_inline]] inline std::array<V, 2> point_on_circle(V turns) {
  using namespace math;
  const V rounder(Format<V>::rounder);
  const V shifted = multiply_add(turns, V(4), rounder);
  const V r = multiply_add(turns, V(4), rounder - shifted) * V(std::numbers::pi / 2);
  const V r2 = r * r;
  const Bits<V> sine = bits_of(multiply_add(r * r2, polynomial(r2, sin_series<V>), r));
  const Bits<V> cosine = bits_of(multiply_add(r2, polynomial(r2, cos_series<V>), V(1)));
  // Each quarter turn takes (x, y) to (-y, x).
  const Bits<V> quarters = bits_of(shifted);
  const Bits<V> exchange = (sine ^ cosine) & -(quarters & 1);
  constexpr int to_sign = Format<V>::width - 2;
  return {flip_sign(from_bits<V>(cosine ^ exchange), from_bits<V>((quarters + 1) << to_sign)),
          flip_sign(from_bits<V>(sine ^ exchange), from_bits<V>(quarters << to_sign))};
}

using RandomPairs = std::array<Batch<double>, random_block / 2 / lanes<double>>;

}  // namespace weft::detail::inline WEFT_ISA

namespace weft::detail::inline WEFT_ABI {

/// In [low, high). Returns the state after the last draw.
template <std::floating_point T>
WEFT_INSTANTIATED std::uint64_t fill_uniform(std::uint64_t state, T* values, Index count,
                                             double low, double high) {
  using V = Batch<double>;
  constexpr double cycles_each = 3;
  // Rounding to T could otherwise reach `high` itself.
  const double highest = std::nextafter(static_cast<T>(high), static_cast<T>(low));
  fill_random_blocks(
      state, values, count, cycles_each, [=](std::uint64_t start, T* block, Index length) {
        const V offset(low), width(high - low), limit(highest);
        RandomFractions<V, 1> fractions(start);
        for (Index i = 0; i < length; i += lanes<double>) {
          const V value = math::at_most(offset + rounded(width * fractions.next()), limit);
          store_lanes(block + i, lanes_as<T>(value.data));
        }
      });
  return state_after(state, count);
}

/// By the Box-Muller transform: two draws give a radius and an angle, and so two values. Returns
/// the state after the last draw.
template <std::floating_point T>
WEFT_INSTANTIATED std::uint64_t fill_normal(std::uint64_t state, T* values, Index count,
                                            double mean, double stddev) {
  using V = Batch<double>;
  constexpr double cycles_each = 8;
  fill_random_blocks(
      state, values, count, cycles_each, [=](std::uint64_t start, T* block, Index length) {
        constexpr Index step = lanes<double>;
        // Short loops, whose steps overlap, beat one whose every step is a long chain.
        RandomPairs radii, turns;
        const Index batches = ceil_div(length, 2 * step);
        RandomFractions<V, 2> even(start), odd(state_after(start, 1));
        for (Index i = 0; i < batches; ++i) {
          radii[i] = V(1) - even.next();
          turns[i] = odd.next();
        }
        for (Index i = 0; i < batches; ++i) radii[i] = V(-2) * math::log(radii[i]);
        for (Index i = 0; i < batches; ++i) {
          const V radius = V(stddev) * math::sqrt(radii[i]);
          const auto [cosine, sine] = point_on_circle(turns[i]);
          const auto x = lanes_as<T>(math::multiply_add(radius, cosine, V(mean)).data);
          const auto y = lanes_as<T>(math::multiply_add(radius, sine, V(mean)).data);
          store_lanes(block + 2 * i * step, interleave_lanes<0>(x, y));
          store_lanes(block + (2 * i + 1) * step, interleave_lanes<1>(x, y));
        }
      });
  return state_after(state, round_up(count, 2));
}

#ifdef WEFT_PRECOMPILED
extern template std::uint64_t fill_uniform(std::uint64_t, float*, Index, double, double);
extern template std::uint64_t fill_uniform(std::uint64_t, double*, Index, double, double);
extern template std::uint64_t fill_normal(std::uint64_t, float*, Index, double, double);
extern template std::uint64_t fill_normal(std::uint64_t, double*, Index, double, double);
#endif

}  // namespace weft::detail::inline WEFT_ABI
