#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

#include <weft/core/process_wide.hpp>
#include <weft/graph/backward.hpp>
#include <weft/graph/loops.hpp>
#include <weft/ops/map.hpp>
#include <weft/ops/views.hpp>

// The typed tier's operations as Operators.
namespace weft::detail::inline WEFT_ABI::graph {

struct Argument;

/// Makes the node of a `where`.
using Select = NodePtr (*)(const std::array<Argument, 3>& operands);

/// What flows back to one input: an Array, or a function that adds it to a running total in time
/// proportional to the part that was read, or nothing.
struct GradientQuery {
  const Backward& backward;
  std::optional<Array> gradient = {};
  std::function<Array(const Array& total)> add_to = {};
  Select select = nullptr;  // From a `where` itself, so that only programs with one compile it.
};

/// A copy on the heap of a value of any type.
using HeapCopy = std::unique_ptr<const void, void (*)(const void*)>;

template <class T>
HeapCopy heap_copy(const void* value) {
  return {new T(*static_cast<const T*>(value)),
          [](const void* copy) { delete static_cast<const T*>(copy); }};
}

/// An operation without attributes, of which one object serves the whole program.
template <class Op>
concept Stateless = std::is_empty_v<Op> && std::is_trivial_v<Op>;

template <Stateless Op>
inline constexpr Op stateless{};

/// An operation's struct with its type erased. What the struct lacks is null, and costs no code.
struct OperationTable : OperatorTraits {
  std::string_view name;
  const void* type = nullptr;
  bool only_moves = false;
  bool (*differentiate)(const void* op, GradientQuery&) = nullptr;
  const void* instance = nullptr;  // If it is Stateless. Otherwise it has the next two.
  HeapCopy (*copy)(const void* op) = nullptr;
  bool (*equals)(const void* op, const void* other) = nullptr;
  bool (*restride)(const void* op, Layout&) = nullptr;
  void (*describe_loops)(const void* op, Loops&) = nullptr;
};

template <class Op>
struct ErasedMembers {
  static bool differentiate(const void* erased, GradientQuery& query) {
    const Op& op = *static_cast<const Op*>(erased);
    const Backward& b = query.backward;
    if constexpr (std::same_as<Op, ops::Where>)
      query.select = [](const std::array<Argument, 3>& three) { return apply_any(Op{}, three); };
    if constexpr (requires { op.gradient(b); }) {
      query.gradient = op.gradient(b);
      return true;
    } else if constexpr (requires { op.add_gradient(b, b.grad); }) {
      query.add_to = [op, grad = b.grad, result = b.result, inputs = b.inputs, wrt = b.wrt,
                      before = b.values_before](const Array& total) {
        return op.add_gradient(Backward{grad, result, inputs, wrt, before}, total);
      };
      return true;
    } else {
      return false;
    }
  }
  static bool equals(const void* a, const void* b) {
    return same_operation(*static_cast<const Op*>(a), *static_cast<const Op*>(b));
  }
  static bool restride(const void* op, Layout& layout) {
    return static_cast<const Op*>(op)->apply(layout);
  }
  static void describe_loops(const void* op, Loops& loops) {
    static_cast<const Op*>(op)->describe_loops(loops);
  }
};

template <class Op>
inline constexpr OperationTable table_of = [] {
  using Members = ErasedMembers<Op>;
  OperationTable table{{}, Op::name, &type_key<Op>, OnlyMoves<Op>, &Members::differentiate};
  table.updates_first = requires { requires Op::updates_first; };
  table.keeps_storage = requires { requires Op::keeps_storage; };
  table.is_plain_view = std::derived_from<Op, ops::ViewOp>;
  table.is_flat = requires { requires Op::is_flat; };
  table.is_holomorphic = requires { requires Op::holomorphic; };
  if constexpr (Stateless<Op>) {
    table.instance = &stateless<Op>;
  } else {
    table.copy = &heap_copy<Op>;
    table.equals = &Members::equals;
  }
  if constexpr (requires { requires Op::kind == OpKind::view; })
    table.restride = &Members::restride;
  if constexpr (requires(const Op& op, Loops& loops) { op.describe_loops(loops); })
    table.describe_loops = &Members::describe_loops;
  return table;
}();

/// How to make the Operator of one operation on one choice of element types. It is a constant, and
/// of all the code that it points to, only the kernel is compiled for each such choice.
struct OperatorMaker {
  using Shared = std::atomic<const std::shared_ptr<const Operator>*>;
  using Emit = Value (*)(const void* op, Schedule&, const Node&, std::span<const Value> inputs);

  /// `op` may be null if it is Stateless.
  std::shared_ptr<const Operator> operator()(const void* op) const;

  Operator::Kind kind;
  const OperationTable* table;
  Shared* shared = nullptr;  // For a Stateless operation, the Operator that serves all its nodes.
  // The one of these that suits the kind.
  Emit emit = nullptr;
  MapKernel (*map)(const void* op, HeapCopy& program) = nullptr;
  Value (*reduce)(const void* op, Schedule&, MapKernel, bool gives_bytes, std::span<Value>,
                  const Node&) = nullptr;
  bool is_product = false;
  bool sums_bytes = false;
  MapKernel (*map_for)(const void* second, std::shared_ptr<const void>& kept) = nullptr;
};

/// No template, or each operation would compile all its virtual functions.
class Wrapper : public Operator {
 public:
  /// `maker` must outlive it.
  [[gnu::noinline]] Wrapper(const OperatorMaker& maker, const void* op)
      : Operator(maker.kind, maker.table->name, maker.table->type),
        maker_(maker),
        table_(*maker.table) {
    OperatorTraits::operator=(table_);
    is_product = maker.is_product;
    sums_bytes = maker.sums_bytes;
    if (table_.copy != nullptr) copy_ = table_.copy(op);
    op_ = copy_ ? copy_.get() : table_.instance;
    if (kind == Kind::map) kernel_ = maker.map(op_, program_);
  }

  const void* attributes() const override { return op_; }
  bool equals(const Operator& other) const override {
    return table_.equals == nullptr || table_.equals(op_, other.attributes());
  }
  std::size_t hash() const override { return static_cast<std::size_t>(offset); }
  MapKernel kernel() const override { return kernel_; }
  MapKernel kernel_for(const void* second, std::shared_ptr<const void>& kept) const override {
    return maker_.map_for != nullptr ? maker_.map_for(second, kept) : MapKernel{};
  }
  bool restride(Layout& layout) const override {
    return kind == Kind::view && table_.restride(op_, layout);
  }
  Value reduce(Schedule& schedule, const MapKernel& source, bool gives_bytes,
               std::span<Value> operands, const Node& node) const override {
    return maker_.reduce(op_, schedule, source, gives_bytes, operands, node);
  }
  Value emit(Schedule& schedule, const Node& node, std::span<const Value> inputs) const override {
    if (maker_.emit == nullptr) fail(name, ": has no kernel");
    return maker_.emit(op_, schedule, node, inputs);
  }
  bool differentiate(GradientQuery& query) const override {
    return table_.differentiate(op_, query) || is_flat;
  }
  void describe_loops(Loops& loops) const override {
    if (table_.only_moves) loops.flops = 0;
    if (table_.describe_loops != nullptr) table_.describe_loops(op_, loops);
  }

  Index offset = 0;  // Of a view. Many slices of one input differ in nothing else.

 private:
  const OperatorMaker& maker_;
  const OperationTable& table_;
  HeapCopy copy_{nullptr, nullptr};
  HeapCopy program_{nullptr, nullptr};
  const void* op_;
  MapKernel kernel_;
};

[[gnu::noinline]] inline std::shared_ptr<const Operator> OperatorMaker::operator()(
    const void* op) const {
  const std::shared_ptr<const Operator>* known = shared != nullptr ? shared->load() : nullptr;
  if (known != nullptr) return *known;
  std::shared_ptr<const Operator> made = std::make_shared<Wrapper>(*this, op);
  if (shared != nullptr) {
    const auto* const first = &lasting(made);
    if (!shared->compare_exchange_strong(known, first)) delete first;
  }
  return made;
}

}  // namespace weft::detail::inline WEFT_ABI::graph
