#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/dtype.hpp>
#include <weft/graph/origins.hpp>
#include <weft/ops/operation.hpp>
#include <weft/plan/schedule.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// Values in memory, which never change while anyone can see them.
struct Data {
  const void* address = nullptr;
  Layout layout;                      // Row-major, unless borrowed.
  Storage storage;                    // Set if the library allocated the memory,
  std::shared_ptr<const void> owner;  // and this if an operator forwarded it.
  bool borrowed = false;              // A typed operand's memory, for the length of one call.
  const void* owner_type = nullptr;   // The type_key of what `owner` points to, if that matters.
};

struct KnownValue {
  explicit KnownValue(Data&& values) : data(std::move(values)) {}
  KnownValue(Data&& values, Origins&& known) : data(std::move(values)), origins(std::move(known)) {}

  Data data;
  Origins origins;
};

using NodePtr = std::shared_ptr<const Node>;

/// Counts the nodes made so far, which tells what was built before what.
inline constinit std::atomic<std::uint64_t> next_serial{0};

struct GradientQuery;
class Loops;

/// What the planner and the backward pass ask of an operation.
struct OperatorTraits {
  bool is_product = false;      // It ends in a ProductStage.
  bool sums_bytes = false;      // A reduction that can do without the cast of bytes before it.
  bool updates_first = false;   // Its kernel can work in the memory of its first input.
  bool keeps_storage = false;   // as_strided sees through it.
  bool is_plain_view = false;   // A built-in view, whose gradient follows from its layout.
  bool is_flat = false;         // Its gradient is zero.
  bool is_holomorphic = false;  // For complex values, its gradient must be conjugated.
};

/// An operation with its type erased, for one choice of element types. Each kind overrides what
/// it needs.
class Operator : public OperatorTraits {
 public:
  enum class Kind : unsigned char {
    map,
    view,
    reduce,
    heavy,       // A contraction or an opaque operation.
    constant,    // A plain scalar.
    parameter,   // An argument of a function being compiled.
    assignment,  // Passes its first input on, and stores it once that is evaluated.
    custom,      // Has no value itself, but `output` nodes pick from it.
    output,
  };

  [[gnu::noinline]] Operator(Kind operator_kind, std::string_view operator_name,
                             const void* operation_type = nullptr)
      : kind(operator_kind), name(operator_name), type(operation_type) {}
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  /// The operation's own struct, or a constant's value.
  virtual const void* attributes() const { return nullptr; }
  /// Whether `other`, which has the same `type`, gives the same result from the same inputs.
  virtual bool equals(const Operator& /*other*/) const { return false; }
  virtual std::size_t hash() const { return 0; }

  /// Maps and constants: the loop over unit-stride inputs.
  virtual MapKernel kernel() const { return {}; }
  /// Maps of two: a loop over the first alone, for this value of the second, whose state `kept`
  /// then owns; or none, if that would be no faster.
  virtual MapKernel kernel_for(const void* /*second*/,
                               std::shared_ptr<const void>& /*kept*/) const {
    return {};
  }
  /// Views: see OpKind::view.
  virtual bool restride(Layout& /*layout*/) const { return false; }
  /// Reductions: see add_reduction.
  virtual Value reduce(Schedule& /*schedule*/, const MapKernel& /*kernel*/, bool /*gives_bytes*/,
                       std::span<Value> /*operands*/, const Node& /*node*/) const {
    fail(name, ": not a reduction");
  }
  /// Heavy operations: adds their stages.
  virtual Value emit(Schedule& /*schedule*/, const Node& /*node*/,
                     std::span<const Value> /*inputs*/) const {
    fail(name, ": has no kernel");
  }
  /// Answers the query, or returns false if the operation has no gradient of its own.
  virtual bool differentiate(GradientQuery& /*query*/) const { return false; }
  /// Reductions and heavy operations: says what each part of the result needs.
  virtual void describe_loops(Loops& /*loops*/) const {}
  /// Outputs whose shape only running can tell: evaluates `self`.
  virtual void find_shape(const NodePtr& /*self*/) const {}

  template <class Op>
  bool is() const {
    return type == &type_key<Op>;
  }
  template <class Op>
  const Op& as() const {
    return *static_cast<const Op*>(attributes());
  }

  Kind kind;
  std::string_view name;
  const void* type;              // The type_key of the operation's struct.
  bool has_effects = false;      // It must run exactly once, and is never merged or folded.
  bool is_traced = false;        // It differs in each call of a compiled function.
  std::optional<double> number;  // A constant's value.
};

/// Going through the base makes one control block type serve every model.
[[gnu::noinline]] inline std::shared_ptr<const Operator> owned(const Operator* made) {
  return std::shared_ptr<const Operator>(made);
}

/// A value in a graph. It never changes, except that it may come to know its `data`. Nodes that
/// have data are leaves to the planner, but keep their inputs: those are their history.
struct Node {
  Node(std::shared_ptr<const Operator> node_op, std::vector<NodePtr> node_inputs, DType node_dtype,
       const Dims& node_shape, bool is_shape_known = true)
      : op(std::move(node_op)),
        inputs(std::move(node_inputs)),
        dtype(node_dtype),
        shape_known(is_shape_known),
        traced(op && op->is_traced),
        declared_shape(node_shape) {
    for (const NodePtr& input : inputs) traced = traced || input->traced;
  }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  /// Frees a deep graph without recursion: the outermost destructor takes over all the work.
  [[gnu::noinline]] ~Node() {
    if (op) delete evaluation_.load(std::memory_order_relaxed);
    if (first_evaluation.load(std::memory_order_relaxed) != 0) {
      for (const NodePtr& input : inputs)
        input->computed_readers.fetch_sub(1, std::memory_order_relaxed);
    }
    static thread_local constinit std::vector<NodePtr>* backlog = nullptr;
    if (backlog != nullptr) {
      try {
        for (NodePtr& input : inputs) backlog->push_back(std::move(input));
      } catch (const std::bad_alloc&) {
        inputs.clear();  // Recursion needs no heap, and what it frees lets the backlog grow again.
      }
      return;
    }
    backlog = &inputs;
    while (!inputs.empty()) {
      const NodePtr last = std::move(inputs.back());
      inputs.pop_back();
    }
    backlog = nullptr;
  }

  const KnownValue* evaluation() const { return evaluation_.load(std::memory_order_acquire); }
  const Data* data() const {
    const KnownValue* const known = evaluation();
    return known != nullptr ? &known->data : nullptr;
  }

  /// The first value stays: another thread may already be reading it.
  [[gnu::noinline]] void set_data(Data value, Origins&& origins = {}) const {
    const auto* const fresh = new KnownValue{std::move(value), std::move(origins)};
    const KnownValue* none = nullptr;
    if (!evaluation_.compare_exchange_strong(none, fresh)) delete fresh;
  }

  const Dims& shape() const {
    return shape_known || data() == nullptr ? declared_shape : data()->layout.shape;
  }
  bool is(Operator::Kind kind) const { return op && op->kind == kind; }
  template <class Op>
  bool is() const {
    return op && op->is<Op>();
  }

  // What every walk of a graph reads comes first, within few cache lines.
  std::shared_ptr<const Operator> op;  // Null for data without a history.
  std::vector<NodePtr> inputs;
  DType dtype;
  bool shape_known;
  bool traced;  // It depends on an operator that is_traced.
  /// It is a result of `vjp`. Set before it is shared.
  mutable bool is_gradient = false;
  /// A gradient has been taken with respect to it, perhaps in a compiled call.
  mutable std::atomic<bool> is_differentiated{false};
  /// For TensorCopies.
  mutable std::atomic<bool> is_listed_copy{false};
  /// These three and `kept_value` are for KeptValues, whose lock guards the latter.
  mutable std::atomic<bool> has_kept_value{false};
  mutable std::atomic<int> computed_readers{0};
  mutable std::atomic<std::uint64_t> first_evaluation{0};

 private:
  friend struct Leaf;

  mutable std::atomic<const KnownValue*> evaluation_{nullptr};

 public:
  /// The planner runs nodes in this order, as far as it can. A rebuilt node keeps its original's.
  std::uint64_t serial = next_serial.fetch_add(1, std::memory_order_relaxed);
  Dims declared_shape;
  /// Not zero for a node that `checkpoint` made, which gradients recompute. Set before it is
  /// shared.
  mutable std::uint64_t checkpoint = 0;
  /// The addresses of the Array variables that it was built from, where those are known. They tell
  /// a variable from a copy of it, and are only ever compared. Set before it is shared.
  mutable std::array<const void*, 3> operand_variables{};
  /// The last variable with deferred assignments that gave it up for another value, and the serial
  /// of that moment.
  mutable std::atomic<const void*> replaced_in{nullptr};
  mutable std::atomic<std::uint64_t> replaced_at{0};
  mutable std::shared_ptr<const KnownValue> kept_value;
};

/// A node without an operator, in one allocation with its KnownValue. Origins may be filled in
/// until it is shared.
struct Leaf : Node {
  Leaf(DType leaf_dtype, Data&& values)
      : Node(nullptr, {}, leaf_dtype, values.layout.shape), own(std::move(values)) {
    evaluation_.store(&own, std::memory_order_relaxed);
  }

  KnownValue own;
};

/// The same operation on other inputs of the same shapes.
inline std::shared_ptr<Node> rebuilt_on(const Node& node, std::vector<NodePtr> inputs) {
  return std::make_shared<Node>(node.op, std::move(inputs), node.dtype, node.shape(),
                                node.shape_known);
}
[[gnu::noinline]] inline std::shared_ptr<Node> rebuilt_through(
    const Node& node, FunctionRef<NodePtr(const NodePtr&)> replacement) {
  std::vector<NodePtr> inputs;
  inputs.reserve(node.inputs.size());
  for (const NodePtr& input : node.inputs) inputs.push_back(replacement(input));
  return rebuilt_on(node, std::move(inputs));
}

[[gnu::noinline]] inline NodePtr make_leaf(DType dtype, Data data) {
  return std::make_shared<Leaf>(dtype, std::move(data));
}

/// The nodes that `roots` need, each after its inputs, without going below those that `stops`.
inline std::vector<NodePtr> inputs_first(std::span<const NodePtr> roots,
                                         FunctionRef<bool(const Node&)> stops) {
  struct Visit {
    const NodePtr* node;
    std::size_t next_input;
  };
  std::vector<NodePtr> order;
  AddressSet seen;
  std::vector<Visit> path;
  const auto enter = [&](const NodePtr& node) {
    // A node that has one holder cannot come up again.
    if (node.use_count() == 1 || seen.insert(node.get()))
      path.push_back({&node, stops(*node) ? node->inputs.size() : 0});
  };
  for (const NodePtr& root : roots) {
    for (enter(root); !path.empty();) {
      const NodePtr& node = *path.back().node;
      if (path.back().next_input < node->inputs.size()) {
        enter(node->inputs[path.back().next_input++]);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

/// The nodes that evaluating `roots` involves.
inline std::vector<NodePtr> pending_nodes(std::span<const NodePtr> roots) {
  return inputs_first(roots, [](const Node& node) { return node.data() != nullptr; });
}

/// Every node. Once planning has begun it must not notice what other threads evaluate meanwhile.
inline std::vector<NodePtr> inputs_first(std::span<const NodePtr> roots) {
  return inputs_first(roots, [](const Node& /*node*/) { return false; });
}

}  // namespace weft::detail::inline WEFT_ABI::graph
