#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include <weft/core/block_reserve.hpp>
#include <weft/core/index.hpp>
#include <weft/core/poison.hpp>

// Aligns by hand, since the aligned `new` takes several times as long as the plain one. The byte
// before an allocation holds its distance from the start of its block, or 0 if it is a large one.
namespace weft::detail {

inline constexpr std::size_t storage_alignment = 64;

/// A load waits for an earlier store whose address is the same modulo this. So a loop is slow if
/// its output lies just ahead of an input in that sense, as malloc's neighbouring blocks do.
inline constexpr std::size_t aliasing_period = 4096;

/// From this size on, an allocation is placed within the period, and its block is reused.
inline constexpr std::size_t large_allocation = 16 * aliasing_period;

/// What `allocate` asks of operator new.
constexpr std::size_t padded_size(std::size_t bytes) {
  return bytes + storage_alignment + (bytes >= large_allocation ? aliasing_period : 0);
}

/// Spreads the large allocations that are alive over the period.
class Stagger {
 public:
  /// Threads that race may choose the same place, which only costs speed.
  static std::size_t take() noexcept {
    std::size_t emptiest = 0;
    for (const std::size_t place : farthest_first) {
      if (users_of(place) < users_of(emptiest)) emptiest = place;
    }
    users[emptiest].fetch_add(1, std::memory_order_relaxed);
    return emptiest * spacing;
  }

  static void give_back(std::uintptr_t address) noexcept {
    users[address % aliasing_period / spacing].fetch_sub(1, std::memory_order_relaxed);
  }

 private:
  static Index users_of(std::size_t place) { return users[place].load(std::memory_order_relaxed); }

  static constexpr std::array<std::size_t, 8> farthest_first{0, 4, 2, 6, 1, 5, 3, 7};
  static constexpr std::size_t spacing = aliasing_period / farthest_first.size();
  static inline constinit std::array<std::atomic<Index>, farthest_first.size()> users{};
};

/// Asks Linux to back the whole huge pages inside a large allocation as such, which spares most of
/// its page faults and address translations. It is only advice.
inline void advise_huge_pages([[maybe_unused]] std::byte* memory,
                              [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t page = std::size_t{2} << 20U;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(memory) % page;
  if (bytes >= skipped + page)
    madvise(memory + skipped, (bytes - skipped) / page * page, MADV_HUGEPAGE);
#endif
}

inline std::byte* new_block(std::size_t size) {
  try {
    return static_cast<std::byte*>(::operator new(size));
  } catch (const std::bad_alloc&) {
    if (!block_reserve.clear()) throw;
  }
  return static_cast<std::byte*>(::operator new(size));
}

/// A large allocation's Block is stored this far before it.
inline constexpr std::size_t block_note = storage_alignment;

[[gnu::noinline]] inline void* allocate_large(std::size_t bytes) {
  const std::size_t size = padded_size(bytes);
  BlockReserve::Block block = block_reserve.take(size);
  if (block.start == nullptr) {
    block = {new_block(size), size};
    block_reserve.adopt(block);
    advise_huge_pages(block.start, size);
  }
  std::byte* const earliest = block.start + block_note;
  std::byte* const memory =
      earliest + (Stagger::take() - reinterpret_cast<std::uintptr_t>(earliest)) % aliasing_period;
  poison(block.start, block.size);
  unpoison(memory - block_note, block_note + bytes);
  std::memcpy(memory - block_note, &block, sizeof(block));
  memory[-1] = std::byte{0};
  poison(memory - block_note, block_note - 1);
  return memory;
}

[[gnu::noinline]] inline void deallocate_large(std::byte* memory) noexcept {
  BlockReserve::Block block;
  unpoison(memory - block_note, block_note);
  std::memcpy(&block, memory - block_note, sizeof(block));
  poison(block.start, block.size);
  Stagger::give_back(reinterpret_cast<std::uintptr_t>(memory));
  block_reserve.give_back(block);
}

inline void* allocate(Index bytes) {
  const auto size = static_cast<std::size_t>(bytes);
  if (size >= large_allocation) return allocate_large(size);
  std::byte* const start = new_block(padded_size(size));
  const std::size_t gap =
      storage_alignment - reinterpret_cast<std::uintptr_t>(start) % storage_alignment;
  start[gap - 1] = static_cast<std::byte>(gap);
  poison(start, gap - 1);
  poison(start + gap + size, storage_alignment - gap);
  return start + gap;
}

inline void deallocate(void* memory) noexcept {
  auto* const aligned = static_cast<std::byte*>(memory);
  if (aligned == nullptr) return;
  const auto gap = static_cast<std::size_t>(aligned[-1]);
  if (gap == 0) return deallocate_large(aligned);
  ::operator delete(aligned - gap);
}

}  // namespace weft::detail
