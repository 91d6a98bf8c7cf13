#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/core/linkage.hpp>
#include <weft/plan/schedule.hpp>

// A loop over the result of a product runs inside that, on each range while it is in cache.
namespace weft::detail::inline WEFT_ABI {

inline constexpr std::string_view epilogue_rule = "fuse_epilogue";

/// Whether `loop` reads the result of `product`, and could do so one finished range at a time.
inline bool can_be_epilogue(const Stage& product, const Stage& loop) {
  if (product.kind != Stage::Kind::product || !loop.is_loop() ||
      loop.output().size() != product.output().size()) {
    return false;
  }
  for (const Value& value : loop.values) {
    if (may_overlap(value, product.output()) && !coincide_flat(value, product.output())) {
      return false;
    }
  }
  return may_overlap(product.output(), loop.inputs()) &&
         !may_overlap(loop.output(), product.inputs());
}

WEFT_COMPILED void attach_epilogues(Schedule& schedule);

/// First moves the last product that each loop reads to just before that loop, where nothing
/// forbids it.
[[gnu::cold]] WEFT_COMPILED void gather_and_attach_epilogues(Schedule& schedule);

#ifdef WEFT_DEFINE_DRIVER

WEFT_COMPILED void attach_epilogues(Schedule& schedule) {
  for (std::size_t loop = 1; loop < schedule.stages.size(); ++loop) {
    if (!can_be_epilogue(*schedule.stages[loop - 1], *schedule.stages[loop])) continue;
    schedule.stages[loop]->link = Stage::Link::epilogue;
    schedule.fired(epilogue_rule);
  }
}

[[gnu::cold]] WEFT_COMPILED void gather_and_attach_epilogues(Schedule& schedule) {
  const auto& stages = schedule.stages;
  for (std::size_t loop = 1; loop < stages.size(); ++loop) {
    std::size_t end = loop;
    while (end > 0 && !can_be_epilogue(*stages[end - 1], *stages[loop])) --end;
    if (end == 0 || end == loop || stages[end - 1]->output().buffer == nullptr) continue;
    std::size_t passed = end;
    while (passed < loop && !depend(*stages[end - 1], *stages[passed])) ++passed;
    for (; passed == loop && end < loop; ++end) std::swap(stages[end - 1], stages[end]);
  }
  attach_epilogues(schedule);
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
