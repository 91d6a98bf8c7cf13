#pragma once

#include <cstddef>

#include <weft/core/dims.hpp>

namespace weft::detail {

/// A row-major tensor seen as (outer, length, inner) around one axis.
struct Lines {
  Lines(const Dims& shape, std::size_t axis) : length(shape[axis]) {
    for (std::size_t other = 0; other < shape.size(); ++other) {
      if (other != axis) (other < axis ? outer : inner) *= shape[other];
    }
  }

  Index count() const { return outer * inner; }

  /// Where a line starts in such a tensor with `extent` along the axis. Its stride is `inner`.
  Index start(Index line, Index extent) const {
    return line / inner * extent * inner + line % inner;
  }

  Index outer = 1;
  Index length;
  Index inner = 1;
};

/// Calls `body` for each index below `count`. At -O2, GCC vectorises only loops whose count it
/// knows.
template <class Body>
[[gnu::always_inline]] inline void in_blocks(Index count, const Body& body) {
  constexpr Index block = 64;
  Index i = 0;
  for (; i + block <= count; i += block) {
    for (Index lane = 0; lane < block; ++lane) body(i + lane);
  }
  for (; i + 8 <= count; i += 8) {
    for (Index lane = 0; lane < 8; ++lane) body(i + lane);
  }
  for (; i < count; ++i) body(i);
}

}  // namespace weft::detail
