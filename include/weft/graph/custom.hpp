#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/graph/build.hpp>
#include <weft/graph/custom_stage.hpp>
#include <weft/graph/evaluate.hpp>
#include <weft/graph/tracing.hpp>

namespace weft {

/// What identifies a custom operator in a saved graph.
struct SavedOperator {
  std::string name;
  std::vector<std::byte> parameters;
};

namespace detail::inline WEFT_ABI::graph {

/// What the rest of the library may ask of any custom operator.
class CustomBase : public MultiOperator {
 public:
  explicit CustomBase(const void* operation_type) : MultiOperator({}, operation_type) {}

  /// The operator's own gradient, checked against its inputs. Throws if it has none.
  virtual Gradients gradient(const Arrays& inputs, const Arrays& results,
                             const Gradients& result_gradients) const = 0;
  /// Throws if the operator has no saved form.
  virtual SavedOperator saved() const = 0;

  /// An operator without outputs has a hidden, empty one.
  std::size_t output_count() const override {
    return std::max<std::size_t>(specs.size() - input_count, 1);
  }
  ArraySpec output_spec(std::size_t k) const override {
    return input_count + k < specs.size() ? specs[input_count + k] : ArraySpec{DType::boolean, {0}};
  }
  void find_shape(const NodePtr& output) const override { evaluated(output); }

  Gradients pull_back(const NodePtr& self, Gradients result_gradients,
                      const std::vector<bool>& /*wanted*/) const override {
    Arrays inputs;
    Arrays results;
    for (std::size_t k = 0; k < input_count; ++k) inputs.push_back(Handle::array(self->inputs[k]));
    for (std::size_t k = 0; k < output_count(); ++k)
      results.push_back(Handle::array(output_of(self, k)));
    result_gradients.resize(results.size());
    return gradient(inputs, results, result_gradients);
  }

  std::vector<ArraySpec> specs;  // Of the inputs, then of the outputs.
  std::size_t input_count = 0;   // Any further inputs of the node only run before it.
};

template <class Op>
class CustomOperator final : public CustomBase {
 public:
  explicit CustomOperator(Op op) : CustomBase(&type_key<Op>), op_(std::move(op)) {
    name = op_.name;
    has_effects = requires { requires Op::stateful; };
    is_traced = has_effects && trace_depth > 0;
  }

  const void* attributes() const override { return &op_; }
  bool equals(const Operator& other) const override {
    return input_count == static_cast<const CustomBase&>(other).input_count &&
           same_operation(op_, other.as<Op>());
  }
  std::size_t hash() const override {
    if constexpr (requires { op_.hash(); }) return op_.hash();
    // Without equality it merges with nothing, and had better not crowd one bucket.
    return std::is_empty_v<Op> || std::equality_comparable<Op>
               ? 0
               : reinterpret_cast<std::size_t>(this);
  }

  std::vector<Output> emit_outputs(Schedule& schedule, std::span<const Value> inputs,
                                   const std::vector<bool>& used,
                                   const RuleChoice& /*choice*/) const override {
    const std::span<Value> operands = schedule.values(used.size() + input_count);
    for (std::size_t k = 0; k < used.size(); ++k) {
      const ArraySpec spec = output_spec(k);
      operands[k] = schedule.temporary(info_of(spec.dtype), spec.shape, {"result of ", name});
      operands[k].buffer->pinned = spec.forwarded || !spec.shape_known;
    }
    for (std::size_t k = 0; k < input_count; ++k)
      operands[used.size() + k] = schedule.contiguous(inputs[k], name);
    auto& stage = schedule.keep<CustomStage<Op>>(op_, has_effects ? &turn_ : nullptr, operands,
                                                 specs, input_count, used);
    schedule.add(stage);
    std::vector<Output> results;
    results.reserve(used.size());
    for (std::size_t k = 0; k < used.size(); ++k) {
      results.push_back({operands[k], operands[k].buffer->pinned ? stage.produced(k) : nullptr});
    }
    return results;
  }

  Gradients gradient(const Arrays& inputs, const Arrays& results,
                     const Gradients& result_gradients) const override {
    Gradients gradients;
    on_behalf_of(name, [&] {
      if constexpr (requires { op_.gradient(inputs, results, result_gradients); }) {
        gradients = op_.gradient(inputs, results, result_gradients);
      } else {
        fail("it has no gradient");
      }
      if (gradients.size() != inputs.size())
        fail("it gave ", gradients.size(), " gradients for ", inputs.size(), " inputs");
      for (std::size_t k = 0; k < inputs.size(); ++k) {
        const std::optional<Array>& given = gradients[k];
        if (given && given->shape() != inputs[k].shape()) {
          fail("its gradient has shape ", given->shape(), " for an input of shape ",
               inputs[k].shape());
        }
      }
    });
    return gradients;
  }

  SavedOperator saved() const override {
    if constexpr (requires { op_.save(); }) {
      return op_.save();
    } else {
      fail("operator ", name, ": it has no saved form");
    }
  }

 private:
  mutable Op op_;  // A stateful operator changes its own copy as it runs.
  mutable std::mutex turn_;
};

[[gnu::noinline]] inline Arrays custom_outputs(const std::shared_ptr<CustomBase>& op,
                                               std::vector<NodePtr> inputs) {
  const NodePtr node = make_node(op, std::move(inputs), DType::boolean, {0});
  Arrays results;
  for (std::size_t k = 0; op->input_count + k < op->specs.size(); ++k) {
    checked_count(op->name, op->output_spec(k).shape);
    results.push_back(Handle::array(output_of(node, k)));
  }
  // Nothing could ever ask for an operator without outputs, so it runs now.
  if (results.empty()) evaluated(output_of(node, 0));
  return results;
}

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

/// Adds a copy of `op` to the graph and returns its outputs. It runs after everything in `after`.
/// docs/extending.md lists the members that an operator must and may have.
template <std::copy_constructible Op>
Arrays apply_custom(Op op, const Arrays& inputs, const Arrays& after = {}) {
  namespace graph = detail::graph;
  constexpr bool has_name = requires { std::string_view(op.name); };
  constexpr bool has_infer = requires(std::span<const ArraySpec> specs) {
    { op.infer(specs) } -> std::convertible_to<std::vector<ArraySpec>>;
  };
  constexpr bool has_run =
      requires(std::span<const CustomInput> in, std::span<CustomOutput> out) { op.run(in, out); };
  constexpr bool has_paired_hooks = graph::HasCompiledHook<Op> == graph::HasReleasedHook<Op>;
  static_assert(has_name, "weft: a custom operator needs a member `name`.");
  static_assert(has_infer,
                "weft: a custom operator needs vector<ArraySpec> infer(span<const ArraySpec>).");
  static_assert(has_run,
                "weft: a custom operator needs run(span<const CustomInput>, span<CustomOutput>).");
  static_assert(has_paired_hooks,
                "weft: a custom operator has both on_compiled and on_released, or neither.");

  if constexpr (has_name && has_infer && has_run && has_paired_hooks) {
    std::vector<graph::NodePtr> nodes;
    std::vector<ArraySpec> specs;
    for (const Array& input : inputs) {
      nodes.push_back(graph::operand_node(input));
      specs.push_back({nodes.back()->dtype, nodes.back()->shape()});
    }
    for (const Array& earlier : after) nodes.push_back(graph::Handle::node(earlier));
    graph::on_behalf_of(op.name, [&] {
      if constexpr (requires { Op::input_count; }) {
        if (inputs.size() != Op::input_count) {
          detail::fail("it takes ", Op::input_count, " inputs, but ", inputs.size(), " were given");
        }
      }
      const std::vector<ArraySpec> results = op.infer(std::span<const ArraySpec>(specs));
      specs.insert(specs.end(), results.begin(), results.end());
    });
    const auto erased = std::make_shared<graph::CustomOperator<Op>>(std::move(op));
    erased->specs = std::move(specs);
    erased->input_count = inputs.size();
    return graph::custom_outputs(erased, std::move(nodes));
  } else {
    return {};
  }
}

}  // namespace WEFT_ABI
}  // namespace weft
