#pragma once

#include <cstddef>
#include <utility>

#include <weft/expr/planner.hpp>
#include <weft/expr/target.hpp>

namespace weft::detail::inline WEFT_ISA {

[[gnu::noinline]] inline Value checked_destination(const Value& destination) {
  if (overlaps_itself(destination.layout)) {
    fail("assignment: the view of shape ", destination.shape(), " with strides ",
         destination.layout.strides, " overlaps itself, so it cannot be written to");
  }
  return destination;
}

/// The axes of `joint` along which `destination` is broadcast.
inline Dims broadcast_axes(const Dims& destination, const Dims& joint) {
  const std::size_t missing = joint.size() - destination.size();
  Dims axes;
  for (std::size_t axis = 0; axis < joint.size(); ++axis) {
    if (axis < missing || destination[axis - missing] != joint[axis]) {
      axes.push_back(static_cast<Index>(axis));
    }
  }
  return axes;
}

/// Plans assignments: where they write, and what that means for the values around them.
template <class Rules>
struct StatementPlanner {
  template <class... Statements>
  void plan(const Statements&... statements) {
    if constexpr (sizeof...(Statements) > 1) allow_fusing_statements();
    (top_level(statements), ...);
  }

  /// An assignment used as a value. Its copies within one statement write once.
  template <class X>
  Value nested(const X& x) {
    allow_fusing_statements();
    Evaluation::NestedWrite& write = *evaluation().nested_write(x.op.id);
    if (!write.written) {
      write.started = true;
      write.written = evaluation().kept_from_other_writes(assign(x), write);
    }
    return *write.written;
  }

  Planner<Rules>& planner;

 private:
  Evaluation& evaluation() const { return planner.evaluation; }
  Schedule& schedule() const { return planner.schedule(); }

  void allow_fusing_statements() {
    if constexpr (Rules::template contains<fusions::FuseStatements>) {
      planner.allow_shared_passes(rules::fuse_statements.name);
      if constexpr (Rules::template contains<fusions::FuseEpilogue>) planner.allow_epilogues();
    }
  }

  template <class X>
  void top_level(const X& statement) {
    evaluation().nested_writes.clear();
    announce_writes(child<0>(statement.args));
    assign(statement);
  }

  template <class X>
  void announce_writes(const X& x) {
    if constexpr (NodeOfKind<X, OpKind::assignment>) {
      if (evaluation().nested_write(x.op.id) != nullptr) return;
      evaluation().nested_writes.push_back({x.op.id, current(x.op.target)});
    }
    if constexpr (has_assignment<X>) {
      [&]<std::size_t... Is>(std::index_sequence<Is...>) {
        (announce_writes(child<Is>(x.args)), ...);
      }(std::make_index_sequence<X::arity>{});
    }
  }

  template <class Target>
  Value current(const Target& target) const {
    return planner.leaf_value(held(contents(target)));
  }

  /// Returns the memory it wrote.
  template <class X>
  Value assign(const X& x) {
    using Op = typename X::Operation;
    const auto& target = x.op.target;
    if constexpr (Op::write == ops::Write::reduce) {
      if constexpr (ArgOf<X, 0>::rank == 0) {
        return assign(keep(update<ops::Add>("<<=", 0, target, child<0>(x.args))));
      } else {
        return assign_reducing(target, child<0>(x.args));
      }
    } else {
      const Value destination = checked_destination(current(target));
      if constexpr (AnyTensorTarget<decltype(Op::target)> && !NumberLeaf<ArgOf<X, 0>>) {
        if (!same_shape(target.shape(), x.shape())) return assign_resizing(x);
      }
      write(destination, x);
      return destination;
    }
  }

  template <class X>
  void write(const Value& destination, const X& x) {
    constexpr std::size_t found = first_statement_rule<X>();
    if constexpr (found != Rules::size) {
      planner.assign(destination, planner.template rewrite<found>(x));
    } else {
      planner.assign(destination, child<0>(x.args));
    }
    evaluation().forget();
    current(x.op.target);  // Throws if an assignment in the right side has just resized the target.
  }

  template <class X>
  static constexpr std::size_t first_statement_rule() {
    if constexpr (has_assignment<ArgOf<X, 0>>) {
      return Rules::size;
    } else {
      return Rules::template first_rewrite<X>;
    }
  }

  /// The old storage stays until everything has run, so the right side may read it freely.
  template <class X>
  Value assign_resizing(const X& x) {
    using Target = decltype(X::Operation::target);
    using Storage = Tensor<typename X::value_type, X::rank>;
    struct Pending {
      const Target* target;
      Storage fresh;
    };
    const Target& target = x.op.target;
    if constexpr (X::Operation::write == ops::Write::update) {
      fail("assignment: the destination went from shape ", x.shape(), " to ", target.shape(),
           " after the assignment was deferred");
    } else {
      auto& pending =
          schedule().template keep<Pending>(&target, Storage(Uninitialized{}, x.shape()));
      const Value destination = planner.leaf_value(held(pending.fresh));
      write(destination, x);
      evaluation().resizes.push_back(
          {Access::lent(*target.tensor), Access::lease(*target.tensor), &pending, [](void* erased) {
             auto& [to, fresh] = *static_cast<Pending*>(erased);
             swap(*to->tensor, fresh);
             to->lease = Access::lease(*to->tensor);
           }});
      return destination;
    }
  }

  template <class Target, class Source>
  Value assign_reducing(const Target& target, const Source& source) {
    using T = typename Target::value_type;
    const auto shape = target.shape();
    const auto joint = broadcast_all("<<=", shape, source.shape());
    if constexpr (joint.size() == shape.size()) {
      if (same_shape(joint, shape)) return assign(keep(update<ops::Add>("<<=", 0, target, source)));
    }
    auto total = make(reduction<ops::Sum>(broadcast_axes(shape, joint), keepdims),
                      make<FixedRank<joint.size()>>(ops::BroadcastTo{{}, joint}, source));
    auto sum = make(ops::AddScaled<T>{{}, 1}, reshape(std::move(total), shape), contents(target));
    return assign(keep(assignment<ops::Write::update>(0, target, shape, std::move(sum))));
  }

  template <class X>
  const X& keep(X x) {
    return schedule().template keep<X>(std::move(x));
  }
};

}  // namespace weft::detail::inline WEFT_ISA
