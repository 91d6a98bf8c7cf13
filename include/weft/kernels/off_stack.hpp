#pragma once

#include <sys/mman.h>

#include <concepts>
#include <cstddef>
#include <new>
#include <type_traits>

#include <weft/core/storage.hpp>

// Kernels work in blocks of up to a few hundred KiB, which the caller's thread may not have on its
// stack. So each thread gets a second stack for them, whose pages cost nothing until they are used.
namespace weft::detail {

class SecondStack {
 public:
  /// `bytes` is a multiple of the alignment. Blocks are given back in the reverse order.
  [[gnu::always_inline]] static std::byte* take(std::size_t bytes) {
    if (state.room < bytes) [[unlikely]]
      return take_elsewhere(bytes);
    state.room -= bytes;
    unpoison(state.base + state.room, bytes - guard);
    return state.base + state.room;
  }

  [[gnu::always_inline]] static void give_back(std::byte* block, std::size_t bytes) noexcept {
    if (block != state.base + state.room) [[unlikely]]
      return deallocate(block);
    poison(block, bytes);
    state.room += bytes;
  }

  /// Bytes at the end of each block that are never used, so that AddressSanitizer sees overruns.
  static constexpr std::size_t guard = storage_alignment;

 private:
  /// Enough for a convolution with a statement in its epilogue, and too little for a huge page.
  /// What does not fit comes from the heap.
  static constexpr std::size_t capacity = std::size_t{1984} * 1024;

  struct State {
    std::byte* base;
    std::size_t room;
    bool was_opened;
  };
  static inline thread_local constinit State state{};

  struct Closer {
    ~Closer() {
      unpoison(state.base, capacity);
      munmap(state.base, capacity);
      state = {nullptr, 0, true};
    }
  };

  [[gnu::cold, gnu::noinline]] static std::byte* take_elsewhere(std::size_t bytes) {
    if (state.was_opened || bytes > capacity)
      return static_cast<std::byte*>(allocate(static_cast<Index>(bytes)));
    void* const pages =
        mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    static thread_local const Closer closer;
    state = {static_cast<std::byte*>(pages), capacity - bytes, true};
    return state.base + state.room;
  }
};

/// A local variable on the second stack, at a 64-byte boundary. Like any other, it is
/// default-initialised.
template <class T>
class OffStack {
 public:
  [[gnu::always_inline]] OffStack() : object_(new(block_.memory) T) {}
  OffStack(const OffStack&) = delete;
  OffStack& operator=(const OffStack&) = delete;
  [[gnu::always_inline]] ~OffStack() { object_->~T(); }

  [[gnu::always_inline]] T& operator*() const { return *object_; }
  [[gnu::always_inline]] T* operator->() const { return object_; }

 private:
  static constexpr std::size_t bytes = round_up(size_of<T>, storage_alignment) + SecondStack::guard;

  struct Block {
    [[gnu::always_inline]] ~Block() { SecondStack::give_back(memory, bytes); }
    std::byte* memory;
  };

  Block block_{SecondStack::take(bytes)};
  T* object_;
};

/// As OffStack, for a number of unspecified values that is known only at run time.
template <class T>
  requires std::is_trivially_destructible_v<T>
class OffStackArray {
 public:
  [[gnu::always_inline]] explicit OffStackArray(std::integral auto count)
      : bytes_(((static_cast<std::size_t>(count) * sizeof(T) - 1) | (storage_alignment - 1)) + 1 +
               SecondStack::guard),
        memory_(SecondStack::take(bytes_)) {}
  OffStackArray(const OffStackArray&) = delete;
  OffStackArray& operator=(const OffStackArray&) = delete;
  [[gnu::always_inline]] ~OffStackArray() { SecondStack::give_back(memory_, bytes_); }

  [[gnu::always_inline]] T* data() const { return reinterpret_cast<T*>(memory_); }
  [[gnu::always_inline]] T& operator[](std::integral auto i) const { return data()[i]; }

 private:
  std::size_t bytes_;
  std::byte* memory_;
};

}  // namespace weft::detail
