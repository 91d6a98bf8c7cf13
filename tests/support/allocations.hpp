#pragma once

#include <cstddef>
#include <cstdint>

namespace support {

/// What operator new handed out, on all threads, while a function ran.
struct Allocations {
  std::size_t count = 0;
  std::size_t bytes = 0;
  std::size_t largest = 0;
  std::size_t peak = 0;     // The most bytes alive at once, beyond those alive at the start.
  std::ptrdiff_t kept = 0;  // The bytes alive at the end, beyond those.
  std::size_t refused = 0;
};

/// Whether weft may keep large blocks for reuse, which would hide allocations from the count.
enum class Reuse { off, on };

/// Memory runs out after `granted` allocations, and stays so until counting stops.
void start_counting(std::size_t granted = SIZE_MAX, Reuse reuse = Reuse::off);
Allocations stop_counting();

template <class F>
Allocations allocations_of(const F& work) {
  start_counting();
  work();
  return stop_counting();
}

}  // namespace support
