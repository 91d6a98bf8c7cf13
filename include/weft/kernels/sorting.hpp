#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <vector>

#include <weft/kernels/lines.hpp>
#include <weft/kernels/threads.hpp>

namespace weft::detail::inline WEFT_ISA {

/// NumPy's order, in which NaN comes after everything.
template <class T>
bool sorts_before(T a, T b) {
  if constexpr (std::floating_point<T>) {
    return a < b || (__builtin_isnan(b) && !__builtin_isnan(a));
  } else {
    return a < b;
  }
}

template <class T>
struct Ranked {
  T value;
  Index position;
};

struct PositionOf {
  Index operator()(const auto& entry) const { return entry.position; }
};

/// Writes `pick(entry)` for the first `count` entries of each sorted line. Equal values keep their
/// order. Both arrays are row-major, and the result has `count` along the axis.
template <class T, class Result, class Pick>
void sort_lines(const T* values, const Lines& lines, Index count, bool descending, Result* result,
                const Pick& pick) {
  const auto before = [descending](const Ranked<T>& a, const Ranked<T>& b) {
    if (sorts_before(a.value, b.value)) return !descending;
    if (sorts_before(b.value, a.value)) return descending;
    return a.position < b.position;
  };
  const double cycles = 50 * static_cast<double>(lines.count() * lines.length);
  parallel_for(count == 0 ? 0 : lines.count(), cycles, [&](Index first, Index last) {
    std::vector<Ranked<T>> buffer(static_cast<std::size_t>(lines.length));
    Ranked<T>* const entries = buffer.data();
    for (Index line = first; line < last; ++line) {
      const T* const from = values + lines.start(line, lines.length);
      for (Index i = 0; i < lines.length; ++i) entries[i] = {from[i * lines.inner], i};
      if (count < lines.length) {
        std::partial_sort(entries, entries + count, entries + lines.length, before);
      } else {
        std::sort(entries, entries + count, before);
      }
      Result* const to = result + lines.start(line, count);
      for (Index i = 0; i < count; ++i) to[i * lines.inner] = pick(entries[i]);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
