#pragma once

#include <cstdint>

#include <weft/kernels/lines.hpp>
#include <weft/kernels/sort/keys.hpp>

namespace weft::detail::inline WEFT_ISA {

template <SortKey K>
struct KeyRange {
  /// Of `key(i)` for each i below `count`.
  [[gnu::always_inline]] static KeyRange of(Index count, const auto& key) {
    K least = highest_key<K>, greatest = lowest_key<K>;
    in_blocks(count, [&](Index i) {
      const K next = key(i);
      least = next < least ? next : least;
      greatest = next > greatest ? next : greatest;
    });
    return {least, greatest};
  }

  std::uint64_t distance(K key) const {
    return static_cast<std::uint64_t>(key) - static_cast<std::uint64_t>(least);
  }
  std::uint64_t width() const { return distance(greatest); }

  K least;
  K greatest;
};

}  // namespace weft::detail::inline WEFT_ISA
