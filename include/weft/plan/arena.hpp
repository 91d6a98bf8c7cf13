#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

namespace weft::detail {

/// Memory for the parts of one plan, which all end with it. Taking some costs a few instructions.
class Arena {
 public:
  /// It turns to the heap only once `first_block`, which is aligned to a word, is used up.
  explicit Arena(std::span<std::byte> first_block = {})
      : next_(first_block.data()), end_(next_ + first_block.size()) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() {
    if (cleanups_ != nullptr) clean_up();
  }

  /// Room for values that the caller will write.
  template <class T>
  [[gnu::always_inline]] T* room_for(std::size_t count = 1, std::size_t alignment = alignof(T)) {
    const std::size_t slack = alignment > word ? alignment - word : 0;
    const std::size_t bytes = (count * sizeof(T) + slack + word - 1) / word * word;
    if (bytes > static_cast<std::size_t>(end_ - next_)) [[unlikely]]
      grow(bytes);
    std::byte* const start = std::exchange(next_, next_ + bytes);
    return reinterpret_cast<T*>(start + (-reinterpret_cast<std::uintptr_t>(start) & slack));
  }

  /// Constructs an object that lives as long as the arena.
  template <class T, class... Args>
  T& keep(Args&&... args) {
    if constexpr (std::is_trivially_destructible_v<T>) {
      return *new (room_for<T>()) T(std::forward<Args>(args)...);
    } else {
      auto* const cleanup = room_for<Cleanup>();
      T* const object = new (room_for<T>()) T(std::forward<Args>(args)...);
      *cleanup = {object, [](void* erased) { static_cast<T*>(erased)->~T(); }, cleanups_};
      cleanups_ = cleanup;
      return *object;
    }
  }

 private:
  static constexpr std::size_t word = alignof(void*);
  static constexpr std::size_t smallest_block = 4096;

  struct Cleanup {
    void* object;
    void (*destroy)(void*);
    Cleanup* next;
  };

  /// A block's own cleanup comes after those of all that it holds.
  [[gnu::cold, gnu::noinline]] void grow(std::size_t bytes) {
    const std::size_t room = std::max({bytes, grown_ / 2, smallest_block});
    void* const block = ::operator new(sizeof(Cleanup) + room);
    cleanups_ = new (block) Cleanup{block, [](void* own) { ::operator delete(own); }, cleanups_};
    next_ = static_cast<std::byte*>(block) + sizeof(Cleanup);
    end_ = next_ + room;
    grown_ += room;
  }

  [[gnu::noinline]] void clean_up() noexcept {
    while (cleanups_ != nullptr) {
      const Cleanup cleanup = *cleanups_;
      cleanups_ = cleanup.next;
      cleanup.destroy(cleanup.object);
    }
  }

  std::byte* next_;
  std::byte* end_;
  std::size_t grown_ = 0;
  Cleanup* cleanups_ = nullptr;
};

/// A list that grows in an Arena, and costs nothing while it is empty.
template <class T>
  requires std::is_trivially_copyable_v<T>
class ArenaList {
 public:
  ArenaList() = default;
  explicit ArenaList(std::span<T> first_room)
      : items_(first_room.data()), capacity_(static_cast<std::uint32_t>(first_room.size())) {}

  [[gnu::always_inline]] T& push_back(Arena& arena, const T& item) {
    if (size_ == capacity_) [[unlikely]]
      grow(arena);
    return *new (static_cast<void*>(items_ + size_++)) T(item);
  }
  void erase(std::size_t position) {
    for (--size_; position < size_; ++position) items_[position] = items_[position + 1];
  }
  void remove(const T& item) {
    size_ = static_cast<std::uint32_t>(std::remove(begin(), end(), item) - begin());
  }
  void clear() { size_ = 0; }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() const { return items_; }
  T* end() const { return items_ + size_; }
  T& operator[](std::size_t i) const { return items_[i]; }
  T& back() const { return items_[size_ - 1]; }

 private:
  [[gnu::noinline]] void grow(Arena& arena) {
    capacity_ = 2 * capacity_ + 4;
    T* const old = std::exchange(items_, arena.room_for<T>(capacity_));
    std::copy_n(old, size_, items_);
  }

  T* items_ = nullptr;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = 0;
};

}  // namespace weft::detail
