#pragma once

#include <algorithm>
#include <cstddef>

#include <weft/plan/dependence.hpp>

// A loop over a product's result runs inside the product, on each range while it is in cache.
namespace weft::detail::inline WEFT_ISA {

/// Whether `loop` reads the result of `product`, and could do so one finished range at a time.
inline bool can_be_epilogue(const Stage& product, const Stage& loop) {
  if (product.kind != Stage::Kind::product || !loop.is_loop()) return false;
  for (const Value& value : loop.values) {
    if (may_overlap(value, product.output()) && !coincide_flat(value, product.output())) {
      return false;
    }
  }
  return may_overlap(product.output(), loop.inputs()) &&
         !may_overlap(loop.output(), product.inputs());
}

/// Moves the last product that each loop reads to just before that loop, where nothing forbids it.
inline bool bring_products_to_their_loops(Schedule& schedule) {
  bool changed = false;
  auto& stages = schedule.stages;
  for (std::size_t loop = 1; loop < stages.size(); ++loop) {
    std::size_t end = loop;
    while (end > 0 && !can_be_epilogue(*stages[end - 1], *stages[loop])) --end;
    if (end == 0 || stages[end - 1]->output().buffer == nullptr) continue;
    const std::size_t first = first_writer(schedule, end - 1);
    bool free = true;
    for (std::size_t moved = first; moved < end; ++moved) {
      for (std::size_t passed = end; passed < loop; ++passed) {
        free = free && !depend(*stages[moved], *stages[passed]);
      }
    }
    if (!free || end == loop) continue;
    std::rotate(&stages[first], &stages[end], &stages[loop]);
    changed = true;
  }
  return changed;
}

inline bool attach_epilogues(Schedule& schedule) {
  bool changed = false;
  for (std::size_t loop = 1; loop < schedule.stages.size(); ++loop) {
    if (!can_be_epilogue(*schedule.stages[loop - 1], *schedule.stages[loop])) continue;
    schedule.stages[loop]->link = Stage::Link::epilogue;
    changed = true;
  }
  return changed;
}

}  // namespace weft::detail::inline WEFT_ISA
