#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <weft/core/arithmetic.hpp>
#include <weft/kernels/math/integer_lanes.hpp>

namespace weft::detail::inline WEFT_ISA::math {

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
  [[gnu::always_inline]] LaneArray<T, W> quotients(const LaneArray<T, W>& values) const {
    return each_vector([&](auto a) __attribute__((always_inline)) { return divide(a); }, values);
  }

  template <std::size_t W>
  [[gnu::always_inline]] LaneArray<T, W> remainders(const LaneArray<T, W>& values) const {
    const auto low_bits = static_cast<Word>((divisor_ - 1) & is_nonzero_);
    const auto remainder = [&]<class V>(V a) __attribute__((always_inline)) {
      if (leaves_low_bits_) return a & low_bits;
      return a - low_products(divide(a), V{} + divisor_);
    };
    return each_vector(remainder, values);
  }

 private:
  using Word = std::make_unsigned_t<T>;

  static Word mask(bool is_set) { return static_cast<Word>(is_set ? -1 : 0); }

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
