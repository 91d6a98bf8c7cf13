#pragma once

#ifdef _OPENMP
#include <omp.h>
#endif

#include <weft/kernels/threads.hpp>

/// Sets the size of OpenMP's team for a scope, if there is one.
class WithThreads {
 public:
  explicit WithThreads(int count) { set(count); }
  WithThreads(const WithThreads&) = delete;
  WithThreads& operator=(const WithThreads&) = delete;
  ~WithThreads() { set(before_); }

 private:
  static void set([[maybe_unused]] int count) {
#ifdef _OPENMP
    omp_set_num_threads(count);
#endif
  }

  int before_ = weft::detail::thread_count();
};
