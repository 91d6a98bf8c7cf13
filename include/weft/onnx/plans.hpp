#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/onnx/segments/segment_plan.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// The plans of one family of segments. Tracing finds out which operands are *decisive*: importing
/// has to read their values, as it does a shape's, or computes on weights alone. Those are
/// constants in a plan, and part of its key.
class Plans {
 public:
  /// Imports a segment, given an Array for each operand.
  using Build = FunctionRef<Values(const Arrays&)>;

  /// `capacity` counts calls, in each of which the family has `members` segments.
  Plans(std::size_t capacity, std::size_t members, graph::SharedMemory& memory)
      : capacity_(capacity), members_(members), memory_(memory) {}

  /// The first results of `build` are the model's `outputs`.
  std::vector<HeldValue> run(SegmentInputs& operands, std::size_t outputs, Build build,
                             const Report& report) {
    for (;;) {
      const std::vector<bool> is_constant = constants_among(operands);
      bool follows_data = follows_draws_;
      for (std::size_t k = 0; k < operands.size(); ++k) {
        if (!is_constant[k] || operands[k].is_weight) continue;
        follows_data |= operands[k].held.leaf->shape().product() > Key::most_elements;
        operands[k].is_donated = false;
      }
      if (follows_data) return run_unplanned(operands, build, report);
      if (const auto plan = plan_for(operands, is_constant, outputs, build))
        return plan->run(operands, memory_, report);
    }
  }

 private:
  /// What plans beyond the last two may hold in constants of their own.
  static constexpr Index most_own_bytes = Index{8} << 20U;

  /// Widening so few integers at each call costs less than a plan for each layer.
  static constexpr Index most_zero_points = 16384;

  struct Entry {
    std::string key;
    std::mutex tracing;
    std::shared_ptr<SegmentPlan> plan;
    Index own_bytes = 0;  // Under the lock of the list.
  };

  std::vector<bool> constants_among(const SegmentInputs& operands) {
    std::vector<bool> is_constant;
    const std::lock_guard lock(mutex_);
    for (const SegmentInput& operand : operands)
      is_constant.push_back(operand.held.is_known || decisive_.contains(operand.place));
    return is_constant;
  }

  static std::vector<HeldValue> run_unplanned(const SegmentInputs& operands, Build build,
                                              const Report& report) {
    Arrays arrays;
    for (const SegmentInput& operand : operands) arrays.push_back(operand.held.array());
    const Values values = build(arrays);
    arrays.clear();
    for (const OnnxValue& value : values) arrays.push_back(value.stored());
    if (report.plan != nullptr) report.add(report.runs ? profile(arrays) : explain(arrays));
    if (!report.runs) return {};
    std::vector<HeldValue> results;
    for (const Array& array : eval(arrays)) {
      const OnnxValue& value = values[results.size()];
      results.push_back({graph::Handle::node(array), value.type(), value.order()});
    }
    return results;
  }

  /// Null if more operands turn out to be decisive.
  std::shared_ptr<SegmentPlan> plan_for(const SegmentInputs& operands,
                                        const std::vector<bool>& is_constant, std::size_t outputs,
                                        Build build) {
    const std::shared_ptr<Entry> entry = entry_for(key_of(operands, is_constant));
    const std::lock_guard only_tracer(entry->tracing);
    if (entry->plan) return entry->plan;

    std::vector<graph::NodePtr> parameters;
    const auto tracer = [&](Arrays arrays) {
      parameters = graph::nodes_of(arrays);
      for (std::size_t k = 0; k < arrays.size(); ++k) {
        if (is_constant[k]) arrays[k] = operands[k].held.array();
      }
      Values results = build(arrays);
      refuse_work_on_weights(results, operands, parameters);
      return results;
    };
    try {
      entry->plan = std::make_shared<SegmentPlan>(operands, outputs, tracer, memory_);
    } catch (const ValuesNeeded& needed) {
      const std::lock_guard lock(mutex_);
      entries_.remove(entry);
      if (!learn(needed, operands, parameters)) throw;
      return nullptr;
    }
    const std::lock_guard lock(mutex_);
    entry->own_bytes = entry->plan->own_bytes;
    drop_heavy_entries();
    return entry->plan;
  }

  /// False if the values are those of the user's own trace.
  bool learn(const ValuesNeeded& needed, const SegmentInputs& operands,
             std::span<const graph::NodePtr> parameters) {
    bool is_ours = needed.parameters.empty();
    if (is_ours) follows_draws_ = true;
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      if (std::ranges::count(needed.parameters, parameters[k]) == 0) continue;
      decisive_.insert(operands[k].place);
      members_differ_ |= operands[k].is_weight;
      is_ours = true;
    }
    return is_ours;
  }

  /// Each call would repeat it, while on constants it is done once.
  static void refuse_work_on_weights(const Values& results, const SegmentInputs& operands,
                                     std::span<const graph::NodePtr> parameters) {
    AddressMap<graph::NodePtr> weight_under;  // Of weights and their views.
    bool has_weights = false;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (operands[k].is_weight) weight_under[parameters[k].get()] = parameters[k];
      has_weights |= operands[k].is_weight;
    }
    if (!has_weights) return;
    std::vector<graph::NodePtr> roots;
    for (const OnnxValue& result : results) roots.push_back(graph::Handle::node(result.stored()));
    const auto is_untraced = [](const graph::Node& node) { return !node.traced; };
    for (const graph::NodePtr& node : graph::inputs_first(roots, is_untraced)) {
      if (!node->traced || node->op->is_traced) continue;
      std::vector<graph::NodePtr> read;
      for (const graph::NodePtr& input : node->inputs) {
        if (input->traced) read.push_back(weight_under.value_or(input.get(), nullptr));
      }
      if (std::ranges::count(read, nullptr) > 0) continue;
      const bool is_slight =
          category(node->dtype) == integer_category && node->shape().product() <= most_zero_points;
      if (!node->is(graph::Operator::Kind::view) && !is_slight)
        throw ValuesNeeded("work on weights", read);
      weight_under[node.get()] = read[0];
    }
  }

  static std::string key_of(const SegmentInputs& operands, const std::vector<bool>& is_constant) {
    Key key;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      const HeldValue& held = operands[k].held;
      if (operands[k].is_weight) {
        key.add(is_constant[k] ? held.leaf.get() : nullptr);
        continue;
      }
      key.add(operands[k].place, held.type, held.leaf->dtype, held.leaf->shape(), held.order,
              held.is_given, held.open_axes.bits, bool{is_constant[k]});
      if (is_constant[k]) key.add_values(graph::Handle::node(held.array()));
    }
    return std::move(key.bytes);
  }

  std::shared_ptr<Entry> entry_for(std::string key) {
    const std::lock_guard lock(mutex_);
    const auto found =
        std::ranges::find_if(entries_, [&](const auto& entry) { return entry->key == key; });
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
    } else {
      entries_.push_front(std::make_shared<Entry>());
      entries_.front()->key = std::move(key);
      // Even alike members may meet different shapes, and all of one call's plans must fit.
      if (entries_.size() > members_ && (entries_.size() - 1) / plans_per_call() >= capacity_)
        entries_.pop_back();
    }
    return entries_.front();
  }

  std::size_t plans_per_call() const { return members_differ_ ? members_ : 1; }

  void drop_heavy_entries() {
    Index bytes = 0;
    std::size_t newer = 0;
    entries_.remove_if([&](const std::shared_ptr<Entry>& entry) {
      if (newer++ < 2 * plans_per_call()) return false;
      return (bytes += entry->own_bytes) > most_own_bytes;
    });
  }

  std::size_t capacity_;
  std::size_t members_;
  graph::SharedMemory& memory_;
  std::mutex mutex_;
  std::set<std::size_t> decisive_;             // By place.
  bool members_differ_ = false;                // A weight is decisive.
  std::atomic<bool> follows_draws_ = false;    // Importing has to read random values.
  std::list<std::shared_ptr<Entry>> entries_;  // The most recently used first.
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
