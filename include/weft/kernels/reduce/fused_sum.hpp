#pragma once

#include <concepts>
#include <cstddef>

#include <weft/kernels/map/tile.hpp>
#include <weft/kernels/reduce/sum.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Adds each row of a map to that row's total, straight from the registers.
template <class Sum, class Program>
[[gnu::noinline]] void sum_tile(const void* erased, const TileCursor* cursors, Index rows,
                                Index columns) {
  using T = typename Program::value_type;
  constexpr std::size_t width = Batch<T>::size;
  for_each_row<Program>(
      erased, cursors, rows,
      [columns](const Program& program, Rows inputs, std::byte* total)
          __attribute__((always_inline)) {
            // A costly map hides the latency of one running sum, and is worth compiling only once.
            Sum::template add_batches<(Program::facts.cycles <= 6 ? 4 : 1)>(
                *reinterpret_cast<WideSum<T>*>(total), columns,
                [&](Index i) __attribute__((always_inline)) {
                  return program.template pack<width>(inputs, i, Full{}).part[0];
                },
                [&](Index i, Index rest) __attribute__((always_inline)) {
                  return xsimd::select(first_lanes<T>(rest),
                                       program.template pack<width>(inputs, i, rest).part[0],
                                       Batch<T>(0));
                },
                [&](Index i) __attribute__((always_inline)) { fetch_inputs<Program>(inputs, i); });
          });
}

template <class Fold, class Program>
inline constexpr bool sums_in_registers = requires {
  requires std::floating_point<typename Program::value_type> && Program::facts.uses_batches;
  typename Fold::Summing;
  requires pack_width<Program> == lanes<typename Program::value_type>;
};

/// `erase` for a program that feeds a Fold.
template <class Fold, class Program>
MapKernel erase_for_fold(const Program& program) {
  MapKernel kernel = erase(program);
  if constexpr (sums_in_registers<Fold, Program>)
    kernel.run_folding = &sum_tile<typename Fold::Summing, Program>;
  return kernel;
}

}  // namespace weft::detail::inline WEFT_ISA
