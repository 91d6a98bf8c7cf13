#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>
#include <utility>

#include <weft/core/allocation.hpp>
#include <weft/core/error.hpp>
#include <weft/core/fork_lock.hpp>

namespace weft::detail {

/// A type of its own, so that the compiler knows that no store to an element changes one.
enum class Generation : std::uint64_t { endless = ~std::uint64_t{0} };

/// The bookkeeping of one allocation. Records are reused but never freed, so a borrower can
/// always read `generation` to learn whether the allocation it knew is still there.
struct StorageRecord {
  /// Only the last owner writes it, so a borrow that lasts may read it plainly. That lets the
  /// compiler drop the check of a borrow just taken.
  Generation generation{};
  std::atomic<std::uint64_t> moves{0};  // From one Tensor to another.
  std::atomic<Index> owners{0};
  void* memory = nullptr;
  void (*release_foreign)(void*) = nullptr;  // Set if `memory` is another owner's handle.
  StorageRecord* next_free = nullptr;
};

class RecordPool {
 public:
  StorageRecord* take() {
    if (spare.record != nullptr) return std::exchange(spare.record, nullptr);
    const std::lock_guard lock(mutex_);
    if (free_ != nullptr) return std::exchange(free_, free_->next_free);
    if (used_ == Chunk::capacity) {
      grown_ = new Chunk{{}, grown_};
      used_ = 0;
    }
    return &(grown_ != nullptr ? *grown_ : first_).records[used_++];
  }

  void give_back(StorageRecord* record) noexcept {
    if (spare.record == nullptr && !spare.is_closed) {
      static thread_local const Closer closer{this};
      spare.record = record;
      return;
    }
    const std::lock_guard lock(mutex_);
    record->next_free = std::exchange(free_, record);
  }

  std::mutex& mutex() { return mutex_; }

 private:
  /// Each thread keeps one record, so that a short-lived tensor takes no lock.
  struct Spare {
    StorageRecord* record;
    bool is_closed;
  };
  static inline thread_local constinit Spare spare{};

  /// Returns the spare when its thread ends.
  struct Closer {
    ~Closer() {
      spare.is_closed = true;
      if (spare.record != nullptr) pool->give_back(std::exchange(spare.record, nullptr));
    }
    RecordPool* pool;
  };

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
inline std::mutex& record_mutex() { return record_pool.mutex(); }
inline const bool records_survive_forks = lock_during_forks<record_mutex>();

/// Stands for the user's memory and for that of a tensor that was moved from, so that no check
/// needs a second branch.
inline constinit StorageRecord untracked{Generation::endless};

/// A borrower's proof that it has seen an allocation. It owns nothing and costs nothing to copy.
struct Lease {
  const StorageRecord* record = &untracked;
  Generation generation = Generation::endless;

  bool is_tracked() const { return generation != Generation::endless; }

  /// For when an end is no mistake, so that another thread may have the record by now.
  bool has_ended() const {
    Generation now{};
    __atomic_load(&record->generation, &now, __ATOMIC_RELAXED);
    return now != generation;
  }

  /// Throws if the allocation is gone.
  [[gnu::always_inline]] void check() const {
    if (record->generation != generation) [[unlikely]]
      refuse();
  }

  [[noreturn, gnu::cold, gnu::noinline]] static void refuse() {
    fail(
        "an expression or view outlived the storage it borrows: its tensor was destroyed, resized "
        "or moved into, or given to an Array. Make the view again, or eval the expression while "
        "the tensor lives");
  }
};

/// Shared ownership of one aligned allocation.
class Storage {
 public:
  Storage() = default;

  /// Without bytes it has no memory, but borrows of it still end.
  [[gnu::noinline]] explicit Storage(Index bytes) : record_(record_pool.take()) {
    try {
      if (bytes != 0) record_->memory = allocate(bytes);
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

  /// Joins the owners of a borrowed allocation, which must still be there.
  explicit Storage(const Lease& lease) noexcept
      : record_(lease.is_tracked() ? const_cast<StorageRecord*>(lease.record) : nullptr) {
    if (record_ != nullptr) record_->owners.fetch_add(1, std::memory_order_relaxed);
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
    return memory() != nullptr && record_->release_foreign == nullptr &&
           record_->owners.load(std::memory_order_acquire) == 1;
  }

  /// Tells a compiled function that captured a Tensor that this memory now belongs to another.
  void count_move() const noexcept {
    if (record_ == nullptr) return;
    record_->moves.store(record_->moves.load(std::memory_order_relaxed) + 1,
                         std::memory_order_relaxed);
  }

  Lease lease() const { return record_ != nullptr ? Lease{record_, record_->generation} : Lease{}; }

  /// For memory that nobody may write from now on.
  void end_borrows() const noexcept {
    if (record_ != nullptr) advance(*record_);
  }

 private:
  static void advance(StorageRecord& record) noexcept {
    Generation next{static_cast<std::uint64_t>(record.generation) + 1};
    __atomic_store(&record.generation, &next, __ATOMIC_RELAXED);
  }

  [[gnu::noinline]] static void release(StorageRecord* record) noexcept {
    // The only owner need not count down, which would take longer than all the rest.
    if (record->owners.load(std::memory_order_acquire) != 1 &&
        record->owners.fetch_sub(1, std::memory_order_acq_rel) != 1) {
      return;
    }
    advance(*record);
    const auto release_foreign = std::exchange(record->release_foreign, nullptr);
    (release_foreign != nullptr ? release_foreign
                                : deallocate)(std::exchange(record->memory, nullptr));
    record_pool.give_back(record);
  }

  StorageRecord* record_ = nullptr;
};

}  // namespace weft::detail
