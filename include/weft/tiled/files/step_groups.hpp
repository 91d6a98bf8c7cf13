#pragma once

#include <cstddef>
#include <vector>

#include <weft/tiled.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::reports {

/// Consecutive supersteps of one name. Reports merge them where there are too many to show.
struct StepGroup {
  std::size_t first_step;
  std::size_t end_step;
};

inline std::vector<StepGroup> operations_of(const Code& code) {
  std::vector<StepGroup> operations;
  for (std::size_t step = 0; step < code.steps.size(); ++step) {
    if (step == 0 || code.steps[step].name != code.steps[step - 1].name)
      operations.push_back({step, step});
    ++operations.back().end_step;
  }
  return operations;
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::reports
