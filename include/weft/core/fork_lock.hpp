#pragma once

#include <pthread.h>

#include <mutex>

namespace weft::detail {

/// Has each fork wait for a mutex of the whole program, which the child would otherwise inherit
/// locked by a thread that it lacks. Call it once, and first for the mutex that is taken last.
template <std::mutex& (*Mutex)()>
bool lock_during_forks() {
  const auto unlock = [] { Mutex().unlock(); };
  return pthread_atfork([] { Mutex().lock(); }, unlock, unlock) == 0;
}

}  // namespace weft::detail
