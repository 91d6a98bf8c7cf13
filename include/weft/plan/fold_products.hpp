#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include <weft/plan/dependence.hpp>

// A loop that sums scaled products becomes those products accumulating into one buffer.
namespace weft::detail::inline WEFT_ISA {

/// The product that alone makes `input` and is read by `loop` alone, if there is one.
inline Stage* private_product(const Schedule& schedule, const Value& input, const Stage& loop) {
  if (input.buffer == nullptr || is_read_outside(schedule, input.buffer, loop)) return nullptr;
  const auto on_buffer = [&](const Value& other) { return other.buffer == input.buffer; };
  if (std::count_if(loop.values.begin(), loop.values.end(), on_buffer) != 1) return nullptr;
  Stage* product = nullptr;
  for (Stage* stage : schedule.stages) {
    if (!on_buffer(stage->output())) continue;
    if (product != nullptr || stage->kind != Stage::Kind::product) return nullptr;
    product = stage;
  }
  return product != nullptr && coincide_flat(input, product->output()) ? product : nullptr;
}

inline void fold_product_sum(Schedule& schedule, Loop& loop) {
  std::pmr::vector<Stage*> products(schedule.stages.get_allocator());
  for (const Value& input : loop.inputs()) {
    products.push_back(private_product(schedule, input, loop));
    if (products.back() == nullptr) return;
  }
  if (!loop.fold.into(loop.fold.weights, products)) return;

  // No user's tensor is written within a sum, so its products can all wait until the loop's turn.
  auto& stages = schedule.stages;
  for (Stage* product : products) {
    product->output().buffer = loop.output().buffer;
    stages.erase(std::find(stages.begin(), stages.end(), product));
    stages.insert(std::find(stages.begin(), stages.end(), &loop), product);
  }
  stages.erase(std::find(stages.begin(), stages.end(), &loop));
}

inline bool fold_product_sums(Schedule& schedule) {
  const std::pmr::vector<Stage*> stages(schedule.stages, schedule.stages.get_allocator());
  for (Stage* stage : stages) {
    if (stage->is_loop() && static_cast<Loop*>(stage)->fold.into != nullptr) {
      fold_product_sum(schedule, *static_cast<Loop*>(stage));
    }
  }
  return schedule.stages.size() < stages.size();
}

}  // namespace weft::detail::inline WEFT_ISA
