#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <mutex>
#include <new>

#include <weft/core/fork_lock.hpp>

namespace weft::detail {

/// Keeps large blocks from operator new once they are freed. malloc would return them to the
/// system, and each step of a loop would pay for their page faults again.
class BlockReserve {
 public:
  struct Block {
    std::byte* start = nullptr;
    std::size_t size = 0;
  };

  static constexpr std::size_t most_blocks = 64;
  static constexpr std::size_t default_capacity = std::size_t{128} << 20U;
  /// How far the blocks in use and those kept may together exceed the most that was ever in use.
  /// It lets a loop alternate between sizes, while ever new sizes cannot pile up.
  static constexpr std::size_t headroom = std::size_t{16} << 20U;
  /// A block serves a request that leaves at most one part in this many unused.
  static constexpr std::size_t unused_share = 8;

  /// The last block freed that fits, as it is likeliest to be cached. If there is none, this makes
  /// room for a new one, which the caller reports to `adopt`.
  Block take(std::size_t size) noexcept {
    const std::lock_guard lock(mutex_);
    for (std::size_t position = count_; position-- > 0;) {
      const std::size_t found = blocks_[position].size;
      if (found < size || found - size > found / unused_share) continue;
      in_use_ += found;
      peak_ = std::max(peak_, in_use_);
      return remove(position);
    }
    shrink_to(headroom + peak_ - std::min(peak_, in_use_ + size));
    return {};
  }

  void adopt(Block block) noexcept {
    const std::lock_guard lock(mutex_);
    in_use_ += block.size;
    peak_ = std::max(peak_, in_use_);
  }

  void give_back(Block block) noexcept {
    const std::lock_guard lock(mutex_);
    in_use_ -= block.size;
    if (block.size > capacity_) return ::operator delete(block.start);
    shrink_to(capacity_ - block.size);
    if (count_ == most_blocks) ::operator delete(remove(0).start);
    blocks_[count_++] = block;
    kept_ += block.size;
  }

  /// Frees every block, and says whether there was one.
  bool clear() noexcept {
    const std::lock_guard lock(mutex_);
    const bool kept_any = count_ > 0;
    shrink_to(0);
    return kept_any;
  }

  void set_capacity(std::size_t bytes) noexcept {
    const std::lock_guard lock(mutex_);
    capacity_ = bytes;
    shrink_to(bytes);
  }

  std::mutex& mutex() { return mutex_; }

 private:
  Block remove(std::size_t position) noexcept {
    const Block block = blocks_[position];
    for (--count_; position < count_; ++position) blocks_[position] = blocks_[position + 1];
    kept_ -= block.size;
    return block;
  }

  [[gnu::noinline]] void shrink_to(std::size_t bytes) noexcept {
    while (kept_ > bytes) ::operator delete(remove(0).start);
  }

  std::mutex mutex_;
  std::array<Block, most_blocks> blocks_{};  // The oldest comes first.
  std::size_t count_ = 0;
  std::size_t kept_ = 0;
  std::size_t in_use_ = 0;
  std::size_t peak_ = 0;
  std::size_t capacity_ = default_capacity;
};

/// It has no destructor, so tensors may be freed at any point of the program's exit.
inline constinit BlockReserve block_reserve;
inline std::mutex& reserve_mutex() { return block_reserve.mutex(); }
inline const bool reserve_survives_forks = lock_during_forks<reserve_mutex>();

/// Leaves nothing behind when the program ends, or when a library that holds weft is unloaded.
struct ReserveCloser {
  ~ReserveCloser() { block_reserve.set_capacity(0); }
};
inline const ReserveCloser reserve_closer;

}  // namespace weft::detail
