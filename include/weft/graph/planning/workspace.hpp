#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <weft/core/isa.hpp>
#include <weft/core/storage.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// Memory for the temporaries of whichever plan runs in it, as large as the largest has needed.
class Workspace {
 public:
  /// Where a plan inside the one that this thread is running finds its memory, if anywhere.
  static inline thread_local constinit Workspace* around = nullptr;

  class Entered {
   public:
    explicit Entered(Workspace* workspace) : outer_(std::exchange(around, workspace)) {}
    Entered(const Entered&) = delete;
    Entered& operator=(const Entered&) = delete;
    ~Entered() { around = outer_; }

   private:
    Workspace* outer_;
  };

  std::byte* memory(Index bytes) {
    if (bytes > bytes_) {
      // Room to spare keeps slowly rising sizes from leaving a hole in the heap at each step.
      const Index wanted = bytes_ == 0 ? bytes : bytes + bytes / 8;
      storage_ = {};
      bytes_ = 0;
      storage_ = Storage(wanted);
      bytes_ = wanted;
    }
    return static_cast<std::byte*>(storage_.memory());
  }

  /// For the steps of a scan.
  Workspace& inner() {
    if (!inner_) inner_ = std::make_unique<Workspace>();
    return *inner_;
  }

 private:
  Storage storage_;
  Index bytes_ = 0;
  std::unique_ptr<Workspace> inner_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
