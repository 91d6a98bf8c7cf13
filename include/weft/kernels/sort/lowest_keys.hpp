#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include <weft/core/function_ref.hpp>
#include <weft/kernels/sort/stable_order.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Finds the positions of the `count` lowest keys of a line. It holds a few more candidates than
/// that; when they are too many they are sorted, and the worst that stays bars all later keys.
template <SortKey K>
class LowestKeys {
 public:
  /// Fills an array with so many keys, from a position on.
  using Reader = FunctionRef<void(K*, Index, Index)>;

  LowestKeys(Index count, Index length)
      : count_(count), length_(length), room_(std::min(length, 2 * count + spare)) {}

  Index scratch_words() const { return (room_ == length_ ? 2 : 4) * (room_ + group); }
  double cycles_per_key() const {
    return 1 + 2 * sort_cycles_per_key * static_cast<double>(room_) / static_cast<double>(length_);
  }

  [[gnu::noinline]] void find(Reader read, std::int64_t* scratch, std::int64_t* result,
                              Index stride) const {
    const Index size = room_ + group;
    std::int64_t* const order = scratch;
    K* const keys = reinterpret_cast<K*>(scratch + size);
    read(keys, 0, room_);
    if (count_ == length_ && stride == 1) return stable_order(result, length_, keys);
    stable_order(order, room_, keys);
    if (room_ == length_) {
      for (Index i = 0; i < count_; ++i) result[i * stride] = order[i];
      return;
    }

    std::int64_t* const positions = scratch + 2 * size;
    std::int64_t* const moved = scratch + 3 * size;
    for (Index i = 0; i < room_; ++i) positions[i] = i;
    for (Index next = room_; next < length_;) {
      for (Index i = 0; i < count_; ++i) {
        moved[i] = keys[order[i]];
        order[i] = positions[order[i]];
      }
      for (Index i = 0; i < count_; ++i) {
        keys[i] = static_cast<K>(moved[i]);
        positions[i] = order[i];
      }
      stable_order(order, admit(read, next, keys, positions), keys);
    }
    for (Index i = 0; i < count_; ++i) result[i * stride] = positions[order[i]];
  }

 private:
  /// Keys are read a block at a time, and passed over a group at a time.
  static constexpr Index block = 256;
  static constexpr Index group = 16;
  static constexpr Index spare = 16;

  /// Adds candidates after the `count` best until there is no room, and returns how many there are.
  Index admit(Reader read, Index& next, K* keys, std::int64_t* positions) const {
    const K bar = keys[count_ - 1];
    Index held = count_;
    std::array<K, block> fresh;
    while (held < room_ && next < length_) {
      const Index length = std::min(block, length_ - next);
      read(fresh.data(), next, length);
      std::fill(fresh.begin() + length, fresh.begin() + round_up(length, group), highest_key<K>);
      for (Index i = 0; i < length && held < room_; i += group, next += group) {
        K passes = 0;
        for (Index j = 0; j < group; ++j) passes |= -static_cast<K>(fresh[i + j] < bar);
        if (passes == 0) continue;
        for (Index j = 0; j < group; ++j) {
          keys[held] = fresh[i + j];
          positions[held] = next + j;
          held += static_cast<Index>(fresh[i + j] < bar);
        }
      }
    }
    return held;
  }

  Index count_;
  Index length_;
  Index room_;
};

}  // namespace weft::detail::inline WEFT_ISA
