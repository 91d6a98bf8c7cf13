#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <weft/core/dtype.hpp>

// Every element type is sorted as signed integers of one of two widths, so the sort itself is
// compiled only twice, and never meets a NaN.
namespace weft::detail {

template <class K>
concept SortKey = std::same_as<K, std::int32_t> || std::same_as<K, std::int64_t>;

template <Element T>
using KeyOf = std::conditional_t<(sizeof(T) <= 4), std::int32_t, std::int64_t>;

template <SortKey K>
inline constexpr K lowest_key = std::numeric_limits<K>::min();

template <SortKey K>
inline constexpr K highest_key = std::numeric_limits<K>::max();

/// Keys are in NumPy's order, in which the zeros are equal, and so are all NaN, which come last.
template <Element T>
[[gnu::always_inline]] inline KeyOf<T> key_of(T value) {
  using K = KeyOf<T>;
  if constexpr (std::floating_point<T>) {
    const K size = std::bit_cast<K>(value) & highest_key<K>;
    const K key = std::bit_cast<K>(value) < 0 ? -size : size;
    return size > std::bit_cast<K>(std::numeric_limits<T>::infinity()) ? highest_key<K> : key;
  } else if constexpr (std::is_unsigned_v<T> && sizeof(T) == sizeof(K)) {
    return static_cast<K>(value) ^ lowest_key<K>;
  } else {
    return static_cast<K>(value);
  }
}

template <Element T>
[[gnu::always_inline]] inline T value_of_key(KeyOf<T> key) {
  using K = KeyOf<T>;
  if constexpr (std::floating_point<T>) {
    return std::bit_cast<T>(key < 0 ? -key | lowest_key<K> : key);
  } else {
    return static_cast<T>(key ^ key_of(T{0}));
  }
}

}  // namespace weft::detail
