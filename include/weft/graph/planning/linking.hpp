#pragma once

#include <algorithm>
#include <exception>
#include <new>
#include <span>
#include <string>

#include <weft/core/address_map.hpp>
#include <weft/graph/planning/append.hpp>
#include <weft/graph/planning/executable.hpp>
#include <weft/graph/planning/lowering.hpp>
#include <weft/graph/rewriting/simplify.hpp>
#include <weft/plan/epilogues.hpp>
#include <weft/plan/pick_first.hpp>
#include <weft/plan/piecewise_reads.hpp>
#include <weft/plan/shared_pass.hpp>

// Takes a graph through each step of planning, to an Executable.
namespace weft::detail::inline WEFT_ABI::graph {

WEFT_COMPILED Executable::Executable(std::span<const NodePtr> roots,
                                     std::span<const Parameter> parameters,
                                     const RuleChoice& choice)
    : roots_(Simplifier(choice, fired_).run(roots)) {
  schedule_.will_be_described = true;
  for (const std::string& rule : fired_) schedule_.fired(rule);
  schedule_.allows_winograd = choice.allows(rules::winograd.name);
  lower(parameters, choice);
  for (const Result& result : results_) result.value.buffer->is_temporary = false;
  if (choice.allows(rules::fuse_maps.name)) {
    pick_before_maps(schedule_);
    read_pieces_in_place(schedule_);
  }
  if (choice.allows(rules::fuse_epilogue.name)) attach_epilogues(schedule_);
  if (choice.allows(rules::fuse_rows.name) && share_passes(schedule_)) {
    const auto shares_rows = [](const Stage* stage) { return stage->kind == Stage::Kind::reduce; };
    const bool has_reductions =
        std::any_of(schedule_.stages.begin(), schedule_.stages.end(), shares_rows);
    schedule_.fired(has_reductions ? rules::fuse_rows.name : rules::fuse_statements.name);
  }
  AddressSet returned;
  for (const Result& result : results_) returned.insert(result.value.buffer);
  memory_.assign(schedule_, returned, foreign_);
  for (Result& result : results_) {
    if (result.given != nullptr || result.argument != MemoryPlan::no_argument) continue;
    result.slot = &memory_.slot(*result.value.buffer);
    result.slot->is_returned = true;
  }
  AddressSet later;
  for (std::size_t k = results_.size(); k-- > 0;)
    results_[k].is_last_in_slot = later.insert(results_[k].slot);
  constexpr Index most_own_bytes = 4096;
  Index bytes = 0;
  for (const MemoryPlan::Slot& slot : memory_.slots) bytes += slot.is_returned ? 0 : slot.bytes;
  wants_workspace_ |= bytes > most_own_bytes;
}

WEFT_COMPILED void Executable::lower(std::span<const Parameter> parameters,
                                     const RuleChoice& choice) {
  AddressMap<Value> arguments;
  for (const Parameter& parameter : parameters) {
    const Value value = input_value(*parameter.node, parameter.strides);
    if (parameter.donated) {
      value.buffer->pinned = false;
      memory_.donate(*value.buffer, argument_buffers_.size());
    } else {
      foreign_.insert(value.buffer);
    }
    arguments[parameter.node.get()] = value;
    argument_buffers_.push_back(value.buffer);
  }

  AddressMap<const Data*> constants;
  const auto leaf = [&](const Node& node) {
    if (node.is(Operator::Kind::parameter)) {
      if (!arguments.contains(&node)) refuse_traced_value();
      return arguments[&node];
    }
    const Value value = input_value(node, node.op ? Dims{} : node.data()->layout.strides);
    const void* const address = node.op ? node.op->attributes() : node.data()->address;
    value.buffer->memory = static_cast<std::byte*>(const_cast<void*>(address));
    foreign_.insert(value.buffer);
    if (!node.op && !node.data()->borrowed) constants[value.buffer] = node.data();
    return value;
  };

  const Grouping graph(roots_, choice);
  Lowering lowering(schedule_, graph, choice, leaf);
  // A scan has a plan of its own inside.
  for (const auto& item : graph.items) wants_workspace_ |= item.node->is(Operator::Kind::custom);
  for (const auto& [value, data] : lowering.produced) {
    foreign_.insert(value.buffer);
    constants[value.buffer] = data;
    produced_.push_back(data);
  }
  for (const std::size_t item : graph.results) {
    if (graph.items[item].node->is<Append>()) {
      const Value whole = arguments[graph.items[item].node->inputs[0].get()];
      const auto position =
          std::ranges::find(argument_buffers_, whole.buffer) - argument_buffers_.begin();
      results_.push_back({.value = whole, .argument = static_cast<std::size_t>(position)});
      continue;
    }
    const Value value = lowering.result(item, [&](const Buffer& buffer) {
      return !foreign_.contains(&buffer) || constants.contains(&buffer);
    });
    results_.push_back(
        {value, constants.value_or(value.buffer, nullptr), !graph.items[item].node->shape_known});
  }
}

WEFT_COMPILED Plan Executable::describe() const { return detail::describe(schedule_); }

WEFT_COMPILED void Executable::run_named(std::span<Stage* const> stages) {
  try {
    run_kernel(stages);
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    std::string names;
    for (const Stage* stage : stages) {
      const std::string fused =
          stage->is_nest() ? operations_of(static_cast<const Nest&>(*stage)) : "";
      names += join(names.empty() ? "" : ", ", fused.empty() ? stage->name : fused);
    }
    std::throw_with_nested(Error(join(names, ": ", error.what())));
  }
}

}  // namespace weft::detail::inline WEFT_ABI::graph
