#pragma once

#include <dlfcn.h>

#include <mutex>
#include <string_view>

#include <weft/kernels/host/fork.hpp>

// OpenBLAS is bound by symbol, under names of our own. Including a cblas.h would fill the user's
// global namespace, and clash with the different declarations that xtensor-blas and MKL bring.
#ifdef __APPLE__
#define WEFT_C_SYMBOL(name) __asm__("_" name)
#else
#define WEFT_C_SYMBOL(name) __asm__(name)
#endif

namespace weft::detail::openblas {

char* configuration() WEFT_C_SYMBOL("openblas_get_config");
int threading() WEFT_C_SYMBOL("openblas_get_parallel");

/// Which OpenBLAS the program runs on is known only then: Debian has three behind one name.
class Library {
 public:
  static Library& get() {
    static Library library;
    return library;
  }

  /// Whether a call from this thread would return, and with the right values.
  bool is_safe() const {
    if (has_wide_integers_) return false;
    if (threading_ == Threading::pthreads) return true;
    return !ForkWatch::has_lost_threads() && (is_serial() || gets_whole_team());
  }

  /// Its threads share their buffers unguarded, so calls must take turns.
  bool is_serial() const { return threading_ == Threading::none; }

  /// To hold during each call.
  std::unique_lock<std::mutex> turn() {
    return is_serial() ? std::unique_lock(turns_) : std::unique_lock<std::mutex>();
  }

 private:
  enum class Threading { none, pthreads, openmp };
  using Query = int (*)();

  /// By name, since OpenBLAS brings OpenMP into programs that were built without it.
  static Query query(const char* name) {
    return reinterpret_cast<Query>(dlsym(RTLD_DEFAULT, name));
  }

  /// OpenBLAS cuts its work for the threads that it asks OpenMP for, and they wait for each other.
  bool gets_whole_team() const {
    if (!wanted_ || !limit_ || !is_dynamic_ || !active_levels_) return false;
    return wanted_() == 1 || (wanted_() <= limit_() && is_dynamic_() == 0 && active_levels_() > 0);
  }

  bool has_wide_integers_ =
      std::string_view(configuration()).find("USE64BITINT") != std::string_view::npos;
  Threading threading_ = static_cast<Threading>(threading());
  Query wanted_ = query("omp_get_max_threads");
  Query limit_ = query("omp_get_thread_limit");
  Query is_dynamic_ = query("omp_get_dynamic");
  Query active_levels_ = query("omp_get_max_active_levels");
  std::mutex turns_;
};

}  // namespace weft::detail::openblas
