#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weft/onnx/signature.hpp>

namespace weft::detail::inline WEFT_ISA::onnx {

/// The plans of one model. Tracing finds out which arguments are *decisive*: importing has to read
/// their values, as it does a shape's. Those are constants in a plan, and part of its key.
class Plans {
 public:
  using Build = FunctionRef<Arrays(const Arguments&)>;

  /// What to do with the arguments: on a kept plan, or else on a graph over their values.
  struct Action {
    FunctionRef<void(graph::PlanCache&, graph::PlanCache::Arguments, graph::PlanCache::Tracer)>
        planned;
    FunctionRef<void(const Arrays&)> unplanned;
  };

  explicit Plans(std::size_t capacity) : capacity_(capacity) {
    if (capacity == 0) fail("the cache must hold at least one plan");
  }

  void perform(Arguments arguments, Build build, const Action& action) {
    std::vector<graph::CallArgument> memory;
    for (Argument& argument : arguments) {
      memory.push_back(graph::call_argument(std::as_const(argument.array)));
      // A kept plan must not hold the caller's history.
      argument.array =
          graph::Handle::array(graph::make_leaf(memory.back().dtype, memory.back().data()));
    }
    for (bool is_done = false; !is_done;) {
      const std::set<Id> decisive = decisive_ids();
      const auto is_large = [&](const Argument& argument) {
        return decisive.contains(argument.id) && argument.array.size() > largest_key;
      };
      if (follows_draws_ || std::ranges::any_of(arguments, is_large))
        return action.unplanned(build(arguments));
      is_done = attempt(arguments, memory, decisive, build, action);
    }
  }

 private:
  /// Larger arguments are data, which will hardly come again.
  static constexpr Index largest_key = 64;

  struct Entry {
    std::string key;
    std::shared_ptr<graph::PlanCache> plan;
  };

  /// False if more arguments turn out to be decisive.
  bool attempt(const Arguments& arguments, graph::PlanCache::Arguments memory,
               const std::set<Id>& decisive, Build build, const Action& action) {
    std::vector<graph::NodePtr> parameters;
    const auto tracer = [&](const Arrays& stand_ins) {
      parameters = graph::nodes_of(stand_ins);
      Arguments traced = arguments;
      for (std::size_t k = 0; k < traced.size(); ++k) {
        if (!decisive.contains(traced[k].id)) traced[k].array = stand_ins[k];
      }
      return build(traced);
    };
    const std::string key = key_of(arguments, memory, decisive);
    try {
      action.planned(*plan_for(key), memory, tracer);
      return true;
    } catch (const ValuesNeeded& needed) {
      const std::lock_guard lock(mutex_);
      entries_.remove_if([&](const Entry& entry) { return entry.key == key; });
      bool is_ours = false;
      for (std::size_t k = 0; k < parameters.size(); ++k) {
        if (std::ranges::count(needed.parameters, parameters[k]) == 0) continue;
        decisive_.insert(arguments[k].id);
        is_ours = true;
      }
      if (!is_ours && !needed.parameters.empty()) throw;
      if (!is_ours) follows_draws_ = true;
      return false;
    }
  }

  static std::string key_of(const Arguments& arguments, graph::PlanCache::Arguments memory,
                            const std::set<Id>& decisive) {
    std::string key;
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      const auto& [id, type, array] = arguments[k];
      key += join(id, array.shape(), decisive.contains(id) ? "=" : ";");
      if (!decisive.contains(id) || array.size() == 0) continue;
      key.append(static_cast<const char*>(memory[k].data().address),
                 static_cast<std::size_t>(array.size() * info_of(array.dtype()).size));
    }
    return key;
  }

  std::set<Id> decisive_ids() {
    const std::lock_guard lock(mutex_);
    return decisive_;
  }

  std::shared_ptr<graph::PlanCache> plan_for(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
    } else {
      entries_.push_front({key, std::make_shared<graph::PlanCache>(
                                    graph::standard_choice(), 1, graph::Closure::closed, memory_)});
      if (entries_.size() > capacity_) entries_.pop_back();
    }
    return entries_.front().plan;
  }

  std::size_t capacity_;
  std::shared_ptr<graph::SharedMemory> memory_ = std::make_shared<graph::SharedMemory>();
  std::mutex mutex_;
  std::set<Id> decisive_;
  std::atomic<bool> follows_draws_ = false;  // Importing has to read random values.
  std::list<Entry> entries_;                 // The most recently used first.
};

}  // namespace weft::detail::inline WEFT_ISA::onnx
