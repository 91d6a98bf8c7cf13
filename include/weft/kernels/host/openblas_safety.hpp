#pragma once

#include <dlfcn.h>

#include <mutex>
#include <string_view>

#include <weft/core/fork_lock.hpp>
#include <weft/core/function_ref.hpp>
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
  bool is_safe() const { return !has_wide_integers_ && can_start_threads(); }

  bool has_wide_integers() const { return has_wide_integers_; }

  /// Its threads share their buffers unguarded, so calls must take turns.
  bool is_serial() const { return threading_ == Threading::none; }

  /// To hold during each call.
  std::unique_lock<std::mutex> turn() const {
    return is_serial() ? std::unique_lock(turns()) : std::unique_lock<std::mutex>();
  }

  /// Makes a call that has no other way to run: where threads are not safe, it runs on this one.
  void call(FunctionRef<void()> work) {
    const auto own_turn = turn();
    if (can_start_threads() || is_serial() || set_wanted_ == nullptr) return work();
    // The setting belongs to this thread alone, and nothing else runs on it meanwhile.
    const int wanted = wanted_();
    set_wanted_(1);
    work();
    set_wanted_(wanted);
  }

 private:
  enum class Threading { none, pthreads, openmp };
  using Query = int (*)();

  /// By name, since OpenBLAS brings OpenMP into programs that were built without it.
  static Query query(const char* name) {
    return reinterpret_cast<Query>(dlsym(RTLD_DEFAULT, name));
  }

  static std::mutex& turns() {
    static std::mutex mutex;
    return mutex;
  }

  bool can_start_threads() const {
    if (threading_ == Threading::pthreads) return true;
    return !ForkWatch::has_lost_threads() && (is_serial() || gets_whole_team());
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
  void (*set_wanted_)(int) = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT,
                                                                   "omp_set_num_threads"));
  [[maybe_unused]] bool holds_forks_ = is_serial() && lock_during_forks<turns>();
};

}  // namespace weft::detail::openblas
