#pragma once

#include <cstddef>

#include <weft/core/dims.hpp>

namespace weft::detail {

/// A row-major tensor seen as (outer, length, inner) around one axis.
struct Lines {
  Lines(const Dims& shape, std::size_t axis)
      : outer(shape.part(0, axis).product()),
        length(shape[axis]),
        inner(shape.part(axis + 1, shape.size()).product()) {}

  Index count() const { return outer * inner; }

  /// Where a line starts in such a tensor with `extent` along the axis. Its stride is `inner`.
  Index start(Index line, Index extent) const {
    return line / inner * extent * inner + line % inner;
  }

  Index outer;
  Index length;
  Index inner;
};

}  // namespace weft::detail
