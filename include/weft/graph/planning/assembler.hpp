#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/planning/block_program.hpp>
#include <weft/graph/planning/groups.hpp>
#include <weft/ops/ordering.hpp>
#include <weft/plan/bounded_sum.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// Makes `program` run `maps`, of which the last gives the result, reusing scratch slots as their
/// values die. What it reads from outside goes into `inputs`.
inline void assemble(BlockProgram& program, const Grouping& graph,
                     std::span<const std::size_t> maps, FunctionRef<Value(std::size_t)> consume,
                     std::vector<Value>& inputs) {
  using Kind = Operator::Kind;
  const auto node = [&](std::size_t i) -> const Node& { return *graph.items[i].node; };
  AddressMap<std::size_t> slot_of;
  const auto is_inside = [&](std::size_t i) {
    return graph.is(i, Kind::constant) || std::binary_search(maps.begin(), maps.end(), i);
  };

  for (const std::size_t i : maps) {
    for (const std::size_t input : graph.inputs(i)) {
      if (is_inside(input)) continue;
      const Value read = consume(input);
      if (slot_of.contains(&node(input))) continue;
      inputs.push_back(read);
      slot_of[&node(input)] = inputs.size();
    }
  }
  program.outside = inputs.size() + 1;

  AddressMap<std::size_t> reads_left;
  std::vector<std::size_t> free_slots;
  const auto element_size = [&](std::size_t i) { return info_of(node(i).dtype).size; };
  const auto take_slot = [&](std::size_t i) {
    program.widest = std::max(program.widest, element_size(i));
    if (free_slots.empty())
      return inputs.size() + static_cast<std::size_t>(++program.scratch_slots);
    const std::size_t slot = free_slots.back();
    free_slots.pop_back();
    return slot;
  };
  for (const std::size_t i : maps) {
    BlockProgram::Step step{
        node(i).op->kernel(), {i == maps.back() ? 0 : take_slot(i)}, {element_size(i)}};
    std::vector<std::size_t> finished;
    std::span<const std::size_t> read = graph.inputs(i);
    if (read.size() == 2 && graph.is(read[1], Kind::constant)) {
      const MapKernel unary = node(i).op->kernel_for(node(read[1]).op->attributes(), step.kept);
      if (unary.run != nullptr) {
        step.kernel = unary;
        read = read.first(1);
      }
    }
    for (const std::size_t input : read) {
      step.sizes.push_back(element_size(input));
      if (graph.is(input, Kind::constant) && step.kernel.takes_repeating(step.slots.size())) {
        step.slots.push_back(BlockProgram::first_scalar + program.scalars.size());
        program.scalars.push_back(node(input).op->attributes());
        continue;
      }
      if (graph.is(input, Kind::constant)) {
        finished.push_back(take_slot(input));
        program.steps.push_back(
            {node(input).op->kernel(), {finished.back()}, {element_size(input)}});
        step.slots.push_back(finished.back());
        continue;
      }
      step.slots.push_back(slot_of[&node(input)]);
      if (is_inside(input) && --reads_left[&node(input)] == 0)
        finished.push_back(step.slots.back());
    }
    slot_of[&node(i)] = step.slots[0];
    reads_left[&node(i)] = graph.items[i].uses;
    free_slots.insert(free_slots.end(), finished.begin(), finished.end());
    program.steps.push_back(std::move(step));
  }
}

/// Makes `sum` describe the program that was assembled from `maps`, or returns false.
inline bool describe_sum(const BlockProgram& program, const Grouping& graph,
                         std::span<const std::size_t> maps, BoundedSum& sum) {
  const DType dtype = graph.items[maps.back()].node->dtype;
  if (program.steps.size() != maps.size() || !is_floating(dtype)) return false;
  const auto operand = [&](std::size_t slot) -> BoundedSum::Operand {
    if (slot >= BlockProgram::first_scalar)
      return {program.scalars[slot - BlockProgram::first_scalar]};
    return {nullptr, slot < program.outside ? slot : 0};
  };
  const auto extend = [&](SumStep step, BoundedSum::Operand other) {
    return dtype == DType::float32 ? sum.extend<float>(step, other)
                                   : sum.extend<double>(step, other);
  };
  std::size_t so_far = program.steps[0].slots[1];
  if (!extend(SumStep::add, operand(so_far))) return false;
  for (std::size_t k = 0; k < maps.size(); ++k) {
    const Node& node = *graph.items[maps[k]].node;
    const SumStep step = node.is<ops::Add>()       ? SumStep::add
                         : node.is<ops::Relu>()    ? SumStep::relu
                         : node.is<ops::Maximum>() ? SumStep::maximum
                         : node.is<ops::Minimum>() ? SumStep::minimum
                                                   : SumStep::none;
    const std::vector<std::size_t>& slots = program.steps[k].slots;
    // Only addition commutes to the bit: a maximum picks between zeros by their order.
    const bool is_second = step == SumStep::add && slots[2] == so_far;
    if (!is_second && slots[1] != so_far) return false;
    if (!extend(step, operand(is_second ? slots[1] : slots.back()))) return false;
    so_far = slots[0];
  }
  return true;
}

}  // namespace weft::detail::inline WEFT_ABI::graph
