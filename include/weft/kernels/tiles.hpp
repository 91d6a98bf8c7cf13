#pragma once

#include <algorithm>
#include <iterator>

#include <weft/core/index.hpp>

namespace weft::detail {

/// The tiles that cover a matrix, band by band. It is its own iterator.
struct Tiles {
  struct Tile {
    Index row;
    Index column;
    Index height;
    Index width;
  };

  /// Tiles of at most `capacity` elements: parts of a long row, or several short ones.
  static Tiles holding(Index capacity, Index rows, Index columns) {
    const Index width = std::clamp<Index>(columns, 1, capacity);
    return {rows, columns, capacity / width, width};
  }

  Tiles begin() const { return *this; }
  static std::default_sentinel_t end() { return {}; }
  bool operator==(std::default_sentinel_t /*end*/) const { return row >= rows || columns == 0; }

  Tile operator*() const {
    return {row, column, std::min(height, rows - row), std::min(width, columns - column)};
  }

  void operator++() {
    column += width;
    if (column < columns) return;
    column = 0;
    row += height;
  }

  Index rows;
  Index columns;
  Index height;  // Of a whole tile.
  Index width;
  Index row = 0;
  Index column = 0;
};

}  // namespace weft::detail
