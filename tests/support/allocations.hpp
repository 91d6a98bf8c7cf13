#pragma once

#include <cstddef>

namespace support {

/// What operator new handed out, on all threads, while a function ran.
struct Allocations {
  std::size_t count = 0;
  std::size_t bytes = 0;
  std::size_t largest = 0;
  std::size_t peak = 0;  // The most bytes alive at once, beyond those alive at the start.
};

void start_counting();
Allocations stop_counting();

template <class F>
Allocations allocations_of(const F& work) {
  start_counting();
  work();
  return stop_counting();
}

}  // namespace support
