#include "limits.hpp"

#include <benchmark/benchmark.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>

#include <xsimd/xsimd.hpp>

namespace bench {
namespace {

using Batch = xsimd::batch<float>;
constexpr Index lanes = Batch::size;

/// The best microseconds of `work(thread, threads)` on all threads at once. The turns span a fifth
/// of a second at least, since a virtual core that has slept is slow to join a team.
template <class Work>
double best_time(const Work& work) {
  double best = std::numeric_limits<double>::infinity();
  const auto until = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
  for (int turn = 0; turn < 9 || std::chrono::steady_clock::now() < until; ++turn) {
    const auto start = std::chrono::steady_clock::now();
#ifdef _OPENMP
#pragma omp parallel
    work(omp_get_thread_num(), omp_get_num_threads());
#else
    work(0, 1);
#endif
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count());
  }
  return best;
}

/// Enough independent sums that no operation waits for another.
constexpr Index ways = 12;
using Sums = std::array<Batch, ways>;

void keep(const Sums& sums) {
  Batch total(0);
  for (const Batch sum : sums) total += sum;
  benchmark::DoNotOptimize(total);
}

/// Reads four streams side by side, which memory serves faster than one.
double microseconds_to_read(Index floats) {
  constexpr Index stride = ways * lanes;
  const Index strides = std::max<Index>(floats / stride, 2);
  const Buffer values(strides * stride, 1.0F);
  const Index passes = (Index{1} << 24) / (strides * stride) + 1;
  const double time = best_time([&](Index thread, Index threads) {
    Sums sums;
    sums.fill(Batch(0));
    const Index first = strides * thread / threads, last = strides * (thread + 1) / threads;
    for (Index pass = 0; pass < passes; ++pass) {
      for (Index i = first; i < last; ++i) {
#pragma GCC unroll 12
        for (Index k = 0; k < ways; ++k)
          sums[k] +=
              Batch::load_aligned(&values[(k / 3 * strides + i) * 3 * lanes + k % 3 * lanes]);
      }
    }
    keep(sums);
  });
  return time * static_cast<double>(floats) / static_cast<double>(passes * strides * stride);
}

}  // namespace

double peak_flops() {
  constexpr Index turns = Index{1} << 21;
  const double time = best_time([](Index /*thread*/, Index threads) {
    Sums sums;
    for (Index k = 0; k < ways; ++k) sums[k] = Batch(static_cast<float>(k + threads));
    const Batch half(0.5F), one(1);
    for (Index turn = 0, own = turns / threads; turn < own; ++turn) {
#pragma GCC unroll 12
      for (Index k = 0; k < ways; ++k) sums[k] = xsimd::fma(sums[k], half, one);
    }
    keep(sums);
  });
  return 2.0 * turns * ways * lanes / time;
}

double reading_microseconds(const Workload& workload) {
  Index floats = element_count(workload.output);
  for (const Extents& shape : workload.inputs) floats += element_count(shape);
  return microseconds_to_read(floats);
}

}  // namespace bench
