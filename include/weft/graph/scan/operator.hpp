#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph/gradients/backward_pass.hpp>
#include <weft/graph/scan/stage.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// Its outputs are the last carried values, then the stacked results. A gradient adds more of the
/// latter: the values of each step that it needs, so that one forward run serves both.
template <class Lazy>
class ScanOperator final : public MultiOperator {
 public:
  explicit ScanOperator(ScanBody closed)
      : MultiOperator("scan", &type_key<ScanBody>), body_(std::move(closed)) {
    has_effects = body_.has_effects;
    is_traced = has_effects && trace_depth > 0;
  }

  /// The node of a scan whose `inputs` match the parameters that `body` has so far.
  static NodePtr node(ScanBody body, std::vector<NodePtr> inputs, std::uint64_t mark) {
    for (std::size_t k = body.carries; k < body.results.size(); ++k)
      body.results[k] = detached(body.results[k]);
    for (NodePtr& captured : close_over(body, mark)) inputs.push_back(std::move(captured));
    return make_node(std::make_shared<const ScanOperator>(std::move(body)), std::move(inputs),
                     DType::boolean, {0});
  }

  ScanBody body() const {
    const std::lock_guard lock(mutex_);
    return body_;
  }

  /// The position of the output that stacks `value`, a node of the body.
  std::size_t stack(const NodePtr& value) const {
    const std::lock_guard lock(mutex_);
    for (std::size_t k = body_.carries; k < body_.results.size(); ++k) {
      const NodePtr& result = body_.results[k];
      const bool same_output = result->is(Kind::output) && value->is(Kind::output) &&
                               result->inputs == value->inputs && result->op->equals(*value->op);
      if (result == value || same_output || (result->is<ops::Copy>() && result->inputs[0] == value))
        return k;
    }
    body_.results.push_back(detached(value));
    return body_.results.size() - 1;
  }

  bool equals(const Operator& other) const override { return this == &other; }
  std::size_t hash() const override { return reinterpret_cast<std::size_t>(this); }

  std::size_t output_count() const override {
    const std::lock_guard lock(mutex_);
    return body_.results.size();
  }

  ArraySpec output_spec(std::size_t k) const override {
    const std::lock_guard lock(mutex_);
    Dims shape = body_.results[k]->shape();
    if (k >= body_.carries) shape.insert(0, body_.steps);
    return {body_.results[k]->dtype, shape};
  }

  std::vector<Output> emit_outputs(Schedule& schedule, std::span<const Value> inputs,
                                   const std::vector<bool>& used,
                                   const RuleChoice& choice) const override {
    ScanBody needed = body();
    const std::vector<NodePtr> all = std::exchange(needed.results, {});
    std::vector<Output> outputs(used.size());
    std::vector<Value> stage_values;
    const bool reuses = choice.allows(rules::merge_assignments.name);
    for (std::size_t k = 0; k < used.size(); ++k) {
      if (k >= needed.carries && !used[k]) continue;
      const ArraySpec spec = output_spec(k);
      outputs[k].value =
          k < needed.carries && reuses && is_spent(inputs[k], inputs)
              ? inputs[k]
              : schedule.temporary(info_of(spec.dtype), spec.shape,
                                   {k < needed.carries ? "carried by " : "stacked by ", name});
      stage_values.push_back(outputs[k].value);
      needed.results.push_back(all[k]);
    }
    stage_values.insert(stage_values.end(), inputs.begin(), inputs.end());
    const std::span<Value> operands = schedule.values(stage_values.size());
    std::copy(stage_values.begin(), stage_values.end(), operands.begin());
    schedule.add(schedule.keep<ScanStage>(needed, operands, choice));
    return outputs;
  }

  /// Defined in gradient.hpp.
  Gradients pull_back(const NodePtr& self, Gradients result_gradients,
                      const std::vector<bool>& wanted) const override;

 private:
  /// Whether an initial value fills a buffer that nothing else reads, and so can be carried in it.
  static bool is_spent(const Value& initial, std::span<const Value> inputs) {
    const Buffer& buffer = *initial.buffer;
    const auto on_it = [&](const Value& input) { return input.buffer == &buffer; };
    return !buffer.pinned && buffer.unplanned_reads == 0 && initial.fills_buffer() &&
           std::count_if(inputs.begin(), inputs.end(), on_it) == 1;
  }

  mutable std::mutex mutex_;
  mutable ScanBody body_;  // Results are only ever added.
};

inline ScanBody body_of(const Node& scan) {
  return static_cast<const ScanOperator<void>&>(*scan.op).body();
}

}  // namespace weft::detail::inline WEFT_ABI::graph
