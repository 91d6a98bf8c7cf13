#pragma once

#include <concepts>
#include <cstddef>

#include <weft/kernels/map/tile.hpp>
#include <weft/kernels/reduce/sum.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Adds a batch of sums to the one at `to`, lane by lane.
template <class T>
[[gnu::always_inline]] inline void add_to_batch(std::byte* to, Batch<T> sums) {
  store(reinterpret_cast<T*>(to), load(reinterpret_cast<T*>(to)) + sums);
}

/// Adds each row of a map to that row's total, straight from the registers; or to a batch, if it
/// `keeps_lanes`.
template <class Sum, class Program>
[[gnu::noinline]] void sum_rows(const void* erased, const TileCursor* cursors, Index rows,
                                Index columns, bool keeps_lanes) {
  using T = typename Program::value_type;
  constexpr std::size_t width = Batch<T>::size;
  for_each_row<Program>(
      erased, cursors, rows,
      [columns, keeps_lanes](const Program& program, Rows inputs, std::byte* total)
          __attribute__((always_inline)) {
            // A costly map hides the latency of one running sum, and is worth compiling only once.
            Sum::template add_batches<(Program::facts.cycles <= 6 ? 4 : 1)>(
                columns,
                [&](Index i) __attribute__((always_inline)) {
                  return program.template pack<width>(inputs, i, Full{}).part[0];
                },
                [&](Index i, Index rest) __attribute__((always_inline)) {
                  return xsimd::select(first_lanes<T>(rest),
                                       program.template pack<width>(inputs, i, rest).part[0],
                                       Batch<T>(0));
                },
                [&](Index i) __attribute__((always_inline)) { fetch_inputs<Program>(inputs, i); },
                [&](Batch<T> sums) __attribute__((always_inline)) {
                  if (keeps_lanes) return add_to_batch(total, sums);
                  *reinterpret_cast<WideSum<T>*>(total) += add_lanes(sums);
                });
          });
}

template <class Sum, class Program, bool KeepsLanes = false>
void sum_tile(const void* erased, const TileCursor* cursors, Index rows, Index columns) {
  sum_rows<Sum, Program>(erased, cursors, rows, columns, KeepsLanes);
}

/// A MapKernel's `sum_lanes`, for values in memory.
template <class Sum, std::floating_point T>
void sum_lanes_of_values(const void* /*program*/, const TileCursor* cursors, Index rows,
                         Index columns) {
  for (Index row = 0; row < rows; ++row) {
    Sum::add_values(reinterpret_cast<const T*>(moved(cursors[1], row, 0).data), columns,
                    [&](Batch<T> sums) { add_to_batch(moved(cursors[0], row, 0).data, sums); });
  }
}

template <class Fold, class Program>
inline constexpr bool sums_in_registers = requires {
  requires std::floating_point<typename Program::value_type> && Program::facts.uses_batches;
  requires Program::facts.operations > 0;
  typename Fold::Summing;
  requires pack_width<Program> == lanes<typename Program::value_type>;
};

/// `erase` for a program that feeds a Fold.
template <class Fold, class Program>
MapKernel erase_for_fold(const Program& program) {
  MapKernel kernel = erase(program);
  if constexpr (sums_in_registers<Fold, Program>) {
    kernel.run_folding = &sum_tile<typename Fold::Summing, Program>;
    kernel.sum_lanes = &sum_tile<typename Fold::Summing, Program, true>;
    kernel.batch_bytes = sizeof(Batch<float>);
  }
  return kernel;
}

}  // namespace weft::detail::inline WEFT_ISA
