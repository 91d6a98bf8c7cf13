#pragma once

#include <cstddef>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include <weft/plan/execute.hpp>

namespace weft {

/// What `explain` returns: what an evaluation would run, read off the schedule that would run it.
struct Plan {
  struct Kernel {
    std::string name;  // "map", "copy", "gemm", "conv2d", "pass", or an operation's own.
    std::string description;
    std::optional<double> seconds = {};  // Set by `profile`.
  };

  struct Temporary {
    Dims shape;
    std::string dtype;
    Index bytes = 0;
    std::string reason;
  };

  std::vector<Kernel> kernels;
  std::vector<std::string> rules;
  std::vector<Temporary> temporaries;

  std::string str() const {
    std::string text = detail::join("kernels: ", kernels.size(), "\n");
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      const std::optional<double> seconds = kernels[i].seconds;
      const auto tenths = static_cast<Index>(seconds.value_or(0) * 1e7);
      text += detail::join("  ", i + 1, ". ",
                           seconds ? detail::join(tenths / 10, ".", tenths % 10, " us: ") : "",
                           kernels[i].description, "\n");
    }
    text += rules.empty() ? "rules: none" : "rules: ";
    for (std::size_t i = 0; i < rules.size(); ++i) text += (i > 0 ? ", " : "") + rules[i];
    text += detail::join("\ntemporaries: ", temporaries.size(), "\n");
    for (const Temporary& temporary : temporaries) {
      text += detail::join("  ", temporary.dtype, " ", temporary.shape, ", ", temporary.bytes,
                           " bytes: ", temporary.reason, "\n");
    }
    return text;
  }

  friend std::ostream& operator<<(std::ostream& stream, const Plan& plan) {
    return stream << plan.str();
  }
};

namespace detail::inline WEFT_ISA {

inline std::string describe(const Stage& stage, bool has_epilogue) {
  std::string text(stage.name);
  for (std::size_t i = 0; i < stage.fused.size(); ++i) {
    text += join(i == 0 ? " [" : ", ", stage.fused[i], i + 1 == stage.fused.size() ? "]" : "");
  }
  if (stage.kind == Stage::Kind::reduce) {
    text += join(" of ", stage.values.back().shape());
  } else if (!stage.is_loop()) {
    // The last product of a chain also holds on to the factors.
    const bool is_product = stage.kind == Stage::Kind::product;
    for (const Value& input : is_product ? stage.inputs().first(2) : stage.inputs()) {
      text += join(&input == stage.inputs().data() ? " of " : ", ", input.shape());
      const std::size_t rank = input.layout.rank();
      if (stage.name == "gemm" && input.layout.strides[rank - 2] == 1 &&
          input.layout.strides[rank - 1] > 1) {
        text += " transposed";
      }
    }
  }
  text += join(stage.accumulates ? " accumulating into " : " into ", stage.output().dtype->name,
               " ", stage.output().shape());
  const std::string_view implementation = stage.implementation(has_epilogue);
  if (!implementation.empty()) text += join(", by ", implementation);
  return text;
}

inline Plan::Kernel describe(std::span<Stage* const> stages) {
  const Stage& first = *stages.front();
  if (stages.size() == 1) return {std::string(first.name), describe(first, false)};
  if (stages[1]->link == Stage::Link::epilogue) {
    return {std::string(first.name),
            join(describe(first, true), "\n     epilogue: ", describe(*stages[1], false))};
  }
  std::string text = "one pass, a block of rows at a time:";
  for (const Stage* stage : stages) text += join("\n     ", describe(*stage, false));
  return {"pass", text};
}

[[gnu::cold]] inline Plan describe(const Schedule& schedule) {
  Plan plan;
  for (std::size_t next = 0; next < schedule.stages.size();) {
    const std::span<Stage* const> stages = kernel_at(schedule, next);
    plan.kernels.push_back(describe(stages));
    next += stages.size();
  }
  for (const std::string_view rule : schedule.fired_rules) plan.rules.emplace_back(rule);
  std::unordered_set<const Buffer*> listed;
  for (const Stage* stage : schedule.stages) {
    for (const Value& value : stage->values) {
      const Buffer* const buffer = value.buffer;
      if (buffer == nullptr || !buffer->is_temporary || !listed.insert(buffer).second) continue;
      plan.temporaries.push_back({buffer->shape, std::string(buffer->dtype->name), buffer->bytes(),
                                  join(buffer->reason.text, buffer->reason.operation)});
    }
  }
  return plan;
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft
