#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>

#include <weft/kernels/map/tile.hpp>

// Loops over a small block, for maps so light that a call, let alone a buffer, would double their
// time. They are inlined where the cursors are worked out, which then stay in registers.
namespace weft::detail::inline WEFT_ISA {

/// A few operations on batches of one type.
template <class Program>
concept LightProgram =
    std::floating_point<typename Program::value_type> && Program::facts.uses_batches &&
    !Program::facts.leaves_batches && Program::facts.cycles <= 8 &&
    Program::facts.has_float != Program::facts.has_double;

/// The result's cursor comes first, and has unit steps along rows. The block must not be empty.
template <LightProgram Program>
struct LightLoop {
  /// Returns false, having done nothing, if buffers would be faster.
  [[gnu::always_inline]] bool run() const {
    const Index count = rows * columns;
    if (count > 6) {
      bool is_adjacent = true;
      bool is_forward = true;
#pragma GCC unroll 16
      for (std::size_t k = 1; k != cursors.size(); ++k) {
        is_adjacent &= magnitude(cursors[k].column_step) <= size_of<T>;
        is_forward &= cursors[k].column_step >= 0;
      }
      if (is_adjacent && columns >= lanes<T>) {
        if (is_forward && needs_aligning(cursors[0].data, columns)) return false;
        in_pairs();
        return true;
      }
      // Many very short rows are better laid end to end, unless the result would need a buffer too.
      const bool is_joinable =
          rows > 64 && columns < 7 && cursors[0].row_step == columns * size_of<T>;
      if (is_joinable || (!is_adjacent && count > most_gathered)) return false;
      if constexpr (has_masked_moves) {
        if (is_adjacent && is_forward && columns > 1) {
          in_parts();
          return true;
        }
      }
    }
    singly();
    return true;
  }

  const Program& program;
  const std::array<TileCursor, Program::facts.inputs + 1>& cursors;
  Index rows;
  Index columns;

 private:
  using T = typename Program::value_type;
  static constexpr std::size_t width = Batch<T>::size;
  /// The narrower the batches, the less a buffer gains over reading values one by one.
  static constexpr Index most_gathered = width == 2 ? 32768 : (width == 4 ? 512 : 160);
  static constexpr bool has_masked_moves = sizeof(Batch<T>) == 64;

  template <class Body>
  [[gnu::always_inline]] void for_each_row(const Body& body) const {
    std::array<Row, Program::facts.inputs> inputs;
#pragma GCC unroll 16
    for (std::size_t k = 0; k != inputs.size(); ++k)
      inputs[k] = {cursors[k + 1].data, -1, cursors[k + 1].column_step};
    Index left = rows;
    for (std::byte* result = cursors[0].data;; result += cursors[0].row_step) {
      body(inputs.data(), reinterpret_cast<T*>(result));
      if (--left == 0) return;
#pragma GCC unroll 16
      for (std::size_t k = 0; k != inputs.size(); ++k) inputs[k].data += cursors[k + 1].row_step;
    }
  }

  /// Still on batches, so that a value does not depend on the loop that computed it.
  [[gnu::always_inline]] void singly() const {
    for_each_row([&](Rows inputs, T* result) __attribute__((always_inline)) {
      Index i = 0;
      do {
        result[i] = program.template pack<width>(inputs, i, Single{}).part[0].data[0];
      } while (++i != columns);
    });
  }

  [[gnu::always_inline]] void in_parts() const {
    for_each_row([&](Rows inputs, T* result) __attribute__((always_inline)) {
      store_pack(result, program.template pack<width>(inputs, 0, Partial{columns}), columns);
    });
  }

  /// Two batches at a time share the question of how each input steps. The last two overlap the
  /// others or each other; they are computed first, since the result may be an input.
  [[gnu::always_inline]] void in_pairs() const {
    const Index last = std::max<Index>(columns - 2 * lanes<T>, 0);
    const Index gap = columns - lanes<T> - last;
    for_each_row([&](Rows inputs, T* result) __attribute__((always_inline)) {
      const auto tail = program.template pack<2 * width>(inputs, last, Pair{gap});
      for (Index i = 0; i < last; i += 2 * lanes<T>)
        store_pack(result + i, program.template pack<2 * width>(inputs, i, Pair{lanes<T>}), Full{});
      store(result + last, tail.part[0]);
      store(result + last + gap, tail.part[1]);
    });
  }
};

}  // namespace weft::detail::inline WEFT_ISA
