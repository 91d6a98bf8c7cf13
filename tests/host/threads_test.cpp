#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <future>
#include <vector>

#include "host/workloads.hpp"

using namespace weft;

namespace {

/// Runs every workload, starting with number `first`.
int count_mistakes(std::size_t first) {
  const std::vector<host::Workload> workloads = host::all_workloads();
  int mistakes = 0;
  for (std::size_t k = 0; k < 2 * workloads.size(); ++k) {
    const host::Workload& workload = workloads[(first + k) % workloads.size()];
    if (workload.checksum() != workload.expected) ++mistakes;
  }
  return mistakes;
}

template <class F>
int sum_over_threads(const F& work) {
  std::array<std::future<int>, 4> results;
  int thread = 0;
  for (std::future<int>& result : results) result = std::async(std::launch::async, work, thread++);
  int total = 0;
  for (std::future<int>& result : results) total += result.get();
  return total;
}

}  // namespace

TEST_CASE("the user's threads may all use the library at once") {
  CHECK(sum_over_threads([](int thread) { return count_mistakes(thread / 2); }) == 0);
}

TEST_CASE("threads may evaluate, differentiate and free one graph at once") {
  for (int round = 0; round < 20; ++round) {
    const Array x(full({8, 8}, 2.F));
    const Array loss = sum(dot(x, x));
    const auto twice = compile([](const Array& a) { return a * 2; });
    const int total = sum_over_threads([=](int /*thread*/) {
      return item<int>(twice(loss)) + item<int>(sum(grad(loss, {x})[0]));
    });
    CHECK(total == 4 * (2 * 64 * 8 * 4 + 64 * 2 * 8 * 2));
  }
}

#ifdef _OPENMP

TEST_CASE("the library may be used inside the user's OpenMP region") {
  std::atomic<int> mistakes = 0;
#pragma omp parallel for num_threads(3)
  for (std::size_t first = 0; first < 3; ++first) mistakes += count_mistakes(first);
  CHECK(mistakes == 0);
}

#endif
