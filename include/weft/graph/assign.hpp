#pragma once

#include <array>
#include <concepts>
#include <memory>
#include <string_view>
#include <utility>

#include <weft/expr/statement_planner.hpp>
#include <weft/graph/assignment.hpp>
#include <weft/graph/creation.hpp>
#include <weft/graph/tracing.hpp>
#include <weft/graph/values.hpp>
#include <weft/ops/compound.hpp>

// Compound and deferred assignment for Arrays. As on a tensor, a compound assignment keeps the
// destination's shape and element type.
namespace weft {
namespace detail::inline WEFT_ABI {
namespace graph {

/// The right side of `destination op= x`, with a scalar given the type it would take there.
template <class Op, class X>
Array right_side(const Array& destination, X&& x) {
  if constexpr (Scalar<X>) {
    const std::array<Argument, 2> both{destination, x};
    return Handle::array(both[1].as(common_type(both), Op::name));
  } else {
    return Array(std::forward<X>(x));
  }
}

template <class Op>
Array combined(const Array& old, const Array& right) {
  return cast(make(Op{}, old, right), old.dtype());
}

template <class Op>
Array checked_update(std::string_view symbol, const Array& old, const Array& right) {
  Layout layout = row_major(right.shape());
  broadcast(symbol, layout, old.shape());
  const Array value = make(Op{}, old, right);
  check_storable(symbol, value.dtype(), category(old.dtype()), name_of(old.dtype()));
  return cast(value, old.dtype());
}

/// old <<= right.
template <class = void>
Array reduced_into(const Array& old, const Array& right) {
  if (!is_inexact(old.dtype())) {
    fail("<<=: it sums into its destination, which must be floating, not ", name_of(old.dtype()));
  }
  const Dims joint = broadcast_shapes("<<=", old.shape(), right.shape());
  check_storable("<<=", right.dtype(), category(old.dtype()), name_of(old.dtype()));
  const Array values = cast(right, computed_type(old.dtype()));
  if (joint == old.shape()) return combined<ops::Add>(old, values);
  const Array whole = joint == values.shape() ? values : broadcast_to(values, joint);
  return combined<ops::Add>(old,
                            reshape(sum(whole, broadcast_axes(old.shape(), joint)), old.shape()));
}

/// What `defer` returns for an Array: its operators give the assignment as a lazy Array.
class DeferredArray : public DeferredUpdates<DeferredArray, GraphTier> {
 public:
  explicit DeferredArray(Array& destination)
      : variable_(Handle::variable(destination)), address_(&destination) {
    if (trace_depth > 0) {
      fail("defer: a compiled function cannot hold a deferred assignment; return the new value");
    }
  }

  template <OperandOrScalar X>
  // NOLINTNEXTLINE(misc-unconventional-assign-operator)
  [[nodiscard]] Array operator=(X&& x) const {
    const void* const read = variable_address(x);
    const Array value = [&] {
      if constexpr (Scalar<X>) {
        return full_like(old(), x);
      } else {
        return Array(std::forward<X>(x));
      }
    }();
    return assignment("=", value, value, read, nullptr);
  }
  template <OperandOrScalar X>
  [[nodiscard]] Array operator<<=(X&& x) const {
    const void* const read = variable_address(x);
    const Array right(std::forward<X>(x));
    return assignment("<<=", reduced_into(old(), right), right, read, &reduced_into<>);
  }

 private:
  friend DeferredUpdates;

  Array old() const { return Handle::array(variable_->get()); }

  template <class Op, class X>
  Array update(std::string_view symbol, X&& x) const {
    const void* const read = variable_address(x);
    const Array right = right_side<Op>(old(), std::forward<X>(x));
    return assignment(symbol, checked_update<Op>(symbol, old(), right), right, read, &combined<Op>);
  }

  Array assignment(std::string_view symbol, const Array& value, const Array& right,
                   const void* right_variable, AssignOperator::Combine combine) const {
    return built_from(
        std::array{right_variable},
        make_node(std::make_shared<const AssignOperator>(symbol, variable_, address_, combine),
                  {operand_node(value), operand_node(right)}, value.dtype(), value.shape()));
  }

  std::shared_ptr<Variable> variable_;
  const void* address_;
};

}  // namespace graph

template <>
struct Updater<GraphTier> {
  template <class Op, class Destination, class X>
  static void apply(std::string_view symbol, Destination& destination, X&& x) {
    const Array old(std::as_const(destination));
    destination =
        graph::checked_update<Op>(symbol, old, graph::right_side<Op>(old, std::forward<X>(x)));
  }
  template <class Destination, class X>
  static void reduce(Destination& destination, X&& x) {
    destination = graph::reduced_into(Array(std::as_const(destination)), Array(std::forward<X>(x)));
  }
};

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// `defer(a) += b` is a lazy Array holding the new value. The variable `a` takes that value, once,
/// when the Array or an expression that uses it is evaluated; earlier copies of `a` keep theirs.
template <std::same_as<Array> A>
[[nodiscard]] auto defer(A& destination) {
  return detail::graph::DeferredArray(destination);
}

}  // namespace WEFT_ABI
}  // namespace weft
