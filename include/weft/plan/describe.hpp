#pragma once

#include <bit>
#include <cstddef>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/core/linkage.hpp>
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
  /// What weft::precompiled chose for this processor, such as "avx2". Empty without that library.
  std::string instruction_set;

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
    if (!instruction_set.empty()) text += "precompiled for: " + instruction_set + "\n";
    return text;
  }

  friend std::ostream& operator<<(std::ostream& stream, const Plan& plan) {
    return stream << plan.str();
  }
};

namespace detail::inline WEFT_ABI {

#ifdef WEFT_PRECOMPILED
WEFT_COMPILED std::string_view chosen_instruction_set();
#endif

/// The elementwise operations that a nest's body runs, with commas between them.
inline std::string operations_of(const Nest& nest) {
  std::string text;
  for (std::size_t i = 0; i < nest.body.operations.size(); ++i) {
    const ListedOperation& listed = nest.body.operations[i];
    if (listed.optional_count == 0) {
      text += join(text.empty() ? "" : ", ", listed.name);
    } else if (!is_absent(nest.inputs()[listed.input])) {
      i += listed.optional_count;
    }
  }
  return text;
}

/// "axis 1", or for axes that are walked as one, "axes 0+1".
inline std::string describe_axes(AxisSet axes) {
  std::string text = std::has_single_bit(axes.bits) ? "axis " : "axes ";
  for (std::size_t axis = 0; axis < max_rank; ++axis) {
    if (axes.contains(axis)) text += join(text.back() == ' ' ? "" : "+", axis);
  }
  return text;
}

/// The loops of an arranged nest, from the outermost in.
inline std::string describe_order(const Nest& nest) {
  if (nest.count <= 1) return {};
  const AxisSet vectors = nest.vector_axes();
  std::string text;
  for (std::size_t level = nest.levels().size(); level-- > 0;) {
    const AxisSet axes = nest.levels()[level].axes;
    if ((axes.bits & ~vectors.bits) != 0)
      text += join(text.empty() ? ", over " : " then ", describe_axes(axes));
  }
  return vectors.bits == 0 ? text : join(text, ", in vectors along ", describe_axes(vectors));
}

inline std::string describe(Stage& stage, bool is_linked) {
  std::string text(stage.name);
  const bool reduces = stage.kind == Stage::Kind::reduce;
  if (stage.is_loop() || reduces || stage.kind == Stage::Kind::channels) {
    const std::string operations = operations_of(static_cast<const Nest&>(stage));
    if (!operations.empty()) text += join(" [", operations, "]");
    if (reduces) text += join(" of ", static_cast<const Nest&>(stage).domain);
  } else {
    // The last product of a chain also holds on to the factors.
    const bool is_product = stage.kind == Stage::Kind::product;
    for (const Value& input : is_product ? stage.inputs().first(2) : stage.inputs()) {
      text += join(&input == stage.inputs().data() ? " of " : ", ", input.extents());
      if (is_product && input.stride_from_end(1) == 1 && input.stride_from_end(0) > 1)
        text += " transposed";
    }
  }
  text += join(stage.accumulates ? " accumulating into " : " into ", stage.output().dtype->name,
               " ", stage.output().extents());
  if (stage.is_nest()) {
    auto& nest = static_cast<Nest&>(stage);
    nest.arrange(is_linked ? Nest::Order::row_major : Nest::Order::free);
    return text + describe_order(nest);
  }
  const std::string_view implementation = stage.implementation(is_linked && calls_epilogue(stage));
  return implementation.empty() ? text : join(text, ", by ", implementation);
}

inline Plan::Kernel describe(std::span<Stage* const> stages) {
  Stage& first = *stages.front();
  if (stages.size() == 1) return {std::string(first.name), describe(first, false)};
  if (stages[1]->link == Stage::Link::epilogue) {
    return {std::string(first.name),
            join(describe(first, true), "\n     epilogue: ", describe(*stages[1], true))};
  }
  std::string text = "one pass, a block of rows at a time:";
  for (Stage* stage : stages) text += join("\n     ", describe(*stage, true));
  return {"pass", text};
}

[[gnu::cold]] WEFT_COMPILED Plan describe(const Schedule& schedule);

#ifdef WEFT_DEFINE_DRIVER

[[gnu::cold]] WEFT_COMPILED Plan describe(const Schedule& schedule) {
  Plan plan;
#ifdef WEFT_PRECOMPILED
  plan.instruction_set = chosen_instruction_set();
#endif
  for (std::size_t next = 0; next < schedule.stages.size();) {
    const std::span<Stage* const> stages = kernel_at(schedule, next);
    plan.kernels.push_back(describe(stages));
    next += stages.size();
  }
  for (const std::string_view rule : schedule.fired_rules) plan.rules.emplace_back(rule);
  AddressSet listed;
  for (const Stage* stage : schedule.stages) {
    for (const Value& value : stage->values) {
      const Buffer* const buffer = value.buffer;
      if (buffer == nullptr || !buffer->is_temporary || !buffer->needs_memory() ||
          !listed.insert(buffer)) {
        continue;
      }
      plan.temporaries.push_back({Dims(buffer->shape), std::string(buffer->dtype->name),
                                  buffer->bytes,
                                  join(buffer->reason.text, buffer->reason.operation)});
    }
  }
  return plan;
}

#endif

}  // namespace detail::inline WEFT_ABI
}  // namespace weft
