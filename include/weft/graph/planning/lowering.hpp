#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/graph/planning/block_program.hpp>
#include <weft/graph/planning/groups.hpp>
#include <weft/kernels/schedule/merge_assignments.hpp>
#include <weft/kernels/schedule/product_stage.hpp>

namespace weft::detail::inline WEFT_ISA::graph {

/// An operator with several outputs, as the planner sees it.
class MultiOperator : public Operator {
 public:
  using Operator::Operator;

  struct Output {
    Value value;
    /// Set if the operator finds the memory itself, when it runs.
    Data* produced = nullptr;
  };

  virtual std::vector<Output> emit_outputs(Schedule& schedule, std::span<const Value> inputs,
                                           const std::vector<bool>& used) const = 0;

  /// The output nodes that still exist.
  std::vector<std::weak_ptr<const Node>> outputs;
};

class OutputOperator : public Operator {
 public:
  explicit OutputOperator(std::size_t position)
      : Operator(Kind::output, "output", &type_key<OutputOperator>), index(position) {}

  bool equals(const Operator& other) const override {
    return index == static_cast<const OutputOperator&>(other).index;
  }

  std::size_t index;
};

/// Turns pure values into stages that write buffers. The order of the stages is the ordering:
/// a buffer is overwritten only by a stage that comes after every reader of its old contents.
class Lowering {
 public:
  /// `leaves` gives the value of each node that has data or is a parameter.
  Lowering(Schedule& schedule, const Grouping& graph, bool works_in_place,
           FunctionRef<Value(const Node&)> leaves)
      : schedule_(schedule), graph_(graph), in_place_(works_in_place), values_(graph.items.size()) {
    for (std::size_t i = 0; i < graph.items.size(); ++i) {
      if (!graph.is(i, Kind::output)) continue;
      const auto& output = static_cast<const OutputOperator&>(*node(i).op);
      wanted_outputs_[graph.inputs(i)[0]].emplace_back(output.index, i);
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
    const bool whole =
        is_row_major(found.layout) && found.layout.size() == found.buffer->shape.product();
    if (produced.contains(found.buffer) && graph_.is(i, Kind::output)) return found;
    if (whole && can_be_returned(*found.buffer)) return found;
    const Value home = schedule_.temporary(*found.dtype, found.shape(), {});
    if (!redirect_last_stage(found, home)) schedule_.add_copy(home, found);
    return home;
  }

  /// The buffers whose memory their operator finds.
  std::unordered_map<const Buffer*, Data*> produced;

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
    if (values_[i] == nullptr) {
      const Value cell = schedule_.temporary(info_of(node(i).dtype), {}, {"a scalar"});
      cell.buffer->pinned = true;
      schedule_.add_loop(node(i).op->kernel(), schedule_.values({cell}));
      define(i, cell);
    }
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
      if (!op.restride(inputs[0].layout)) {
        inputs[0] = schedule_.contiguous(inputs[0], op.name);
        op.restride(inputs[0].layout);
      }
      define(i, inputs[0]);
    } else if (op.kind == Kind::custom) {
      emit_custom(i, static_cast<const MultiOperator&>(op), inputs);
    } else {
      define(i, op.emit(schedule_, node(i), inputs));
    }
  }

  void emit_custom(std::size_t i, const MultiOperator& op, std::span<const Value> inputs) {
    std::vector<bool> used(op.outputs.size());
    for (const auto& [index, item] : wanted_outputs_[i]) used[index] = true;
    const std::vector<MultiOperator::Output> outputs = op.emit_outputs(schedule_, inputs, used);
    for (const auto& [index, item] : wanted_outputs_[i]) define(item, outputs[index].value);
    for (const MultiOperator::Output& output : outputs) {
      if (output.produced != nullptr) produced.emplace(output.value.buffer, output.produced);
    }
  }

  /// Whether a stage may write its result over `old`, which it reads exactly and last.
  bool can_overwrite(const Value& old, const Node& result, std::span<const Value> inputs) const {
    const Buffer& buffer = *old.buffer;
    if (!in_place_ || buffer.pinned || buffer.unplanned_reads > 0 ||
        old.shape() != result.shape() || old.dtype != &info_of(result.dtype) ||
        !is_row_major(old.layout) || old.layout.size() != buffer.shape.product()) {
      return false;
    }
    return std::all_of(inputs.begin(), inputs.end(), [&](const Value& input) {
      return input.buffer != old.buffer || coincide(input, old);
    });
  }

  /// Lets the product just added do `other + alpha * product` by itself, in the buffer of `other`.
  bool accumulate(std::size_t root) {
    const std::size_t side = graph_.items[root].accumulator;
    const auto [term, scale] = graph_.scaled_product(graph_.inputs(root)[1 - side]);
    const std::size_t other = graph_.inputs(root)[side];
    Stage& stage = *schedule_.stages.back();
    Value sum = value(other);
    const bool reads_sum =
        std::any_of(stage.inputs().begin(), stage.inputs().end(),
                    [&](const Value& input) { return input.buffer == sum.buffer; });
    --sum.buffer->unplanned_reads;
    const bool possible = stage.output().buffer == value(term).buffer && !reads_sum &&
                          __builtin_isnormal(static_cast<float>(scale)) &&
                          can_overwrite(sum, node(root), {});
    if (!possible) {
      ++sum.buffer->unplanned_reads;
      return false;
    }
    stage.output().buffer = sum.buffer;
    const auto blend = [&]<class T>(T one) {
      static_cast<ProductStage<T>&>(stage).alpha =
          static_cast<T>(node(root).is<ops::Add>() ? scale : -scale);
      stage.accumulate(&one);
    };
    node(root).dtype == DType::float32 ? blend(1.0F) : blend(1.0);
    schedule_.fired(rules::gemm.name);
    define(root, sum);
    return true;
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

    std::vector<Value> inputs;
    MapKernel kernel;
    if (maps.empty()) {
      inputs.push_back(consume(graph_.inputs(root)[0]));
    } else {
      kernel = assemble(maps, inputs).kernel();
    }
    const std::span<Value> operands = schedule_.values(inputs.size() + 1);
    std::copy(inputs.begin(), inputs.end(), operands.begin() + 1);
    if (reduces)
      return define(root, node(root).op->reduce(schedule_, kernel, operands, node(root)));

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
    schedule_.add_loop(kernel, operands);
  }

  /// The program that runs `maps`, of which the last gives the result. Collects what it reads.
  BlockProgram& assemble(std::span<const std::size_t> maps, std::vector<Value>& inputs) {
    auto& program = schedule_.keep<BlockProgram>();
    std::unordered_map<std::size_t, std::size_t> slot_of;
    const auto is_inside = [&](std::size_t i) {
      return graph_.is(i, Kind::constant) || std::binary_search(maps.begin(), maps.end(), i);
    };
    program.element_sizes.push_back(info_of(node(maps.back()).dtype).size);
    for (const std::size_t i : maps) {
      for (const std::size_t input : graph_.inputs(i)) {
        if (is_inside(input)) continue;
        const Value& read = consume(input);
        if (!slot_of.emplace(input, inputs.size() + 1).second) continue;
        inputs.push_back(read);
        program.element_sizes.push_back(read.dtype->size);
      }
    }

    std::unordered_map<std::size_t, std::size_t> reads_left;
    std::vector<std::size_t> free_slots;
    const auto take_slot = [&](std::size_t i) {
      program.widest = std::max(program.widest, info_of(node(i).dtype).size);
      if (free_slots.empty())
        return inputs.size() + static_cast<std::size_t>(++program.scratch_slots);
      const std::size_t slot = free_slots.back();
      free_slots.pop_back();
      return slot;
    };
    for (const std::size_t i : maps) {
      BlockProgram::Step step{node(i).op->kernel(), {i == maps.back() ? 0 : take_slot(i)}};
      std::vector<std::size_t> finished;
      for (const std::size_t input : graph_.inputs(i)) {
        if (graph_.is(input, Kind::constant)) {
          finished.push_back(take_slot(input));
          program.steps.push_back({node(input).op->kernel(), {finished.back()}});
          step.slots.push_back(finished.back());
          continue;
        }
        step.slots.push_back(slot_of[input]);
        if (is_inside(input) && --reads_left[input] == 0) finished.push_back(slot_of[input]);
      }
      slot_of[i] = step.slots[0];
      reads_left[i] = graph_.items[i].uses;
      free_slots.insert(free_slots.end(), finished.begin(), finished.end());
      program.steps.push_back(std::move(step));
    }
    return program;
  }

  /// Has the last stage write a result, such as a transposed product, straight into its home.
  bool redirect_last_stage(const Value& found, const Value& home) {
    if (!in_place_ || schedule_.stages.empty() || found.buffer->pinned) return false;
    Stage& last = *schedule_.stages.back();
    const auto on_it = [&](const Value& other) { return other.buffer == found.buffer; };
    if (!on_it(last.output()) || found.buffer->unplanned_reads != 1 || last.accumulates ||
        last.kind == Stage::Kind::opaque ||
        std::any_of(last.inputs().begin(), last.inputs().end(), on_it)) {
      return false;
    }
    const std::optional<Value> placed = placed_output(last, found, home);
    if (placed) last.output() = *placed;
    return placed.has_value();
  }

  Schedule& schedule_;
  const Grouping& graph_;
  bool in_place_;
  std::vector<const Value*> values_;
  /// For each custom operator, its output nodes: their position among its outputs, and their item.
  std::unordered_map<std::size_t, std::vector<std::pair<std::size_t, std::size_t>>> wanted_outputs_;
};

}  // namespace weft::detail::inline WEFT_ISA::graph
