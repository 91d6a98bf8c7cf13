#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <weft/core/arithmetic.hpp>

namespace weft::detail {

template <class T>
concept LongInteger = Integer<T> && sizeof(T) == sizeof(std::uint64_t);

/// `divide_floored` for one divisor, whose magnitude becomes a multiplier and two shifts by the
/// method of Granlund and Montgomery. It has no branch, so that loops over it take vectors.
template <LongInteger T>
class FixedDivisor {
 public:
  explicit FixedDivisor(T divisor)
      : divisor_(divisor), negates_(mask(divisor < 0)), is_nonzero_(mask(divisor != 0)) {
    __extension__ using Wide = unsigned __int128;
    const Word size = std::max<Word>((static_cast<Word>(divisor) ^ negates_) - negates_, 1);
    const auto bits = static_cast<Word>(std::bit_width(size - 1));
    multiplier_ = static_cast<Word>((((Wide{1} << bits) - size) << 64) / size) + 1;
    first_shift_ = std::min<Word>(bits, 1);
    last_shift_ = bits - first_shift_;
  }

  [[gnu::always_inline]] FlooredDivision<T> divide(T a) const {
    // A negative divisor gives its sign to `a`. The quotient of a negative number is then the
    // complement of its complement's.
    const Word flipped = static_cast<Word>(a) ^ negates_;
    const Word sign = mask(static_cast<T>(flipped) < static_cast<T>(negates_));
    const Word n = (flipped - negates_) ^ sign;
    const Word high = high_product(n, multiplier_);
    const Word quotient = ((high + ((n - high) >> first_shift_)) >> last_shift_) ^ sign;
    const Word remainder = static_cast<Word>(a) - quotient * static_cast<Word>(divisor_);
    return {static_cast<T>(quotient & is_nonzero_), static_cast<T>(remainder & is_nonzero_)};
  }

 private:
  using Word = std::uint64_t;

  [[gnu::always_inline]] static Word mask(bool is_set) { return -static_cast<Word>(is_set); }

  /// The upper word of the product, from products of halves, which vectors have.
  [[gnu::always_inline]] static Word high_product(Word a, Word b) {
    constexpr Word half = 32, lower = (Word{1} << half) - 1;
    const Word middle = (a >> half) * (b & lower) + ((a & lower) * (b & lower) >> half);
    const Word other = (a & lower) * (b >> half) + (middle & lower);
    return (a >> half) * (b >> half) + (middle >> half) + (other >> half);
  }

  T divisor_;
  Word negates_;
  Word is_nonzero_;
  Word multiplier_;
  Word first_shift_;
  Word last_shift_;
};

}  // namespace weft::detail
