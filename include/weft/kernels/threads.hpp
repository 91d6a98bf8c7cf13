#pragma once

#include <atomic>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#endif

#include <weft/core/function_ref.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/host/fork.hpp>
#include <weft/kernels/host/team_account.hpp>

namespace weft::detail::inline WEFT_ISA {

/// How many threads a kernel started here may use: one inside any parallel region.
inline int thread_count() {
#ifdef _OPENMP
  return omp_in_parallel() != 0 || ForkWatch::has_lost_threads() ? 1 : omp_get_max_threads();
#else
  return 1;
#endif
}

/// Work is counted in rough CPU cycles. Below this much, waking a second thread does not pay.
inline constexpr double parallel_cycles = 30'000;

#ifdef _OPENMP

/// Returns false, having done nothing, while the team rests.
[[gnu::noinline]] inline bool run_on_team(Index count, double cycles,
                                          FunctionRef<void(Index, Index)> body) {
  using Clock = TeamAccount::Clock;
  // Work that outlasts a time slice gains from threads even on busy cores.
  constexpr double slice_cycles = 20e6;
  const Clock::time_point start = Clock::now();
  if (cycles < slice_cycles && team_account.rests_at(start)) return false;
  std::exception_ptr failure;
  std::atomic<Clock::rep> worked = 0;
  // The team is always the default one: libgomp ends and restarts threads when its size varies.
#pragma omp parallel default(shared)
  {
    const Index team = omp_get_num_threads();
    const Index first = count * omp_get_thread_num() / team;
    const Index last = count * (omp_get_thread_num() + 1) / team;
    try {
      if (first < last) {
        const Clock::time_point began = Clock::now();
        body(first, last);
        worked.fetch_add((Clock::now() - began).count(), std::memory_order_relaxed);
      }
    } catch (...) {
#pragma omp critical(weft_failure)
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  team_account.book(start, Clock::now(), Clock::duration(worked.load()));
  return true;
}

#endif

/// Covers the tasks [0, count) with one call `body(first, last)` per thread. Where the ranges
/// are cut depends on the thread count, so a task's result must not. An exception from any
/// thread reaches the caller once all threads have finished.
inline void parallel_for(Index count, [[maybe_unused]] double cycles,
                         FunctionRef<void(Index, Index)> body) {
#ifdef _OPENMP
  if (count > 1 && cycles >= parallel_cycles && thread_count() > 1 &&
      run_on_team(count, cycles, body))
    return;
#endif
  if (count > 0) body(0, count);
}

}  // namespace weft::detail::inline WEFT_ISA
