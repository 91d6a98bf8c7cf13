#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>

namespace weft::detail::inline WEFT_ISA::products {

/// Scratch memory that only grows. A kernel keeps one per thread, so that a repeated call
/// allocates nothing.
class Workspace {
 public:
  Workspace() = default;
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() { ::operator delete(memory_, alignment); }

  class Loan;

  /// Room for `count` unspecified values, valid until the next call.
  template <class T>
  T* take(Index count) {
    const std::size_t bytes = static_cast<std::size_t>(count) * sizeof(T);
    if (bytes > capacity_) {
      void* const larger = ::operator new(bytes, alignment);
      ::operator delete(memory_, alignment);
      memory_ = larger;
      capacity_ = bytes;
    }
    return static_cast<T*>(memory_);
  }

 private:
  static constexpr std::align_val_t alignment{64};

  void* memory_ = nullptr;
  std::size_t capacity_ = 0;
};

/// Takes a workspace's memory away for a while, so that a nested call cannot overwrite it.
class Workspace::Loan {
 public:
  explicit Loan(Workspace& lender) : lender_(lender) { exchange(); }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { exchange(); }

  Workspace workspace;

 private:
  void exchange() {
    std::swap(workspace.memory_, lender_.memory_);
    std::swap(workspace.capacity_, lender_.capacity_);
  }

  Workspace& lender_;
};

}  // namespace weft::detail::inline WEFT_ISA::products
