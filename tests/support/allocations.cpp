#include "support/allocations.hpp"

#include <malloc.h>
#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <new>

#include <weft/core/block_reserve.hpp>

namespace {

std::mutex guard;
support::Allocations counted;
std::ptrdiff_t alive = 0;
std::size_t most_allocations = SIZE_MAX;

/// Registered before weft's own handlers, so that a fork takes this lock after weft's.
[[gnu::constructor(101)]] void lock_during_forks() {
  pthread_atfork([] { guard.lock(); }, [] { guard.unlock(); }, [] { guard.unlock(); });
}

void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
  const std::lock_guard lock(guard);
  if (counted.count >= most_allocations) {
    ++counted.refused;
    return nullptr;
  }
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignment, alignof(std::max_align_t)), bytes) != 0) {
    return nullptr;
  }
  ++counted.count;
  counted.bytes += bytes;
  counted.largest = std::max(counted.largest, bytes);
  alive += static_cast<std::ptrdiff_t>(malloc_usable_size(memory));
  if (alive > 0) counted.peak = std::max(counted.peak, static_cast<std::size_t>(alive));
  return memory;
}

void* allocate_or_throw(std::size_t bytes, std::size_t alignment) {
  void* const memory = allocate(bytes, alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void release(void* memory) noexcept {
  const std::lock_guard lock(guard);
  alive -= static_cast<std::ptrdiff_t>(malloc_usable_size(memory));
  std::free(memory);
}

}  // namespace

void support::start_counting(std::size_t granted, Reuse reuse) {
  if (reuse == Reuse::off) weft::detail::block_reserve.set_capacity(0);
  const std::lock_guard lock(guard);
  counted = {};
  alive = 0;
  most_allocations = granted;
}

support::Allocations support::stop_counting() {
  weft::detail::block_reserve.set_capacity(weft::detail::BlockReserve::default_capacity);
  const std::lock_guard lock(guard);
  most_allocations = SIZE_MAX;
  counted.kept = alive;
  return counted;
}

void* operator new(std::size_t bytes) { return allocate_or_throw(bytes, 1); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return allocate(bytes, 1);
}
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return allocate_or_throw(bytes, static_cast<std::size_t>(alignment));
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { release(memory); }
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  release(memory);
}
