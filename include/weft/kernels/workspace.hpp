#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include <weft/core/index.hpp>

namespace weft::detail {

/// Scratch memory of any size, on loan for a scope. A kernel keeps a Reserve on each thread, so
/// that a repeated call allocates nothing. A nested call finds it empty, and cannot overwrite it.
class Workspace {
 public:
  class Reserve {
   public:
    Reserve() = default;
    Reserve(const Reserve&) = delete;
    Reserve& operator=(const Reserve&) = delete;
    ~Reserve() { ::operator delete(memory_, alignment); }

   private:
    friend Workspace;

    void exchange(Reserve& other) noexcept {
      std::swap(memory_, other.memory_);
      std::swap(capacity_, other.capacity_);
    }

    void* memory_ = nullptr;
    std::size_t capacity_ = 0;
  };

  explicit Workspace(Reserve& lender) : lender_(lender) { held_.exchange(lender_); }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() {
    if (held_.capacity_ <= most_kept) held_.exchange(lender_);
  }

  /// Room for `count` unspecified values, valid until the next call.
  template <class T>
  T* take(Index count) {
    const std::size_t bytes = static_cast<std::size_t>(count) * sizeof(T);
    if (bytes > held_.capacity_) {
      Reserve larger;
      larger.memory_ = ::operator new(bytes, alignment);
      larger.capacity_ = bytes;
      held_.exchange(larger);
    }
    return static_cast<T*>(held_.memory_);
  }

 private:
  static constexpr std::align_val_t alignment{64};
  /// Work that needs more than this takes long enough to allocate it each time.
  static constexpr std::size_t most_kept = std::size_t{16} << 20U;

  Reserve& lender_;
  Reserve held_;
};

}  // namespace weft::detail
