#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/sort/keys.hpp>

namespace weft::detail::inline WEFT_ISA {

/// For each mask of `Width` lanes, the order of a register's eight words that moves those lanes to
/// the end: four bits for each word.
template <unsigned Width>
inline constexpr auto marked_lanes_last = [] {
  std::array<std::uint32_t, 1U << Width> orders{};
  for (unsigned mask = 0; mask < orders.size(); ++mask) {
    unsigned shift = 0;
    for (const unsigned marked : {0U, 1U}) {
      for (unsigned word = 0; word < 8; ++word) {
        if ((mask >> (word * Width / 8) & 1U) != marked) continue;
        orders[mask] |= word << shift;
        shift += 4;
      }
    }
  }
  return orders;
}();

/// Fills a gap from both ends, with the keys above a bound at the back. Keys are written to both
/// ends, and only the ends move by what they are, so nothing branches on a key.
template <SortKey K>
struct KeyDealer {
#ifdef __AVX2__
  static constexpr Index width = register_lanes<K>;
  using Hand = LaneVector<K>;
#else
  static constexpr Index width = 1;
  using Hand = K;
#endif

  [[gnu::always_inline]] void deal(K key) {
    *front = back[-1] = key;
    const auto above = static_cast<Index>(key > bound);
    front += 1 - above;
    back -= above;
  }

#ifdef __AVX2__
  [[gnu::always_inline]] void deal(Hand keys) {
    const unsigned marks = lanes_above(keys);
    const Index above = std::popcount(marks);
    const Hand sorted = move_to_end(keys, marks);
    store_lanes(front, sorted);
    store_lanes(back - width, sorted);
    front += width - above;
    back -= above;
  }
#endif

#if defined(__AVX512F__)
  [[gnu::always_inline]] unsigned lanes_above(Hand keys) const {
    const auto words = reinterpret_cast<__m512i>(keys);
    if constexpr (sizeof(K) == 4)
      return _mm512_cmpgt_epi32_mask(words, _mm512_set1_epi32(bound));
    else
      return _mm512_cmpgt_epi64_mask(words, _mm512_set1_epi64(bound));
  }

  /// Compressing into memory is very slow on some processors. So the marked lanes are compressed
  /// and reversed, and the others compressed over them. The forms that zero the rest would wait for
  /// their register's last value on Zen 4 and 5, and so for the hand before.
  [[gnu::always_inline]] static Hand move_to_end(Hand keys, unsigned marks) {
    const auto words = reinterpret_cast<__m512i>(keys);
    const auto reversed = [](__m512i marked) __attribute__((always_inline)) {
      const auto hand = reinterpret_cast<Hand>(marked);
      return reinterpret_cast<__m512i>(pick_lanes<opposite>(hand, hand));
    };
    if constexpr (sizeof(K) == 4) {
      const __m512i end =
          reversed(_mm512_mask_compress_epi32(words, static_cast<__mmask16>(marks), words));
      return reinterpret_cast<Hand>(
          _mm512_mask_compress_epi32(end, static_cast<__mmask16>(~marks), words));
    } else {
      const __m512i end =
          reversed(_mm512_mask_compress_epi64(words, static_cast<__mmask8>(marks), words));
      return reinterpret_cast<Hand>(
          _mm512_mask_compress_epi64(end, static_cast<__mmask8>(~marks), words));
    }
  }
  static constexpr Index opposite(Index lane) { return width - 1 - lane; }
#elif defined(__AVX2__)
  [[gnu::always_inline]] unsigned lanes_above(Hand keys) const {
    if constexpr (sizeof(K) == 4)
      return _mm256_movemask_ps(reinterpret_cast<__m256>(keys > bound));
    else
      return _mm256_movemask_pd(reinterpret_cast<__m256d>(keys > bound));
  }

  [[gnu::always_inline]] static Hand move_to_end(Hand keys, unsigned marks) {
    constexpr LaneVector<std::uint32_t> shifts{0, 4, 8, 12, 16, 20, 24, 28};
    const auto order = reinterpret_cast<__m256i>(marked_lanes_last<width>[marks] >> shifts);
    return reinterpret_cast<Hand>(
        _mm256_permutevar8x32_epi32(reinterpret_cast<__m256i>(keys), order));
  }
#endif

  K* front;
  K* back;
  K bound;
};

/// The hands that are read for each choice of a side, which is hard to predict.
inline constexpr Index hands_at_once = 8;

/// Puts the keys up to `bound` before the others, and returns their number. `count` must be at
/// least twice `hands_at_once` hands.
template <SortKey K>
[[gnu::noinline]] Index partition_keys(K* keys, Index count, K bound) {
  using Hand = typename KeyDealer<K>::Hand;
  constexpr Index width = KeyDealer<K>::width;
  constexpr Index run = hands_at_once * width;
  // Setting both ends aside makes room. Reading from the side with less keeps a run free on each.
  std::array<K, 3 * run> aside;
  std::memcpy(aside.data(), keys, run * sizeof(K));
  std::memcpy(aside.data() + run, keys + count - run, run * sizeof(K));
  KeyDealer<K> dealer{keys, keys + count, bound};
  const K* first = keys + run;
  const K* last = keys + count - run;
  while (last - first >= run) {
    const bool from_front = first - dealer.front <= dealer.back - last;
    const K* const from = from_front ? first : last - run;
    first += from_front ? run : 0;
    last -= from_front ? 0 : run;
    std::array<Hand, hands_at_once> hands;
#pragma GCC unroll 8
    for (Index i = 0; i < hands_at_once; ++i)
      std::memcpy(&hands[i], from + i * width, sizeof(Hand));
#pragma GCC unroll 8
    for (Index i = 0; i < hands_at_once; ++i) dealer.deal(hands[i]);
  }
  // Now there is one gap. Once it is whole hands, its two ends coincide or lie apart.
  std::memcpy(aside.data() + 2 * run, first, run * sizeof(K));
  Index left = 2 * run + (last - first);
  while (left % width != 0) dealer.deal(aside[--left]);
  for (Index i = 0; i < left; i += width) {
    Hand hand;
    std::memcpy(&hand, aside.data() + i, sizeof hand);
    dealer.deal(hand);
  }
  return dealer.front - keys;
}

}  // namespace weft::detail::inline WEFT_ISA
