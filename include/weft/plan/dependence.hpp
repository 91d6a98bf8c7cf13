#pragma once

#include <algorithm>
#include <cstddef>

#include <weft/plan/schedule.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Whether the order of two stages matters.
inline bool depend(const Stage& a, const Stage& b) {
  return may_overlap(a.output(), b.values) || may_overlap(b.output(), a.values);
}

inline bool is_read_outside(const Schedule& schedule, const Buffer* buffer, const Stage& reader) {
  for (const Stage* stage : schedule.stages) {
    for (const Value& input : stage->inputs()) {
      if (stage != &reader && input.buffer == buffer) return true;
    }
  }
  return false;
}

/// The first of the stages, ending with `last`, that write one temporary. There are several when
/// products are summed.
inline std::size_t first_writer(const Schedule& schedule, std::size_t last) {
  const Buffer* const buffer = schedule.stages[last]->output().buffer;
  while (last > 0 && schedule.stages[last - 1]->output().buffer == buffer) --last;
  return last;
}

}  // namespace weft::detail::inline WEFT_ISA
