#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include <weft/graph/planning/lowering.hpp>
#include <weft/graph/planning/memory_plan.hpp>
#include <weft/graph/rewriting/simplify.hpp>
#include <weft/kernels/schedule/epilogues.hpp>
#include <weft/kernels/schedule/plan.hpp>
#include <weft/kernels/schedule/shared_pass.hpp>

namespace weft::detail::inline WEFT_ISA::graph {

[[noreturn]] inline void refuse_traced_value() {
  fail(
      "cannot read a traced value: inside compile, an Array that depends on an argument has "
      "neither ",
      "values nor a shape that depends on them, and it cannot be used once the function has "
      "returned");
}

/// How an argument will arrive, which a plan depends on.
struct Parameter {
  NodePtr node;
  Dims strides;
  bool donated = false;
};

struct CallArgument {
  DType dtype;
  Data data;
  bool donated;
};

/// A graph planned down to kernels and memory. It can run many times, but on one thread at a time.
class Executable {
 public:
  Executable(std::span<const NodePtr> roots, std::span<const Parameter> parameters,
             const RuleChoice& choice)
      : roots_(Simplifier(choice, fired_).run(roots)) {
    for (const std::string& rule : fired_) schedule_.fired(rule);
    lower(parameters, choice);
    if (choice.allows(rules::fuse_epilogue.name) && attach_epilogues(schedule_)) {
      schedule_.fired(rules::fuse_epilogue.name);
    }
    if (choice.allows(rules::fuse_rows.name) && share_passes(schedule_)) {
      const auto shares_rows = [](const Stage* stage) {
        return stage->kind == Stage::Kind::reduce;
      };
      const bool has_reductions =
          std::any_of(schedule_.stages.begin(), schedule_.stages.end(), shares_rows);
      schedule_.fired(has_reductions ? rules::fuse_rows.name : rules::fuse_statements.name);
    }
    std::unordered_set<const Buffer*> returned;
    for (const Result& result : results_) returned.insert(result.value.buffer);
    memory_.assign(schedule_, returned, foreign_);
    for (Result& result : results_) {
      result.value.buffer->is_temporary = false;
      if (result.given == nullptr) result.slot = &memory_.slot(*result.value.buffer);
    }
  }

  /// Only before the first run, which rearranges the stages' axes.
  Plan describe() const { return detail::describe(schedule_); }

  /// Hands each result to `deliver`. With `profile`, which must come from describe(), also times
  /// the kernels.
  void run(std::span<const CallArgument> arguments, FunctionRef<void(DType, Data)> deliver,
           Plan* profile = nullptr) {
    const Release release{*this};
    for (MemoryPlan::Slot& slot : memory_.slots) {
      if (slot.donor != MemoryPlan::no_argument) slot.storage = arguments[slot.donor].data.storage;
    }
    run_at([&](std::size_t k) { return arguments[k].data.address; }, profile);
    for (std::size_t k = 0; k < results_.size(); ++k)
      deliver(roots_[k]->dtype, data_of(results_[k]));
  }

  /// Runs with argument k at `address_of(k)`, and keeps the memory of the results for the next run.
  void run_at(FunctionRef<const void*(std::size_t)> address_of, Plan* profile = nullptr) {
    bind(address_of);
    std::size_t kernel = 0;
    for (std::size_t next = 0; next < schedule_.stages.size(); ++kernel) {
      const std::span<Stage* const> stages = kernel_at(schedule_, next);
      next += stages.size();
      if (profile == nullptr) {
        run_named(stages);
        continue;
      }
      const auto start = std::chrono::steady_clock::now();
      run_named(stages);
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      profile->kernels[kernel].seconds = elapsed.count();
    }
  }

  /// Where run_at left a row-major result. That may be in the memory of any donated argument.
  const std::byte* result_address(std::size_t k) const { return results_[k].value.address(); }

 private:
  struct Result {
    Value value;
    const Data* given = nullptr;  // A constant's, or what an operator produced.
    bool keeps_own_shape = false;
    MemoryPlan::Slot* slot = nullptr;
  };

  /// However a run ends, the plan keeps no hold on results or on what callers brought.
  struct Release {
    ~Release() {
      for (MemoryPlan::Slot& slot : self.memory_.slots) {
        if (slot.is_returned || slot.donor != MemoryPlan::no_argument) slot.storage = {};
      }
      for (Data* data : self.produced_) *data = {};
    }
    Executable& self;
  };

  Value input_value(const Node& node, const Dims& strides) {
    Value value = schedule_.temporary(info_of(node.dtype), node.shape(), {});
    value.layout.strides = strides;
    value.buffer->is_temporary = false;
    value.buffer->pinned = true;
    return value;
  }

  void lower(std::span<const Parameter> parameters, const RuleChoice& choice) {
    std::unordered_map<const Node*, Value> arguments;
    for (const Parameter& parameter : parameters) {
      const Value value = input_value(*parameter.node, parameter.strides);
      if (parameter.donated) {
        value.buffer->pinned = false;
        memory_.donate(*value.buffer, argument_buffers_.size());
      } else {
        foreign_.insert(value.buffer);
      }
      arguments.emplace(parameter.node.get(), value);
      argument_buffers_.push_back(value.buffer);
    }

    std::unordered_map<const Buffer*, const Data*> constants;
    const auto leaf = [&](const Node& node) {
      if (node.op) {
        const auto found = arguments.find(&node);
        if (found == arguments.end()) refuse_traced_value();
        return found->second;
      }
      const Value value = input_value(node, node.data()->layout.strides);
      value.buffer->memory = static_cast<std::byte*>(const_cast<void*>(node.data()->address));
      foreign_.insert(value.buffer);
      if (!node.data()->borrowed) constants.emplace(value.buffer, node.data());
      return value;
    };

    const Grouping graph(roots_, choice);
    Lowering lowering(schedule_, graph, choice, leaf);
    for (const auto& [buffer, data] : lowering.produced) {
      foreign_.insert(buffer);
      constants.emplace(buffer, data);
      produced_.push_back(data);
    }
    for (const std::size_t item : graph.results) {
      const Value value = lowering.result(item, [&](const Buffer& buffer) {
        return !foreign_.contains(&buffer) || constants.contains(&buffer);
      });
      const auto given = constants.find(value.buffer);
      results_.push_back({value, given == constants.end() ? nullptr : given->second,
                          !graph.items[item].node->shape_known});
    }
  }

  void bind(FunctionRef<const void*(std::size_t)> address_of) {
    for (std::size_t k = 0; k < argument_buffers_.size(); ++k) {
      argument_buffers_[k]->memory = static_cast<std::byte*>(const_cast<void*>(address_of(k)));
    }
    for (MemoryPlan::Slot& slot : memory_.slots) {
      const bool is_donated = slot.donor != MemoryPlan::no_argument;
      if (!is_donated && slot.storage.memory() != nullptr) continue;
      if (!is_donated) slot.storage = Storage(slot.bytes);
      std::byte* const memory = is_donated ? argument_buffers_[slot.donor]->memory
                                           : static_cast<std::byte*>(slot.storage.memory());
      for (Buffer* tenant : slot.tenants) tenant->memory = memory;
    }
  }

  /// What a user's operation throws comes back as an Error that names it.
  static void run_named(std::span<Stage* const> stages) {
    try {
      run_kernel(stages, &run_shared_pass);
    } catch (const Error&) {
      throw;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      std::string names;
      for (const Stage* stage : stages) {
        if (stage->fused.empty()) names += join(names.empty() ? "" : ", ", stage->name);
        for (const std::string_view name : stage->fused)
          names += join(names.empty() ? "" : ", ", name);
      }
      std::throw_with_nested(Error(join(names, ": ", error.what())));
    }
  }

  static Data data_of(const Result& result) {
    if (result.given == nullptr) {
      return {result.value.address(), row_major(result.value.shape()), result.slot->storage, {}};
    }
    Data data = *result.given;
    if (!result.keeps_own_shape) data.layout = row_major(result.value.shape());
    return data;
  }

  std::vector<std::string> fired_;
  std::vector<NodePtr> roots_;  // They own the operators that the stages point into.
  Schedule schedule_;
  MemoryPlan memory_;
  std::unordered_set<const Buffer*> foreign_;
  std::vector<Buffer*> argument_buffers_;
  std::vector<Data*> produced_;
  std::vector<Result> results_;
};

}  // namespace weft::detail::inline WEFT_ISA::graph
