#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_set>
#include <utility>
#include <vector>

#include <weft/graph/evaluate.hpp>

namespace weft::detail::inline WEFT_ISA::graph {

/// Evaluates what does not depend on the arguments, so that calls find it as a constant. Views are
/// left, since a broadcast would only grow.
inline void fold_constants(std::span<const NodePtr> results, const RuleChoice& choice) {
  std::vector<NodePtr> constants;
  std::unordered_set<const Node*> seen;
  const auto fold = [&](NodePtr node) {
    if (node->traced) return;
    while (node->data() == nullptr && node->is(Operator::Kind::view)) node = node->inputs[0];
    if (!node->is(Operator::Kind::constant) && seen.insert(node.get()).second)
      constants.push_back(node);
  };
  for (const NodePtr& node : inputs_first(results, [](const Node& n) { return !n.traced; })) {
    if (node->traced) std::for_each(node->inputs.begin(), node->inputs.end(), fold);
  }
  std::for_each(results.begin(), results.end(), fold);
  evaluate(constants, choice);
}

/// The traces and plans of one compiled function. A trace serves one set of shapes and element
/// types; a plan also depends on strides and on which arguments are donated.
class PlanCache {
 public:
  using Tracer = FunctionRef<Arrays(const Arrays&)>;
  using Arguments = std::span<const CallArgument>;

  PlanCache(RuleChoice choice, std::size_t capacity)
      : choice_(std::move(choice)), capacity_(capacity) {
    if (capacity == 0) fail("compile: the cache must hold at least one plan");
  }

  void run(Arguments arguments, Tracer tracer, FunctionRef<void(Array)> deliver, Plan* profile) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Variant> variant = variant_for(arguments, tracer);
    std::unique_ptr<Executable> executable;
    if (!variant->idle.empty()) {
      executable = std::move(variant->idle.back());
      variant->idle.pop_back();
    }
    lock.unlock();
    if (!executable) executable = plan_for(*variant);
    executable->run(
        arguments,
        [&](DType dtype, Data data) { deliver(Handle::array(make_leaf(dtype, std::move(data)))); },
        profile);
    lock.lock();
    variant->idle.push_back(std::move(executable));
  }

  Plan describe(Arguments arguments, Tracer tracer) {
    const std::lock_guard lock(mutex_);
    return plan_for(*variant_for(arguments, tracer))->describe();
  }

 private:
  struct Trace {
    std::vector<NodePtr> parameters;
    std::vector<NodePtr> results;
  };

  struct Variant {
    std::shared_ptr<const Trace> trace;
    std::vector<Parameter> parameters;
    std::vector<std::unique_ptr<Executable>> idle = {};  // As many as have run at once.
  };

  std::unique_ptr<Executable> plan_for(const Variant& variant) const {
    return std::make_unique<Executable>(variant.trace->results, variant.parameters, choice_);
  }

  static bool suits(const NodePtr& parameter, const CallArgument& argument) {
    return parameter->dtype == argument.dtype && parameter->shape() == argument.data.layout.shape;
  }

  /// The entry that `fits`, or one that `make` adds, moved to the front.
  template <class Entry, class Fits, class Make>
  std::shared_ptr<Entry> recent(std::list<std::shared_ptr<Entry>>& entries, const Fits& fits,
                                const Make& make) {
    const auto found = std::find_if(entries.begin(), entries.end(), fits);
    if (found != entries.end()) {
      entries.splice(entries.begin(), entries, found);
    } else {
      entries.push_front(make());
      if (entries.size() > capacity_) entries.pop_back();
    }
    return entries.front();
  }

  std::shared_ptr<Variant> variant_for(Arguments arguments, Tracer tracer) {
    const auto fits = [&](const std::shared_ptr<Variant>& variant) {
      return std::ranges::equal(
          variant->parameters, arguments, [](const Parameter& p, const CallArgument& a) {
            return suits(p.node, a) && p.strides == a.data.layout.strides && p.donated == a.donated;
          });
    };
    auto found = recent(variants_, fits, [&] {
      auto variant = std::make_shared<Variant>(Variant{trace_for(arguments, tracer), {}});
      for (std::size_t k = 0; k < arguments.size(); ++k) {
        variant->parameters.push_back({variant->trace->parameters[k],
                                       arguments[k].data.layout.strides, arguments[k].donated});
      }
      return variant;
    });
    const auto trace = std::find(traces_.begin(), traces_.end(), found->trace);
    if (trace != traces_.end()) traces_.splice(traces_.begin(), traces_, trace);
    return found;
  }

  std::shared_ptr<const Trace> trace_for(Arguments arguments, Tracer tracer) {
    const auto fits = [&](const std::shared_ptr<const Trace>& trace) {
      return std::ranges::equal(trace->parameters, arguments, suits);
    };
    return recent(traces_, fits, [&] { return traced(arguments, tracer); });
  }

  std::shared_ptr<const Trace> traced(Arguments arguments, Tracer tracer) const {
    Trace trace;
    Arrays stand_ins;
    for (const CallArgument& argument : arguments) {
      trace.parameters.push_back(parameter(argument.dtype, argument.data.layout.shape));
      stand_ins.push_back(Handle::array(trace.parameters.back()));
    }
    {
      const Tracing tracing;
      trace.results = nodes_of(tracer(stand_ins));
    }
    fold_constants(trace.results, choice_);
    return std::make_shared<const Trace>(std::move(trace));
  }

  RuleChoice choice_;
  std::size_t capacity_;
  std::mutex mutex_;
  std::list<std::shared_ptr<const Trace>> traces_;
  std::list<std::shared_ptr<Variant>> variants_;
};

}  // namespace weft::detail::inline WEFT_ISA::graph
