#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <utility>

#include <weft/kernels/rows.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Values to replace. `to` is `from`, or overlaps nothing else.
template <class T>
struct Updated {
  const T* from;
  T* to;
};

/// One loop with several results, which a map cannot have. `rule(input, values...)` gets a batch of
/// each, and changes the values through references.
template <std::floating_point T, class Rule, std::same_as<Updated<T>>... Values>
void update_together(const Rule& rule, Index count, const T* input, Values... values) {
  constexpr Index task = 4096;
  const double cycles = static_cast<double>(count) * 16 / lanes<T>;
  parallel_for(ceil_div(count, task), cycles, [=](Index first, Index last) {
    // Copies, which the stores cannot alias, stay in registers.
    const auto update = [=](auto part) __attribute__((always_inline)) {
      fetch_ahead(input + part.at);
      (fetch_ahead(values.from + part.at), ...);
      [&](auto... batches) __attribute__((always_inline)) {
        rule(part.read(input), batches...);
        (part.write(values.to, batches), ...);
      }(part.read(values.from)...);
    };
    rowwise::for_each_part<T>(first * task, std::min(count, last * task), update);
  });
}

}  // namespace weft::detail::inline WEFT_ISA
