#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>
#include <utility>

#include <weft/core/error.hpp>

namespace weft::detail {

inline constexpr std::size_t storage_alignment = 64;

inline void* allocate(Index bytes) {
  return ::operator new(static_cast<std::size_t>(bytes), std::align_val_t{storage_alignment});
}

inline void deallocate(void* memory) noexcept {
  ::operator delete(memory, std::align_val_t{storage_alignment});
}

/// The bookkeeping of one allocation. Records are reused but never freed, so a borrower can
/// always read `generation` to learn whether the allocation it knew is still there.
struct StorageRecord {
  std::atomic<std::uint64_t> generation{0};
  std::atomic<Index> owners{0};
  void* memory = nullptr;
  void (*release_foreign)(void*) = nullptr;  // Set if `memory` is another owner's handle.
  StorageRecord* next_free = nullptr;
};

class RecordPool {
 public:
  StorageRecord* take() {
    const std::lock_guard lock(mutex_);
    if (free_ != nullptr) return std::exchange(free_, free_->next_free);
    if (used_ == Chunk::capacity) {
      grown_ = new Chunk{{}, grown_};
      used_ = 0;
    }
    return &(grown_ != nullptr ? *grown_ : first_).records[used_++];
  }

  void give_back(StorageRecord* record) noexcept {
    const std::lock_guard lock(mutex_);
    record->next_free = std::exchange(free_, record);
  }

 private:
  struct Chunk {
    static constexpr std::size_t capacity = 512;
    std::array<StorageRecord, capacity> records;
    Chunk* previous = nullptr;  // Keeps every chunk reachable, for leak checkers.
  };

  std::mutex mutex_;
  Chunk first_;
  Chunk* grown_ = nullptr;
  std::size_t used_ = 0;
  StorageRecord* free_ = nullptr;
};

inline constinit RecordPool record_pool;

/// A borrower's proof that it has seen an allocation. It owns nothing and costs nothing to copy.
struct Lease {
  const StorageRecord* record = nullptr;  // Null for the user's memory and for empty tensors.
  std::uint64_t generation = 0;

  /// Without NDEBUG, throws if the allocation is gone.
  void check() const {
    if constexpr (debug_checks) {
      if (record != nullptr && record->generation.load(std::memory_order_relaxed) != generation) {
        fail(
            "an expression or view outlived the storage it borrows: "
            "its tensor was destroyed, resized or moved into");
      }
    }
  }
};

/// Shared ownership of one aligned allocation.
class Storage {
 public:
  Storage() = default;

  [[gnu::noinline]] explicit Storage(Index bytes) {
    if (bytes == 0) return;
    record_ = record_pool.take();
    try {
      record_->memory = allocate(bytes);
    } catch (...) {
      record_pool.give_back(record_);
      throw;
    }
    record_->owners.store(1, std::memory_order_relaxed);
  }

  /// Shares memory that is not the library's, such as a mapped file. The last owner calls
  /// `release_handle(handle)`; if this throws, nobody does.
  Storage(void* handle, void (*release_handle)(void*)) : record_(record_pool.take()) {
    record_->memory = handle;
    record_->release_foreign = release_handle;
    record_->owners.store(1, std::memory_order_relaxed);
  }

  Storage(const Storage& other) noexcept : record_(other.record_) {
    if (record_ != nullptr) record_->owners.fetch_add(1, std::memory_order_relaxed);
  }
  Storage(Storage&& other) noexcept : record_(std::exchange(other.record_, nullptr)) {}
  Storage& operator=(Storage other) noexcept {
    std::swap(record_, other.record_);
    return *this;
  }
  ~Storage() {
    if (record_ != nullptr) release(record_);
  }

  void* memory() const { return record_ != nullptr ? record_->memory : nullptr; }

  bool is_only_owner() const {
    return record_ != nullptr && record_->release_foreign == nullptr &&
           record_->owners.load(std::memory_order_acquire) == 1;
  }

  Lease lease() const {
    if (record_ == nullptr) return {};
    return {record_, record_->generation.load(std::memory_order_relaxed)};
  }

 private:
  [[gnu::noinline]] static void release(StorageRecord* record) noexcept {
    if (record->owners.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    record->generation.fetch_add(1, std::memory_order_relaxed);
    const auto release_foreign = std::exchange(record->release_foreign, nullptr);
    (release_foreign != nullptr ? release_foreign : deallocate)(
        std::exchange(record->memory, nullptr));
    record_pool.give_back(record);
  }

  StorageRecord* record_ = nullptr;
};

}  // namespace weft::detail
