#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/core/view.hpp>
#include <weft/graph/captures.hpp>

namespace weft {
namespace detail {

struct GraphTier {
  static constexpr int priority = 1;
};

inline namespace WEFT_ABI {
namespace graph {

/// What Array needs from the rest of the tier, which is built on it. The parameter only delays
/// the lookup until a member is used.
template <class Isa>
struct Services;

struct Handle;

}  // namespace graph
}  // namespace WEFT_ABI
}  // namespace detail

inline namespace WEFT_ABI {

/// An immutable value whose rank and element type are known only at run time. Operations on it
/// are lazy, and it owns all that it needs. Copies are cheap.
class Array {
 public:
  /// An empty float32 vector.
  Array() = default;

  /// Copies the values of a tensor or view, or moves from a temporary tensor. A typed expression
  /// becomes a graph over copies of its operands.
  template <OperandOrForeign X, class Isa = detail::ThisIsa>
    requires std::same_as<detail::TierOf<X>, detail::TypedTier>
  Array(X&& x) : node_(detail::graph::Services<Isa>::from_typed(std::forward<X>(x))) {}

  /// A 0-d Array of the scalar's own type.
  template <Scalar S, class Isa = detail::ThisIsa>
  explicit Array(S scalar) : node_(detail::graph::Services<Isa>::from_scalar(scalar)) {}

  [[gnu::noinline]] Array(const Array& other) : node_(other.node()) {}
  Array(Array&& other) noexcept
      : node_(std::move(other.node_)),
        variable_(std::move(other.variable_)),
        stands_for_(other.stands_for_) {
    other.reporter_.report_change();
  }
  [[gnu::noinline]] ~Array() = default;

  /// Rebinds this variable. A temporary, such as a slice, cannot be assigned to.
  Array& operator=(const Array& other) & {
    if (this != &other) rebind(other.node());
    return *this;
  }
  // NOLINTNEXTLINE(performance-noexcept-move-constructor)
  Array& operator=(Array&& other) & {
    // As in the constructor, deferred assignments follow the value, and so survive a swap.
    const bool takes_variable = other.variable_ && !variable_;
    rebind(other.variable_ && !takes_variable ? other.node() : std::move(other.node_));
    if (takes_variable) variable_ = std::move(other.variable_);
    other.reporter_.report_change();
    return *this;
  }

  DType dtype() const { return node()->dtype; }
  std::size_t rank() const { return shape().size(); }
  Index size() const { return shape().product(); }

  /// Evaluates only the output of an operator that cannot tell its shape without running.
  [[gnu::noinline]] Dims shape() const {
    const detail::graph::NodePtr current = node();
    if (!current->shape_known) current->op->find_shape(current);
    return current->shape();
  }

  Index shape(Index axis) const { return detail::extent_at(shape(), axis); }

  template <class... Is>
  double operator()(const Is&... /*indices*/) const
    requires(detail::Integer<Is> && ...)
  {
    static_assert(sizeof...(Is) > max_rank,
                  "weft: an Array has no elements to index; write item(slice(a, i, j)), or index "
                  "a.to<T, N>().");
    return 0;
  }

  template <detail::Integer I>
  double operator[](I index) const {
    return (*this)(index);
  }

  /// Evaluates, and returns a copy of the values. A wrong element type or rank throws.
  template <Element T, std::size_t N, class Isa = detail::ThisIsa>
  Tensor<T, N> to() const {
    return detail::graph::Services<Isa>::template to_tensor<T, N>(*this);
  }

  /// For `if (all(a == b))`. Anything but a 0-d bool throws.
  template <class Isa = detail::ThisIsa>
  explicit operator bool() const {
    return detail::graph::Services<Isa>::truth_of(*this);
  }

 private:
  friend detail::graph::Handle;

  [[gnu::noinline]] detail::graph::NodePtr node() const {
    detail::graph::NodePtr current = variable_ ? variable_->get() : node_;
    if (detail::graph::Captures::recording != nullptr && !(current && current->traced))
      detail::graph::Captures::recording->add(reporter_, variable_);
    if (current) return current;
    // Never destroyed, since a static object's destructor may use an Array.
    static const auto* const empty = new detail::graph::NodePtr(
        detail::graph::make_leaf(DType::float32, {nullptr, detail::row_major({0}), {}, {}}));
    return *empty;
  }

  [[gnu::noinline]] void rebind(detail::graph::NodePtr node) {
    reporter_.report_change();
    stands_for_ = nullptr;
    if (variable_) {
      variable_->set(std::move(node));
    } else {
      node_ = std::move(node);
    }
  }

  detail::graph::NodePtr node_;
  std::shared_ptr<detail::graph::Variable> variable_;  // Replaces node_ from the first `defer` on.
  detail::graph::FateReporter reporter_;
  const Array* stands_for_ = nullptr;  // If an operation made this copy. Only ever compared.
};

using Arrays = std::vector<Array>;

}  // namespace WEFT_ABI

namespace detail {

template <>
struct TierTrait<Array> : std::type_identity<GraphTier> {};

template <class X>
concept AnyArray = std::same_as<std::remove_cvref_t<X>, Array>;

inline namespace WEFT_ABI {
namespace graph {

/// The private parts of Array, for the tier's own use.
struct Handle {
  static NodePtr node(const Array& array) { return array.node(); }

  static Array array(NodePtr node) {
    Array result;
    result.node_ = std::move(node);
    return result;
  }

  static const std::shared_ptr<Variable>& variable(Array& array) {
    if (!array.variable_) {
      array.variable_ = std::make_shared<Variable>(array.node(), &array);
      array.node_.reset();
      array.reporter_.report_change();
    }
    return array.variable_;
  }

  /// Tells an Array object from a later one at the same address.
  static const std::shared_ptr<Fate>& identity(const Array& array) {
    return array.reporter_.fate();
  }

  static const Array* address(const Array& array) {
    return array.stands_for_ != nullptr ? array.stands_for_ : &array;
  }

  /// A copy that counts as the variable at `address`, unlike one that the user made.
  static Array stand_in(NodePtr node, const void* address) {
    Array result = array(std::move(node));
    result.stands_for_ = static_cast<const Array*>(address);
    return result;
  }

  /// Takes the node out of an Array that is about to die.
  static NodePtr release(Array&& array) {
    array.reporter_.report_change();
    return array.variable_ || !array.node_ ? array.node() : std::move(array.node_);
  }
};

inline std::vector<NodePtr> nodes_of(std::span<const Array> arrays) {
  std::vector<NodePtr> nodes;
  nodes.reserve(arrays.size());
  for (const Array& array : arrays) nodes.push_back(Handle::node(array));
  return nodes;
}

/// For Node::operand_variables.
template <class X>
const void* variable_address(const X& operand) {
  if constexpr (AnyArray<X>) return Handle::address(operand);
  return nullptr;
}

/// The node of an Array that is to be an operand, whose shape must therefore be known.
[[gnu::noinline]] inline NodePtr operand_node(const Array& array) {
  NodePtr node = Handle::node(array);
  if (!node->shape_known) node->op->find_shape(node);
  return node;
}

}  // namespace graph
}  // namespace WEFT_ABI
}  // namespace detail
}  // namespace weft
