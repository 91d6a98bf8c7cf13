#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph/compile.hpp>
#include <weft/graph/planning/executable.hpp>
#include <weft/graph/trace.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// The traces and plans of one compiled function. A trace serves one set of shapes and element
/// types; a plan also depends on strides and on which arguments are donated.
class PlanCache {
 public:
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
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      if (variant->parameters[k].node->is_differentiated && arguments[k].node)
        arguments[k].node->is_differentiated.store(true, std::memory_order_relaxed);
    }
    if (!executable) executable = plan_for(*variant);
    if (profile != nullptr) *profile = plan_for(*variant)->describe();
    CallOrigins origins(variant->trace->dependences, arguments);
    const auto deliver_data = [&](DType dtype, Data&& data) {
      deliver(Handle::array(origins.leaf(dtype, std::move(data))));
    };
    executable->run(arguments, deliver_data, profile, &memory_);
    lock.lock();
    variant->idle.push_back(std::move(executable));
  }

  Plan describe(Arguments arguments, Tracer tracer) {
    const std::lock_guard lock(mutex_);
    return plan_for(*variant_for(arguments, tracer))->describe();
  }

 private:
  struct Variant {
    std::shared_ptr<const Trace> trace;
    std::vector<Parameter> parameters;
    std::vector<std::unique_ptr<Executable>> idle = {};  // As many as have run at once.
  };

  std::unique_ptr<Executable> plan_for(const Variant& variant) const {
    return std::make_unique<Executable>(variant.trace->results, variant.parameters, choice_);
  }

  static bool suits(const NodePtr& parameter, const CallArgument& argument) {
    return parameter->dtype == argument.dtype && parameter->shape() == argument.data().layout.shape;
  }

  /// The entry that `fits`, or one that `make` adds, moved to the front.
  template <class Entry, class Fits, class Make>
  const std::shared_ptr<Entry>& recent(std::list<std::shared_ptr<Entry>>& entries, const Fits& fits,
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

  /// All of them, since they hold old values.
  void forget_outdated_traces() {
    traces_.remove_if([](const auto& trace) { return !trace->captures.are_unchanged(); });
    forget_variants_without_trace();
  }

  void forget_variants_without_trace() {
    variants_.remove_if([&](const std::shared_ptr<Variant>& variant) {
      return std::find(traces_.begin(), traces_.end(), variant->trace) == traces_.end();
    });
  }

  std::shared_ptr<Variant> variant_for(Arguments arguments, Tracer tracer) {
    const auto fits = [&](const std::shared_ptr<Variant>& variant) {
      const auto is_as = [](const Parameter& p, const CallArgument& a) {
        return suits(p.node, a) && p.strides == a.data().layout.strides && p.donated == a.donated;
      };
      return std::ranges::equal(variant->parameters, arguments, is_as) &&
             variant->trace->captures.are_unchanged();
    };
    const auto& found = recent(variants_, fits, [&] {
      forget_outdated_traces();
      auto variant = std::make_shared<Variant>(Variant{trace_for(arguments, tracer), {}});
      for (std::size_t k = 0; k < arguments.size(); ++k) {
        variant->parameters.push_back({variant->trace->parameters[k],
                                       arguments[k].data().layout.strides, arguments[k].donated});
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
    auto trace = recent(traces_, fits, [&] {
      return std::make_shared<const Trace>(arguments, tracer, Closure::open, choice_, memory_);
    });
    forget_variants_without_trace();
    return trace;
  }

  RuleChoice choice_;
  std::size_t capacity_;
  SharedMemory memory_;
  std::mutex mutex_;
  std::list<std::shared_ptr<const Trace>> traces_;
  std::list<std::shared_ptr<Variant>> variants_;
};

WEFT_COMPILED CachedPlans::CachedPlans(const RuleChoice& choice, std::size_t capacity)
    : cache_(std::make_shared<PlanCache>(choice, capacity)) {}

WEFT_COMPILED void CachedPlans::run(std::span<const CallArgument> arguments, Tracer tracer,
                                    FunctionRef<void(Array)> deliver, Plan* profile) const {
  cache_->run(arguments, tracer, deliver, profile);
}

WEFT_COMPILED Plan CachedPlans::describe(std::span<const CallArgument> arguments,
                                         Tracer tracer) const {
  return cache_->describe(arguments, tracer);
}

}  // namespace weft::detail::inline WEFT_ABI::graph
