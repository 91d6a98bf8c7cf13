#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <weft/kernels/map/tile.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/tiles.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// Maps fused at run time. Each runs its own SIMD loop in turn, over a block short enough that all
/// the values between them stay in L1.
struct BlockProgram {
  /// The loop's result is slot 0 and its inputs follow; the slots after those are scratch.
  struct Step {
    MapKernel kernel;
    std::vector<std::size_t> slots;         // The step's result, then its inputs.
    std::vector<Index> sizes;               // Of an element of each.
    std::shared_ptr<const void> kept = {};  // The kernel's state, if no operator has it.
  };

  /// Slots from this one on are entries of `scalars`.
  static constexpr std::size_t first_scalar = 1024;

  static constexpr Index scratch_bytes = Index{32} * 1024;

  /// `*this` must stay where it is while the kernel is in use.
  MapKernel kernel() {
    if (steps.size() == 1 && is_in_order(steps[0].slots)) return steps[0].kernel;
    int cycles = 0;
    std::uint64_t repeating = ~std::uint64_t{0};
    for (const Step& step : steps) {
      for (std::size_t k = 1; k < step.slots.size(); ++k) {
        if (step.slots[k] <= 64 && !step.kernel.takes_repeating(k))
          repeating &= ~(std::uint64_t{1} << (step.slots[k] - 1));
      }
      cycles += step.kernel.cycles;
      most_operands = std::max(most_operands, step.slots.size());
      names.insert(names.end(), step.kernel.operations.begin(), step.kernel.operations.end());
    }
    const Index room = scratch_bytes / std::max<Index>(scratch_slots, 1) / widest;
    block = std::min<Index>(room / 16 * 16, scratch_slots * widest <= 8 ? 2048 : 1024);
    MapKernel whole{&run_erased<&MapKernel::run>, this, names, cycles, repeating};
    whole.is_pure = std::ranges::all_of(steps, &MapKernel::is_pure, &Step::kernel);
    for (const Step& step : steps)
      whole.block_width = std::max(whole.block_width, step.kernel.block_width);
    const MapKernel& last = steps.back().kernel;
    if (last.run_folding != nullptr) whole.run_folding = &run_erased<&MapKernel::run_folding>;
    if (last.sum_lanes != nullptr) whole.sum_lanes = &run_erased<&MapKernel::sum_lanes>;
    whole.batch_bytes = last.batch_bytes;
    whole.shortest_folded = shortest_folded;
    return whole;
  }

  std::vector<Step> steps;
  std::vector<const void*> scalars;
  std::size_t outside = 0;  // How many slots the loop's result and inputs take.
  Index scratch_slots = 0;
  Index widest = 1;  // The largest element in scratch.
  Index block = 0;
  std::vector<ListedOperation> names;
  std::size_t most_operands = 0;  // Of any step.

 private:
  static constexpr int shortest_folded = 128;

  static bool is_in_order(const std::vector<std::size_t>& slots) {
    for (std::size_t k = 0; k < slots.size(); ++k) {
      if (slots[k] != k) return false;
    }
    return true;
  }

  /// `Last` is how the last step runs.
  template <MapKernel::Run MapKernel::* Last>
  static void run_erased(const void* erased, const TileCursor* cursors, Index rows, Index columns) {
    const auto& self = *static_cast<const BlockProgram*>(erased);
    run(self, cursors, rows, columns, self.steps.back().kernel.*Last);
  }

  [[gnu::noinline]] static void run(const BlockProgram& self, const TileCursor* cursors, Index rows,
                                    Index columns, MapKernel::Run run_last) {
    const std::size_t outside = self.outside;
    const OffStack<std::array<std::byte, scratch_bytes>> scratch;
    const OffStackArray<TileCursor> operands(self.most_operands);
    // Short rows go several to a block, so that the calls are repaid.
    for (const auto [row, column, block_rows, block_columns] :
         Tiles::holding(self.block, rows, columns)) {
      for (const Step& step : self.steps) {
        bool is_one_row = true;
        TileCursor* operand = operands.data();
        for (std::size_t k = 0; k < step.slots.size(); ++k) {
          const std::size_t slot = step.slots[k];
          if (slot < outside) {
            *operand = moved(cursors[slot], row, column);
          } else if (slot >= first_scalar) {
            *operand = {
                static_cast<std::byte*>(const_cast<void*>(self.scalars[slot - first_scalar])), 0,
                0};
          } else {
            *operand = {
                scratch->data() + static_cast<Index>(slot - outside) * self.block * self.widest,
                block_columns * step.sizes[k], step.sizes[k]};
          }
          // A single column may have any step, which the kernel could not take along a row.
          is_one_row &= operand->row_step == block_columns * operand->column_step &&
                        (operand->column_step == step.sizes[k] ||
                         (operand->column_step == 0 && k > 0 && step.kernel.takes_repeating(k)));
          ++operand;
        }
        const MapKernel::Run run_step = &step == &self.steps.back() ? run_last : step.kernel.run;
        run_step(step.kernel.program, operands.data(), is_one_row ? 1 : block_rows,
                 is_one_row ? block_rows * block_columns : block_columns);
      }
    }
  }
};

}  // namespace weft::detail::inline WEFT_ABI::graph
