#pragma once

#include <pthread.h>
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

// A forked child has only the thread that forked. GCC's OpenMP would wait forever for the others,
// whoever started them, and a lock that one of them held stays locked.
namespace weft::detail {

class ForkWatch {
 public:
  /// Whether this process is a fork of one that had started threads.
  static bool has_lost_threads() { return lost; }

  ForkWatch() {
    pthread_atfork([] { had_threads = has_started_threads(); }, nullptr,
                   [] { lost = lost || had_threads; });
  }

 private:
  static bool has_started_threads() {
#if __has_include(<sys/single_threaded.h>)
    return __libc_single_threaded == 0;
#else
    return true;
#endif
  }

  static inline thread_local constinit bool had_threads = false;
  static inline constinit bool lost = false;  // Written only while the child has one thread.
};

/// It watches from the start, since the program may use OpenMP and fork before it first uses weft.
inline const ForkWatch fork_watch;

}  // namespace weft::detail
