#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <weft/core/arithmetic.hpp>
#include <weft/kernels/lane_vector.hpp>

namespace weft::detail::inline WEFT_ISA::math {

/// Of unsigned lanes. Vectors neither shift nor multiply bytes, so those go in pairs.
template <VectorOfLanes V>
[[gnu::always_inline]] inline V shifted_right(V a, int count) {
  if constexpr (sizeof(LaneOf<V>) == 1) {
    const auto kept = static_cast<std::uint8_t>(UINT8_MAX >> count);
    return V(LaneVector<std::uint16_t, width_of<V> / 2>(a) >> count) & kept;
  } else {
    return a >> count;
  }
}

/// The products of the lower halves of unsigned lanes.
template <VectorOfLanes V>
[[gnu::always_inline]] inline V products_of_halves(V a, V b) {
  // GCC would multiply whole lanes of 64 bits, in three steps.
  [[maybe_unused]] constexpr std::size_t long_bytes = sizeof(LaneOf<V>) == 8 ? sizeof(V) : 0;
#ifdef __AVX512F__
  if constexpr (long_bytes == 64) return V(_mm512_maskz_mul_epu32(0xff, __m512i(a), __m512i(b)));
#endif
#ifdef __AVX2__
  if constexpr (long_bytes == 32) return V(_mm256_mul_epu32(__m256i(a), __m256i(b)));
#endif
#ifdef __SSE2__
  if constexpr (long_bytes == 16) return V(_mm_mul_epu32(__m128i(a), __m128i(b)));
#endif
  constexpr auto lower = static_cast<LaneOf<V>>((LaneOf<V>{1} << 4 * sizeof(LaneOf<V>)) - 1);
  return (a & lower) * (b & lower);
}

/// The lower half of each unsigned lane's product with `factor`.
template <VectorOfLanes V>
[[gnu::always_inline]] inline V low_products(V a, LaneOf<V> factor) {
  if constexpr (sizeof factor == 1) {
    using Pairs = LaneVector<std::uint16_t, width_of<V> / 2>;
    return V(((Pairs(a) * factor) & 0xff) | ((Pairs(a) & 0xff00) * factor));
  } else {
    return a * factor;
  }
}

/// The upper half of each unsigned lane's product with `factor`.
template <VectorOfLanes V>
[[gnu::always_inline]] inline V high_products(V a, LaneOf<V> factor) {
  constexpr int bits = 8 * sizeof factor;
  if constexpr (bits == 64) {
    const V b = V{} + factor;
    const V middle = products_of_halves(a >> 32, b) + (products_of_halves(a, b) >> 32);
    const V other = products_of_halves(a, b >> 32) + (middle & UINT32_MAX);
    return products_of_halves(a >> 32, b >> 32) + (middle >> 32) + (other >> 32);
  } else {
    using Pair = std::make_unsigned_t<SignedOfSize<2 * sizeof factor>>;
    using Pairs = LaneVector<Pair, width_of<V> / 2>;
    constexpr auto upper = static_cast<Pair>(~std::uint64_t{0} << bits);
    const Pairs pairs = Pairs(a), b = Pairs{} + Pair{factor};
    return V((products_of_halves(pairs, b) >> bits) |
             (products_of_halves(pairs >> bits, b) & upper));
  }
}

/// `divide_floored` for one divisor. Unless its magnitude is a power of two, that becomes a
/// multiplier, by the method of Granlund and Montgomery.
template <Integer T>
class FixedDivisor {
 public:
  explicit FixedDivisor(T divisor)
      : divisor_(static_cast<Word>(divisor)),
        negates_(mask(divisor < 0)),
        is_nonzero_(mask(divisor != 0)) {
    __extension__ using Wide = unsigned __int128;
    const Word size = std::max<Word>(static_cast<Word>((divisor_ ^ negates_) - negates_), 1);
    shift_ = std::bit_width(size) - 1;
    leaves_low_bits_ = std::has_single_bit(size) && negates_ == 0;
    if (std::has_single_bit(size)) return;
    // A signed magnitude leaves a bit to spare. Otherwise the multiplier's top bit is implied.
    const Wide excess = std::is_signed_v<T> ? Wide{1} << shift_ : (Wide{2} << shift_) - size;
    multiplier_ = static_cast<Word>((excess << 8 * sizeof(T)) / size + 1);
  }

  template <std::size_t W>
  [[gnu::always_inline]] std::array<T, W> quotients(const std::array<T, W>& values) const {
    return each_vector(values, [&](auto a) __attribute__((always_inline)) { return divide(a); });
  }

  template <std::size_t W>
  [[gnu::always_inline]] std::array<T, W> remainders(const std::array<T, W>& values) const {
    const auto low_bits = static_cast<Word>((divisor_ - 1) & is_nonzero_);
    return each_vector(values, [&](auto a) __attribute__((always_inline)) {
      if (leaves_low_bits_) return a & low_bits;
      return a - low_products(divide(a), divisor_);
    });
  }

 private:
  using Word = std::make_unsigned_t<T>;

  static Word mask(bool is_set) { return static_cast<Word>(is_set ? -1 : 0); }

  template <std::size_t W, class F>
  [[gnu::always_inline]] static std::array<T, W> each_vector(std::array<T, W> values, const F& f) {
    constexpr std::size_t step = std::min<std::size_t>(W, register_lanes<T>);
#pragma GCC unroll 2
    for (std::size_t i = 0; i != W; i += step)
      store_lanes(&values[i], f(load_lanes<LaneVector<Word, step>>(&values[i])));
    return values;
  }

  template <VectorOfLanes V>
  [[gnu::always_inline]] V divide(V a) const {
    // A negative divisor gives its sign to `a`. The quotient of a negative number is then the
    // complement of its complement's.
    V sign{};
    if constexpr (std::is_signed_v<T>) {
      a ^= negates_;
      sign = V(LaneVector<T, width_of<V>>(a) < static_cast<T>(negates_));
      a = (a - negates_) ^ sign;
    }
    if (multiplier_ != 0) {
      const V high = high_products(a, multiplier_);
      a = std::is_signed_v<T> ? high : high + shifted_right(a - high, 1);
    }
    return (shifted_right(a, shift_) ^ sign) & is_nonzero_;
  }

  Word divisor_;
  Word negates_;
  Word is_nonzero_;
  Word multiplier_ = 0;
  int shift_;
  bool leaves_low_bits_;
};

}  // namespace weft::detail::inline WEFT_ISA::math
