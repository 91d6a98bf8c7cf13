#include <weft/core/allocation.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <set>
#include <thread>
#include <vector>

#include <doctest/doctest.h>

#include "support/allocations.hpp"

namespace {

using weft::Index;
using namespace weft::detail;

constexpr Index mebibyte = Index{1} << 20;

template <class F>
support::Allocations with_reuse(const F& work) {
  block_reserve.clear();
  support::start_counting(SIZE_MAX, support::Reuse::on);
  work();
  return support::stop_counting();
}

void hold_at_once(std::size_t count, Index bytes) {
  std::vector<void*> held(count);
  for (void*& memory : held) memory = allocate(bytes);
  for (void* memory : held) deallocate(memory);
}

}  // namespace

TEST_CASE("allocations are aligned, and large ones lie apart modulo 4 KiB") {
  for (const Index bytes : {Index{1}, Index{65535}, Index{65536}, mebibyte + 1}) {
    std::vector<void*> held(4);
    std::set<std::uintptr_t> places;
    for (void*& memory : held) {
      memory = allocate(bytes);
      std::fill_n(static_cast<char*>(memory), bytes, 1);
      CHECK(reinterpret_cast<std::uintptr_t>(memory) % 64 == 0);
      places.insert(reinterpret_cast<std::uintptr_t>(memory) % 4096 / 512);
    }
    if (bytes >= 65536) CHECK(places.size() == held.size());
    for (void* memory : held) deallocate(memory);
  }
}

TEST_CASE("a loop allocates each of its large blocks once") {
  const auto steps = [] {
    for (int step = 0; step < 10; ++step) {
      for (const Index bytes : {2 * mebibyte, 2 * mebibyte - 9999, mebibyte, 3 * mebibyte})
        deallocate(allocate(bytes));
    }
  };
  CHECK(with_reuse(steps).count == 3);
  CHECK(support::allocations_of(steps).count == 40);
}

TEST_CASE("what is kept is bounded in bytes and in blocks") {
  CHECK(with_reuse([] { hold_at_once(20, 10 * mebibyte); }).kept <= 128 * mebibyte);
  CHECK(with_reuse([] { hold_at_once(1, 129 * mebibyte); }).kept == 0);
  CHECK(with_reuse([] { hold_at_once(200, mebibyte); }).kept < 65 * mebibyte);
}

TEST_CASE("rising sizes do not pile up") {
  BlockReserve reserve;
  std::size_t size = mebibyte;
  const support::Allocations counted = support::allocations_of([&] {
    for (; size < 30 * mebibyte; size += mebibyte) {
      REQUIRE(reserve.take(size).start == nullptr);
      const BlockReserve::Block block{new_block(size), size};
      reserve.adopt(block);
      reserve.give_back(block);
    }
    reserve.clear();
  });
  CHECK(counted.peak < size + 16 * mebibyte);
}

TEST_CASE("what is kept is freed before an allocation fails") {
  for (const Index bytes : {Index{100}, 5 * mebibyte}) {
    block_reserve.clear();
    deallocate(allocate(mebibyte));
    bool failed = false;
    support::start_counting(0, support::Reuse::on);
    try {
      deallocate(allocate(bytes));
    } catch (const std::bad_alloc&) {
      failed = true;
    }
    const support::Allocations counted = support::stop_counting();
    CHECK(failed);
    CHECK(counted.refused == 2);
    CHECK_FALSE(block_reserve.clear());
  }
}

TEST_CASE("threads never hold the same block") {
  std::atomic<int> mistakes = 0;
  const auto work = [&](char mark) {
    constexpr Index bytes = 70000;
    for (int round = 0; round < 300; ++round) {
      char* const memory = static_cast<char*>(allocate(bytes));
      std::fill_n(memory, bytes, mark);
      std::this_thread::yield();
      if (memory[0] != mark || memory[bytes - 1] != mark) ++mistakes;
      deallocate(memory);
    }
  };
  {
    const std::jthread first(work, 'a');
    const std::jthread second(work, 'b');
  }
  CHECK(mistakes == 0);
}

#ifdef __SANITIZE_ADDRESS__
TEST_CASE("AddressSanitizer sees the ends of a large block, and that it was freed") {
  char* const memory = static_cast<char*>(allocate(mebibyte));
  CHECK(__asan_region_is_poisoned(memory, mebibyte) == nullptr);
  CHECK(__asan_address_is_poisoned(memory + mebibyte));
  CHECK(__asan_address_is_poisoned(memory - 16));
  deallocate(memory);
  CHECK(__asan_address_is_poisoned(memory + mebibyte / 2));
}
#endif
