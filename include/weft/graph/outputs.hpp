#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <weft/graph/array.hpp>

// Operators with several outputs: one node runs the operator, and one more picks each output.
namespace weft {

struct ArraySpec {
  DType dtype;
  Dims shape = {};
  /// Outputs only: false if only running can tell the shape. `run` must then resize or forward it.
  bool shape_known = true;
  /// Outputs only: `run` will forward memory of its own, so none is set aside.
  bool forwarded = false;
};

inline namespace WEFT_ABI {

/// One entry for each input or output; an absent one stands for zeros.
using Gradients = std::vector<std::optional<Array>>;

}  // namespace WEFT_ABI

namespace detail::inline WEFT_ABI::graph {

struct RuleChoice;

class OutputOperator final : public Operator {
 public:
  explicit OutputOperator(std::size_t position)
      : Operator(Kind::output, "output", &type_key<OutputOperator>), index(position) {}

  bool equals(const Operator& other) const override {
    return index == static_cast<const OutputOperator&>(other).index;
  }
  std::size_t hash() const override { return index; }
  void find_shape(const NodePtr& self) const override { self->inputs[0]->op->find_shape(self); }

  std::size_t index;
};

class MultiOperator : public Operator {
 public:
  MultiOperator(std::string_view operator_name, const void* operation_type)
      : Operator(Kind::custom, operator_name, operation_type) {}

  struct Output {
    Value value;
    Data* produced = nullptr;  // Set if the operator finds the memory itself, when it runs.
  };

  virtual std::size_t output_count() const = 0;
  virtual ArraySpec output_spec(std::size_t k) const = 0;

  /// One Output for each entry of `used`; those that are not used need not be valid.
  virtual std::vector<Output> emit_outputs(Schedule& schedule, std::span<const Value> inputs,
                                           const std::vector<bool>& used,
                                           const RuleChoice& choice) const = 0;

  /// The gradients of the inputs of `self`, at least of those that are `wanted`.
  virtual Gradients pull_back(const NodePtr& self, Gradients result_gradients,
                              const std::vector<bool>& wanted) const = 0;

  /// A node for one output of `self`. If the operator has effects, all who ask share its one run.
  NodePtr output(const NodePtr& self, std::size_t k) const {
    const ArraySpec spec = output_spec(k);
    const auto fresh = [&] {
      return std::make_shared<Node>(owned(new OutputOperator(k)), std::vector{self}, spec.dtype,
                                    spec.shape, spec.shape_known);
    };
    if (!has_effects) return fresh();
    const std::lock_guard lock(mutex_);
    if (shared_.size() <= k) shared_.resize(k + 1);
    NodePtr node = shared_[k].lock();
    if (node && node->inputs[0] == self) return node;
    shared_[k] = node = fresh();
    if (k < kept_.size()) {
      node->set_data(kept_[k]);
    } else if (!kept_.empty()) {
      fail(name,
           ": it holds a stateful operator and has run; take higher derivatives before evaluating "
           "it");
    }
    return node;
  }

  /// After the one run of an operator with effects: a gradient may yet ask for any output.
  void keep_outputs(const NodePtr& self) const {
    std::vector<Data> values;
    values.reserve(output_count());
    for (std::size_t k = 0; k < output_count(); ++k) values.push_back(*output(self, k)->data());
    const std::lock_guard lock(mutex_);
    kept_ = std::move(values);
  }

 private:
  mutable std::mutex mutex_;
  mutable std::vector<std::weak_ptr<const Node>> shared_;
  mutable std::vector<Data> kept_;
};

inline NodePtr output_of(const NodePtr& node, std::size_t k) {
  return static_cast<const MultiOperator&>(*node->op).output(node, k);
}

inline std::size_t output_index(const Node& output) {
  return static_cast<const OutputOperator&>(*output.op).index;
}

}  // namespace detail::inline WEFT_ABI::graph
}  // namespace weft
