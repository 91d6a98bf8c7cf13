#pragma once

#include <mutex>
#include <utility>

#include <weft/core/fork_lock.hpp>

namespace weft::detail {

/// For a static constant. It is never destroyed, since a static object's destructor may need it.
template <class T>
const T& lasting(T value) {
  return *new T(std::move(value));
}

/// Access to the one T of the process, under its lock. It lasts too.
template <class T>
class ProcessWide {
 public:
  T* operator->() const { return &instance().value; }

 private:
  struct Instance {
    std::mutex mutex;
    T value;
  };

  static Instance& instance() {
    static auto* const only = new Instance;
    [[maybe_unused]] static const bool survives_forks = lock_during_forks<mutex>();
    return *only;
  }
  static std::mutex& mutex() { return instance().mutex; }

  std::lock_guard<std::mutex> lock_{mutex()};
};

}  // namespace weft::detail
