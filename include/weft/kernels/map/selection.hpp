#pragma once

#include <cstddef>

#include <weft/kernels/map/tile.hpp>

namespace weft::detail::inline WEFT_ISA {

/// run_tile for a `where` of three RepeatingInputs. If one condition stands for a whole row, only
/// the chosen row is read, and it is not even copied if the result is that very row.
template <class Program>
[[gnu::noinline]] void select_tile(const void* erased, const TileCursor* cursors, Index rows,
                                   Index columns) {
  using T = typename Program::value_type;
  if (cursors[1].column_step != 0) return run_tile<Program>(erased, cursors, rows, columns);
  const TileCursor result = cursors[0];
  const TileCursor condition = cursors[1];
  for (Index row = 0; row < rows; ++row) {
    const TileCursor& chosen =
        cursors[3 - static_cast<int>(condition.data[row * condition.row_step])];
    const T* const from = reinterpret_cast<const T*>(chosen.data + row * chosen.row_step);
    T* const to = reinterpret_cast<T*>(result.data + row * result.row_step);
    if (from == to) continue;
    // Conditions are often as good as random, so this chooses without a branch.
    alignas(64) std::array<T, lanes<T>> spread;
    store(spread.data(), Batch<T>(*from));
    const Index mask = -static_cast<Index>(chosen.column_step != 0);
    const std::array<const T*, 2> sources{spread.data(), from};
    const T* const source = sources[static_cast<std::size_t>(-mask)];
    Index i = 0;
#pragma GCC unroll 4
    for (; i + lanes<T> <= columns; i += lanes<T>) store(to + i, load(source + (i & mask)));
    if (i < columns) store_first(to + i, load_first(source + (i & mask), columns - i), columns - i);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
