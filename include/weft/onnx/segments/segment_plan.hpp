#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph/planning/append.hpp>
#include <weft/graph/planning/executable.hpp>
#include <weft/graph/rewriting/substitute.hpp>
#include <weft/graph/trace.hpp>
#include <weft/onnx/segments/call_state.hpp>
#include <weft/onnx/segments/key.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// A segment for one set of shapes: its graph, and what that is planned to for the strides and the
/// donations that it meets.
class SegmentPlan {
 public:
  /// `tracer` gets a stand-in for each operand, and gives the model's `outputs` first.
  SegmentPlan(const SegmentInputs& operands, std::size_t outputs,
              FunctionRef<Values(const Arrays&)> tracer, graph::SharedMemory& memory) {
    const auto stored_results = [&](const Arrays& stand_ins) {
      Arrays results;
      for (const OnnxValue& value : tracer(stand_ins)) {
        const bool is_known = !is_traced(value.stored()) && value.size() <= Index{max_rank};
        forms_.push_back({nullptr, value.type(), value.order(), is_known});
        results.push_back(value.stored());
      }
      return results;
    };
    graph::Trace trace(arguments_of(operands), stored_results, graph::Closure::closed,
                       graph::standard_choice(), memory);
    parameters_ = std::move(trace.parameters);
    results_ = std::exchange(trace.results, {});
    grow_caches_in_place(outputs, operands);
    for (const graph::NodePtr& node : graph::inputs_first(results_)) {
      if (!node->op && node->data()->storage.is_only_owner())
        own_bytes += node->shape().product() * info_of(node->dtype).size;
    }
  }

  /// Gives nothing unless the report says that it runs.
  std::vector<HeldValue> run(const SegmentInputs& operands, graph::SharedMemory& memory,
                             const Report& report) {
    std::vector<graph::CallArgument> arguments = arguments_of(operands);
    for (const Cache& cache : caches_)
      arguments.emplace_back(cache.dtype, grown(cache, arguments[cache.past].data(), report),
                             false);
    Plan described;
    if (report.plan != nullptr) described = planned(arguments)->describe();
    std::vector<HeldValue> results;
    if (report.runs) results = execute(arguments, memory, report.plan ? &described : nullptr);
    if (report.plan != nullptr) report.add(std::move(described));
    return results;
  }

  /// Of the constants that follow from the shapes, such as masks.
  Index own_bytes = 0;

 private:
  using Concatenate = ops::Join<false>;

  /// A cache's strides change with its room, and a donation fails while a result shares the memory.
  static constexpr std::size_t most_variants = 4;

  /// An output that is an input with more rows. Its room is a further parameter.
  struct Cache {
    std::size_t past;
    std::size_t axis;
    Index length;
    DType dtype;
  };

  struct Variant {
    std::string key;
    std::vector<std::unique_ptr<graph::Executable>> idle;  // As many as have run at once.
  };

  static std::vector<graph::CallArgument> arguments_of(const SegmentInputs& operands) {
    std::vector<graph::CallArgument> arguments;
    arguments.reserve(operands.size());
    for (const SegmentInput& operand : operands)
      arguments.emplace_back(operand.held.leaf, operand.is_donated);
    return arguments;
  }

  /// A cache of a type without kernels of its own is widened for its join, and narrowed after it.
  void grow_caches_in_place(std::size_t outputs, const SegmentInputs& operands) {
    AddressMap<graph::NodePtr> grown;
    for (const graph::NodePtr& output : std::span(results_).first(outputs)) {
      const graph::NodePtr join = under_cast(output);
      if (!join->is<Concatenate>() || grown.contains(join.get()) ||
          computed_type(output->dtype) != join->dtype) {
        continue;
      }
      if (const graph::NodePtr append = appended(*join, output->dtype, operands)) {
        grown[join.get()] = graph::cast_node(append, join->dtype);
        grown[output.get()] = append;
      }
    }
    if (!grown.empty()) results_ = graph::substituted(results_, grown);
  }

  /// Null unless `join` extends an input of that type along an axis of open extent.
  graph::NodePtr appended(const graph::Node& join, DType dtype, const SegmentInputs& operands) {
    const Dims& shape = join.shape();
    const std::size_t axis = checked_axis("axis", join.op->as<Concatenate>().axis, shape);
    const std::size_t past = position_of(under_cast(join.inputs[0]));
    if (join.inputs.size() != 2 || past >= operands.size() || parameters_[past]->dtype != dtype ||
        !operands[past].held.open_axes.contains(axis) || shape.product() == 0) {
      return nullptr;
    }
    caches_.push_back({past, axis, shape[axis], dtype});
    parameters_.push_back(graph::parameter(dtype, shape));
    const auto append = std::make_shared<graph::Node>(
        std::make_shared<graph::Append>(axis),
        std::vector{parameters_.back(), graph::cast_node(join.inputs[1], dtype)}, dtype, shape);
    append->serial = join.serial;
    return append;
  }

  std::size_t position_of(const graph::NodePtr& parameter) const {
    return static_cast<std::size_t>(std::ranges::find(parameters_, parameter) -
                                    parameters_.begin());
  }

  static graph::Data grown(const Cache& cache, const graph::Data& past, const Report& report) {
    const auto start = std::chrono::steady_clock::now();
    Growth growth(cache.dtype, past, cache.axis, cache.length);
    if (report.plan != nullptr && !growth.is_in_place) {
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      report.plan->kernels.push_back(
          {"copy",
           join("copy of ", name_of(cache.dtype), " ", past.layout.shape, " into a new cache"),
           elapsed.count()});
    }
    return std::move(growth.data);
  }

  std::unique_ptr<graph::Executable> planned(std::span<const graph::CallArgument> arguments) const {
    std::vector<graph::Parameter> parameters;
    parameters.reserve(arguments.size());
    for (std::size_t k = 0; k < arguments.size(); ++k)
      parameters.push_back(
          {parameters_[k], arguments[k].data().layout.strides, arguments[k].donated});
    return std::make_unique<graph::Executable>(results_, parameters, graph::standard_choice());
  }

  /// The lock must be held.
  Variant& variant_for(const std::string& key) {
    const auto found = std::ranges::find(variants_, key, &Variant::key);
    if (found != variants_.end()) {
      variants_.splice(variants_.begin(), variants_, found);
    } else {
      variants_.push_front({key, {}});
      if (variants_.size() > most_variants) variants_.pop_back();
    }
    return variants_.front();
  }

  std::vector<HeldValue> execute(std::span<const graph::CallArgument> arguments,
                                 graph::SharedMemory& memory, Plan* profile) {
    Key key;
    for (const graph::CallArgument& argument : arguments)
      key.add(argument.data().layout.strides, argument.donated);
    std::unique_lock lock(mutex_);
    std::unique_ptr<graph::Executable> executable;
    if (auto& idle = variant_for(key.bytes).idle; !idle.empty()) {
      executable = std::move(idle.back());
      idle.pop_back();
    }
    lock.unlock();
    if (!executable) executable = planned(arguments);

    std::vector<HeldValue> results = forms_;
    std::size_t next = 0;
    const auto deliver = [&](DType dtype, graph::Data&& data) {
      results[next++].leaf = graph::make_leaf(dtype, std::move(data));
    };
    executable->run(arguments, deliver, profile, &memory);
    lock.lock();
    variant_for(key.bytes).idle.push_back(std::move(executable));
    return results;
  }

  std::vector<graph::NodePtr> parameters_;  // One for each operand, then one for each cache.
  std::vector<graph::NodePtr> results_;
  std::vector<HeldValue> forms_;  // The results without their memory.
  std::vector<Cache> caches_;
  std::mutex mutex_;
  std::list<Variant> variants_;  // The most recently used first.
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
