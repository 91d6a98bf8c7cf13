#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/outputs.hpp>
#include <weft/graph/planning/assembler.hpp>
#include <weft/graph/planning/groups.hpp>
#include <weft/ops/markers.hpp>
#include <weft/plan/merge_assignments.hpp>
#include <weft/plan/product_sum.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// Turns pure values into stages that write buffers. The order of the stages is the ordering:
/// a buffer is overwritten only by a stage that comes after every reader of its old contents.
class Lowering {
 public:
  /// `leaves` gives the value of each node that has data, or is a parameter or a constant.
  Lowering(Schedule& schedule, const Grouping& graph, const RuleChoice& choice,
           FunctionRef<Value(const Node&)> leaves)
      : schedule_(schedule),
        graph_(graph),
        choice_(choice),
        leaves_(leaves),
        in_place_(choice.allows(rules::merge_assignments.name)),
        values_(graph.items.size()) {
    schedule.allows_merging = in_place_;
    for (std::size_t i = 0; i < graph.items.size(); ++i) {
      if (graph.is(i, Kind::output)) wanted_outputs_[node(i).inputs[0].get()].push_back(i);
    }
    for (std::size_t i = 0; i < graph.items.size(); ++i) {
      if (!node(i).op || graph.is(i, Kind::parameter)) {
        define(i, leaves(node(i)));
      } else if (graph.items[i].group == i && !graph.is(i, Kind::constant)) {
        emit(i);
      }
    }
  }

  /// A result, row-major and alone in its buffer unless that is a constant's.
  Value result(std::size_t i, FunctionRef<bool(const Buffer&)> can_be_returned) {
    const Value found = value(i);
    if (graph_.is(i, Kind::output) && is_produced_.contains(found.buffer)) return found;
    if (found.fills_buffer() && can_be_returned(*found.buffer)) return found;
    const Value home = schedule_.temporary(*found.dtype, found.extents(), {});
    schedule_.add_copy(home, found);
    // Its kernel may be able to write a result, such as a transposed product, straight there.
    const std::size_t copy = schedule_.stages.size() - 1;
    if (in_place_ && found.buffer->unplanned_reads == 1) Merge(schedule_, copy, true).run();
    return home;
  }

  /// The buffers whose memory their operator finds.
  std::vector<MultiOperator::Output> produced;

 private:
  using Kind = Operator::Kind;
  static constexpr std::size_t nobody = Grouping::nobody;

  const Node& node(std::size_t i) const { return *graph_.items[i].node; }

  void define(std::size_t i, const Value& defined) {
    values_[i] = &schedule_.keep<Value>(defined);
    defined.buffer->unplanned_reads += graph_.items[i].uses;
  }

  /// A constant gets a buffer only when something other than a loop reads it.
  const Value& value(std::size_t i) {
    if (values_[i] == nullptr) define(i, leaves_(node(i)));
    return *values_[i];
  }

  const Value& consume(std::size_t i) {
    --value(i).buffer->unplanned_reads;
    return *values_[i];
  }

  void emit(std::size_t i) {
    const Operator& op = *node(i).op;
    if (op.kind == Kind::map || op.kind == Kind::reduce) return emit_loop(i);
    if (op.kind == Kind::output) return;
    std::vector<Value> inputs;
    for (const std::size_t input : graph_.inputs(i)) inputs.push_back(consume(input));
    if (op.kind == Kind::view) {
      define(i, schedule_.viewed(inputs[0], inputs[0].extents(), op.name,
                                 [&](Layout& layout) { return op.restride(layout); }));
    } else if (op.kind == Kind::custom) {
      emit_custom(i, static_cast<const MultiOperator&>(op), inputs);
    } else if (op.updates_first) {
      emit_update(i, inputs);
    } else {
      define(i, op.emit(schedule_, node(i), inputs));
    }
    if (node(i).is<ops::InPlace>()) insist_in_place(graph_.inputs(i)[0]);
  }

  /// Works in the target's memory if nothing needs that any more.
  void emit_update(std::size_t i, std::span<const Value> inputs) {
    Value updated = node(i).op->emit(schedule_, node(i), inputs);
    Stage& stage = *schedule_.stages.back();
    const Value& target = stage.inputs()[0];  // A private copy, if strides forced one.
    const bool read_twice =
        std::any_of(stage.inputs().begin() + 1, stage.inputs().end(),
                    [&](const Value& other) { return other.buffer == target.buffer; });
    if (!read_twice && can_overwrite(target, node(i), {})) updated = stage.output() = target;
    // A broadcast, such as of zero, has no memory of its own that could have been updated.
    const bool has_memory = inputs[0].size() <= element_count(inputs[0].buffer->shape);
    if (updated.buffer != inputs[0].buffer && has_memory)
      (read_twice ? read_twice_ : copied_updates_).insert(&node(i));
    define(i, updated);
  }

  void insist_in_place(std::size_t update) const {
    const bool reads_twice = read_twice_.contains(&node(update));
    if (!in_place_ || !(reads_twice || copied_updates_.contains(&node(update)))) return;
    const Value& target = *values_[graph_.inputs(update)[0]];
    const auto refuse = [&](const auto&... why) {
      fail(join("in_place: ", node(update).op->name, " cannot overwrite its target of shape ",
                target.shape(), ": ", why...));
    };
    if (reads_twice) refuse("it reads the target through another of its own operands");
    for (std::size_t i = 0; i < graph_.items.size(); ++i) {
      const bool shares = values_[i] != nullptr && values_[i]->buffer == target.buffer;
      if (shares && graph_.items[i].is_result) refuse("the old value is also a result");
      if (graph_.items[i].group <= update || graph_.is(i, Kind::view)) continue;
      for (std::size_t input : graph_.inputs(i)) {
        while (values_[input] == nullptr && graph_.is(input, Kind::view))
          input = graph_.inputs(input)[0];
        if (values_[input] != nullptr && values_[input]->buffer == target.buffer) {
          refuse(node(i).op->name, " reads the old value after the update");
        }
      }
    }
    if (target.buffer->pinned) refuse("the caller's Array or tensor still holds it");
    refuse("it is only a strided view of other memory");
  }

  void emit_custom(std::size_t i, const MultiOperator& op, std::span<const Value> inputs) {
    std::vector<bool> used(op.output_count());
    for (const std::size_t item : wanted_outputs_[&node(i)]) used[output_index(node(item))] = true;
    const std::vector<MultiOperator::Output> outputs =
        op.emit_outputs(schedule_, inputs, used, choice_);
    for (const std::size_t item : wanted_outputs_[&node(i)])
      define(item, outputs[output_index(node(item))].value);
    for (const MultiOperator::Output& output : outputs) {
      if (output.produced != nullptr && is_produced_.insert(output.value.buffer))
        produced.push_back(output);
    }
  }

  /// Whether a stage may write its result over `old`, which it reads exactly and last.
  bool can_overwrite(const Value& old, const Node& result, std::span<const Value> inputs) const {
    const Buffer& buffer = *old.buffer;
    if (!in_place_ || buffer.pinned || buffer.unplanned_reads > 0 ||
        old.shape() != result.shape() || old.dtype != &info_of(result.dtype) ||
        !old.fills_buffer()) {
      return false;
    }
    return std::all_of(inputs.begin(), inputs.end(), [&](const Value& input) {
      return input.buffer != old.buffer || coincide(input, old);
    });
  }

  /// Lets the product just added do `other + alpha * product` by itself, in the buffer of `other`.
  bool accumulate(std::size_t root) {
    const std::size_t side = graph_.items[root].accumulator;
    const Grouping::ScaledProduct product = graph_.scaled_product(graph_.inputs(root)[1 - side]);
    const std::size_t other = graph_.inputs(root)[side];
    const Value sum = value(other);
    const auto fold = [&](auto alpha) {
      return fold_into_product(schedule_, value(product.term), alpha, &sum);
    };
    const double alpha = node(root).is<ops::Add>() ? product.scale : -product.scale;
    --sum.buffer->unplanned_reads;
    if (!can_overwrite(sum, node(root), {}) ||
        !(node(root).dtype == DType::float32 ? fold(static_cast<float>(alpha)) : fold(alpha))) {
      ++sum.buffer->unplanned_reads;
      return false;
    }
    schedule_.fired(rules::gemm.name);
    define(root, sum);
    return true;
  }

  bool casts_bytes(std::size_t map) const {
    const DType from = node(graph_.inputs(map)[0]).dtype;
    return node(map).op->kernel().only_converts && (from == DType::boolean || from == DType::uint8);
  }

  void emit_loop(std::size_t root) {
    std::vector<std::size_t> maps;
    for (std::size_t i = graph_.items[root].next_member; i != nobody;
         i = graph_.items[i].next_member) {
      if (graph_.is(i, Kind::map)) {
        maps.push_back(i);
      } else {
        emit(i);  // A product has waited until now, so that the loop can be its epilogue.
      }
    }
    if (graph_.items[root].accumulator != nobody && accumulate(root)) return;

    const bool reduces = graph_.is(root, Kind::reduce);
    if (maps.size() > (reduces ? 1U : 0U)) schedule_.fired(rules::fuse_maps.name);
    if (reduces && !maps.empty()) schedule_.fired(rules::fuse_into_reduction.name);
    if (!reduces) maps.push_back(root);
    const bool sums_bytes = node(root).op->sums_bytes && !maps.empty() && casts_bytes(maps.back());
    const std::size_t reader = sums_bytes ? maps.back() : root;
    if (sums_bytes) maps.pop_back();

    std::vector<Value> inputs;
    MapKernel kernel;
    const BoundedSum* sum = nullptr;
    if (maps.empty()) {
      inputs.push_back(consume(graph_.inputs(reader)[0]));
    } else {
      auto& program = schedule_.keep<BlockProgram>();
      assemble(program, graph_, maps, [&](std::size_t i) { return consume(i); }, inputs);
      kernel = program.kernel();
      if (BoundedSum found; describe_sum(program, graph_, maps, found))
        sum = &schedule_.keep<BoundedSum>(found);
    }
    const std::span<Value> operands = schedule_.values(inputs.size() + 1);
    std::copy(inputs.begin(), inputs.end(), operands.begin() + 1);
    if (reduces)
      return define(root,
                    node(root).op->reduce(schedule_, kernel, sums_bytes, operands, node(root)));

    // Of the buffers that could be reused, the last stage's lets the loop be its epilogue.
    const Value* reused = nullptr;
    for (const Value& input : inputs) {
      const bool is_latest =
          !schedule_.stages.empty() && schedule_.stages.back()->output().buffer == input.buffer;
      if ((reused == nullptr || is_latest) && can_overwrite(input, node(root), inputs))
        reused = &input;
    }
    operands[0] = reused != nullptr
                      ? *reused
                      : schedule_.temporary(info_of(node(root).dtype), node(root).shape(),
                                            {"result of ", node(root).op->name});
    define(root, operands[0]);
    schedule_.add_loop(kernel, operands).sum = sum;
  }

  Schedule& schedule_;
  const Grouping& graph_;
  const RuleChoice& choice_;
  FunctionRef<Value(const Node&)> leaves_;
  bool in_place_;
  std::vector<const Value*> values_;
  AddressSet is_produced_;
  // The updates that had to copy their target: because they read it twice, and the others.
  AddressSet read_twice_;
  AddressSet copied_updates_;
  AddressMap<std::vector<std::size_t>> wanted_outputs_;  // The items of each custom operator.
};

}  // namespace weft::detail::inline WEFT_ABI::graph
