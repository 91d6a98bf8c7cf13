#include <doctest/doctest.h>

#include <cstddef>
#include <new>
#include <optional>

#include "host/workloads.hpp"
#include "support/allocations.hpp"

using namespace weft;

namespace {

struct Attempt {
  std::optional<float> result;
  support::Allocations allocations;
};

Attempt attempt(const host::Workload& workload, std::size_t granted) {
  std::optional<float> result;
  support::start_counting(granted);
  try {
    result = workload.checksum();
  } catch (const std::bad_alloc&) {
    result.reset();
  }
  return {result, support::stop_counting()};
}

}  // namespace

TEST_CASE("wherever memory runs out, the caller gets bad_alloc and nothing leaks") {
  for (const host::Workload& workload : host::all_workloads()) {
    CAPTURE(workload.name);
    // The first round also fails what is allocated once and kept, such as a thread's workspace.
    for (const bool is_warm : {false, true}) {
      std::size_t granted = 0;
      for (;; ++granted) {
        CAPTURE(granted);
        const auto [result, allocations] = attempt(workload, granted);
        if (is_warm) REQUIRE(allocations.kept <= 0);
        if (result) REQUIRE(*result == workload.expected);
        if (allocations.refused > 0) continue;
        REQUIRE(result);
        break;
      }
      CHECK(granted > 0);
    }
  }
}

TEST_CASE("a tensor keeps its values when its new storage cannot be had") {
  const auto large = ones<float>({100, 100});
  Tensor<float, 2> y{{7}};
  const host::Workload resize{"resize", 2, [&] { return (y = large + 1)(0, 0); }};
  CHECK_FALSE(attempt(resize, 0).result);
  CHECK(y.shape() == Shape<2>{1, 1});
  CHECK(y(0, 0) == 7);
}

TEST_CASE("a deep graph is freed without memory to spare") {
  std::optional<Array> chain(Array(1.F));
  for (int link = 0; link < 100; ++link) chain = (*chain + 1) * (*chain - 1);
  support::start_counting(0);
  chain.reset();
  CHECK(support::stop_counting().kept < 0);
}
