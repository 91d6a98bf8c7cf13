#pragma once

#include <concepts>
#include <cstddef>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/expr/run.hpp>
#include <weft/graph/factory.hpp>
#include <weft/graph/tensor_copies.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

template <ArrayElement T, std::size_t N>
NodePtr owned_leaf(Tensor<T, N>&& tensor) {
  const Layout layout = row_major(tensor.shape());
  const Index bytes = tensor.size() * size_of<T>;
  Backing backing = Access::backing(std::move(tensor));
  backing.owner.end_borrows();
  // Python or a receiver of DLPack, which may share the memory, could still write to it.
  if (bytes != 0 && !backing.owner.is_only_owner()) {
    Storage copy(bytes);
    backing.begin = std::memcpy(copy.memory(), backing.begin, static_cast<std::size_t>(bytes));
    backing.owner = std::move(copy);
  }
  return make_leaf(dtype_for<T>, {backing.begin, layout, std::move(backing.owner), {}});
}

/// Evaluates a typed operand into a leaf.
template <class X>
NodePtr evaluated_leaf(X&& x) {
  return owned_leaf(Tensor<GraphType<ValueOf<X>>, HeldAs<X>::rank>(std::forward<X>(x)));
}

/// `x` is a View, or a tensor as an expression holds it.
template <class X>
Lent lent(const X& x) {
  const auto lease = [&] {
    if constexpr (BorrowedLeaf<X>) {
      return x.lease;
    } else if constexpr (Inline<X>) {
      return Lease{};
    } else {
      return Access::backing(x).lease;
    }
  }();
  lease.check();
  return {x.data(), {x.shape(), x.strides()}, size_of<typename X::value_type>, lease};
}

/// Whether `x` reads the user's own memory, whose changes nothing reports.
template <class X>
bool borrows_foreign_memory(const X& x) {
  if constexpr (detail::AnyNode<X>) {
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      return (borrows_foreign_memory(child<Is>(x.args)) || ...);
    }(std::make_index_sequence<X::arity>{});
  } else if constexpr (NumberLeaf<X>) {
    return false;
  } else {
    return !lent(x).lease.is_tracked();
  }
}

/// A leaf with the present values of `x`, whose tensors are not the caller's to give away.
template <class X>
NodePtr copied_leaf(const X& x) {
  using T = typename X::value_type;
  if constexpr (detail::AnyNode<X>) {
    if (Captures::recording != nullptr && borrows_foreign_memory(x))
      Captures::recording->set_unrepeatable();
    return evaluated_leaf(x);
  } else {
    const Lent memory = lent(x);
    NodePtr leaf = shared_copy(memory, dtype_for<GraphType<T>>, [&] {
      const Captures::Recording paused(nullptr);  // The leaf itself is the copy to compare with.
      return evaluated_leaf(x);
    });
    if (Captures::recording != nullptr) Captures::recording->add(memory, leaf);
    return leaf;
  }
}

/// Whether a graph can hold this node as it is.
template <class X>
inline constexpr bool is_convertible_node = false;
template <class Op, class T, std::size_t N, class... Args>
inline constexpr bool is_convertible_node<Expression<Op, T, N, Args...>> =
    (ops::is_cast<Op> || Op::kind == OpKind::view ||
     (std::same_as<T, ComputeType<T>> && ... &&
      std::same_as<typename Args::value_type, ComputeType<typename Args::value_type>>)) &&
    !has_assignment<Expression<Op, T, N, Args...>> && !std::same_as<Op, ops::AsStrided>;

/// Copies each operand of a typed expression once, however often it appears.
class TypedConverter {
 public:
  template <class X>
  NodePtr node(const X& x) {
    using T = typename X::value_type;
    if constexpr (NumberLeaf<X>) {
      return Argument(x.value).as(dtype_for<GraphType<T>>, "Array");
    } else if constexpr (is_convertible_node<X> && Large<X>) {
      // Many paths may lead to one box.
      for (const Copied& copied : copies_) {
        if (copied.address == &x && copied.type == &type_key<X>) return copied.node;
      }
      NodePtr made = operation(x, std::make_index_sequence<X::arity>{});
      copies_.push_back({&x, {}, &type_key<X>, made});
      return made;
    } else if constexpr (is_convertible_node<X>) {
      return operation(x, std::make_index_sequence<X::arity>{});
    } else if constexpr (detail::AnyNode<X>) {
      return copied_leaf(x);
    } else {
      const Layout layout{x.shape(), x.strides()};
      for (const Copied& copied : copies_) {
        if (copied.address == x.data() && copied.layout == layout && copied.type == &type_key<T>) {
          return copied.node;
        }
      }
      copies_.push_back({x.data(), layout, &type_key<T>, copied_leaf(x)});
      return copies_.back().node;
    }
  }

 private:
  struct Copied {
    const void* address;
    Layout layout;
    const void* type;
    NodePtr node;
  };

  /// The types are known, so only their kernels are compiled.
  template <class X, std::size_t... Is>
  NodePtr operation(const X& x, std::index_sequence<Is...> /*operands*/) {
    using Op = typename X::Operation;
    std::vector<NodePtr> inputs{node(child<Is>(x.args))...};
    if constexpr (Op::kind == OpKind::view || ops::is_cast<Op> ||
                  std::same_as<Op, ops::Materialize>) {
      return Handle::node(make(x.op, Handle::array(inputs[0])));
    } else {
      register_rules_needing<Op>();
      return make_node(maker_for<Op, typename ArgOf<X, Is>::value_type...>(&x.op),
                       std::move(inputs), dtype_for<typename X::value_type>, x.shape());
    }
  }

  std::vector<Copied> copies_;
};

template <class X>
NodePtr typed_to_node(X&& x) {
  if constexpr (AnyTensor<X> && std::same_as<X, std::remove_cvref_t<X>>) {
    return evaluated_leaf(std::forward<X>(x));
  } else if constexpr (InMemory<X>) {
    return copied_leaf(held(std::as_const(x)));
  } else {
    return TypedConverter().node(held(x));
  }
}

/// A typed operand's values without a copy where possible, for the length of one call.
template <class X>
std::pair<DType, Data> borrow(X&& x) {
  using T = ValueOf<X>;
  if constexpr (ArrayElement<T> && InMemory<X>) {
    const auto values = view_of(std::forward<X>(x));
    const Backing& backing = Access::backing(values);
    backing.lease.check();
    return {dtype_for<T>,
            {values.data(), {values.shape(), values.strides()}, backing.owner, {}, true}};
  } else if constexpr (ArrayElement<T> && is_place<std::remove_cvref_t<X>>()) {
    return borrow(View<const T, HeldAs<X>::rank>(x));
  } else {
    const NodePtr leaf = evaluated_leaf(std::forward<X>(x));
    return {leaf->dtype, *leaf->data()};
  }
}

}  // namespace weft::detail::inline WEFT_ABI::graph
