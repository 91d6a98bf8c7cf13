#pragma once

#include <cstddef>
#include <utility>

#include <weft/expr/planner.hpp>
#include <weft/expr/target.hpp>

namespace weft::detail::inline WEFT_ISA {

[[gnu::noinline]] inline void check_destination(const Value& destination) {
  // Most views have ever longer strides towards their first axis, which settles it.
  Index reach = 0;
  bool nests = true;
  for (std::size_t axis = destination.rank; axis-- > 0;) {
    const Index stride = magnitude(destination.strides()[axis]);
    nests &= stride > reach || destination.extents()[axis] == 1;
    reach += stride * (destination.extents()[axis] - 1);
  }
  if (!nests && overlaps_itself(destination.layout())) {
    fail("assignment: the view of shape ", destination.shape(), " with strides ",
         Dims(destination.strides()), " overlaps itself, so it cannot be written to");
  }
}

/// The memory that `target` takes, with its new shape, once `resize` is committed. The old storage
/// stays until then, so the right side may read it freely.
template <class T, std::size_t N>
[[gnu::noinline]] Value fresh_storage(Evaluation& evaluation, const TensorTarget<T, N>& target,
                                      ops::Write write, const Shape<N>& shape,
                                      Evaluation::Resize*& resize) {
  if (write == ops::Write::update) {
    fail("assignment: the destination went from shape ", shape, " to ", target.shape(),
         " after the assignment was deferred");
  }
  struct Pending {
    const TensorTarget<T, N>* target;
    Tensor<T, N> fresh;
  };
  evaluation.memory(target.get());  // Throws if an earlier assignment resizes it too.
  Schedule& schedule = evaluation.schedule;
  auto& pending = schedule.keep<Pending>(Pending{&target, {Uninitialized{}, shape}});
  const auto commit = [](void* erased) {
    auto& [to, fresh] = *static_cast<Pending*>(erased);
    swap(*to->tensor, fresh);
    to->lease = Access::lease(*to->tensor);
  };
  resize = &schedule.keep<Evaluation::Resize>(Evaluation::Resize{
      Access::lent(*target.tensor), Access::lease(*target.tensor), &pending, commit});
  return evaluation.memory(pending.fresh);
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
template <class Rules, class Root>
struct StatementPlanner {
  template <class X>
  void top_level(const X& statement) const {
    announce_writes(child<0>(statement.args));
    assign(statement);
  }

  /// An assignment used as a value. Its copies within one statement write once.
  template <class X>
  Value nested(const X& x) const {
    allow_fusing_statements();
    Evaluation::NestedWrite& write = *evaluation().nested_write(x.op.id);
    if (write.written == nullptr) {
      write.started = true;
      evaluation().finish(write, assign(x));
      evaluation().forget_values();
    }
    return *write.written;
  }

  void allow_fusing_statements() const {
    if constexpr (Rules::template contains<fusions::FuseStatements>) {
      planner.allow_shared_passes(rules::fuse_statements.name);
      planner.allow_epilogues();
    }
  }

  Planner<Rules, Root> planner;

 private:
  Evaluation& evaluation() const { return planner.evaluation; }
  Schedule& schedule() const { return planner.schedule(); }

  template <class X>
  void announce_writes(const X& x) const {
    if constexpr (has_assignment<X>) announce_writes(x, std::make_index_sequence<X::arity>{});
  }
  template <class X, std::size_t... Is>
  void announce_writes(const X& x, std::index_sequence<Is...> /*operands*/) const {
    if constexpr (NodeOfKind<X, OpKind::assignment>) {
      if (evaluation().nested_write(x.op.id) != nullptr) return;
      evaluation().nested_writes.push_back(schedule().arena, {x.op.id, current(x.op.target)});
    }
    (announce_writes(child<Is>(x.args)), ...);
  }

  template <class Target>
  Value current(const Target& target) const {
    return evaluation().memory(contents(target));
  }

  /// Returns the memory it wrote.
  template <class X>
  Value assign(const X& x) const {
    using Op = typename X::Operation;
    const auto& target = x.op.target;
    if constexpr (Op::write != ops::Write::reduce) {
      constexpr bool in_tensor = AnyTensorTarget<decltype(Op::target)>;
      Evaluation::Resize* resize = nullptr;
      const Value destination = [&]() {
        if constexpr (in_tensor && !NumberLeaf<ArgOf<X, 0>>) {
          if (!same_shape(target.shape(), x.extents)) [[unlikely]]
            return fresh_storage(evaluation(), target, Op::write, x.extents, resize);
        }
        return current(target);
      }();
      if (!in_tensor && !destination.is_row_major) check_destination(destination);
      write(destination, x);
      if (resize != nullptr) evaluation().add_resize(*resize);
      return destination;
    } else if constexpr (ArgOf<X, 0>::rank == 0) {
      return assign(keep(update<ops::Add>("<<=", 0, target, child<0>(x.args))));
    } else {
      return assign_reducing(target, child<0>(x.args));
    }
  }

  template <class X>
  void write(const Value& destination, const X& x) const {
    constexpr bool sums = Fuses<Rules, product_sums::Gemms, X> && !has_assignment<ArgOf<X, 0>>;
    if constexpr (sums) schedule().fired(rules::gemm.name);
    planner.template assign<sums, X::Operation::write == ops::Write::update>(destination,
                                                                             child<0>(x.args));
    // This throws if an assignment in the right side has just resized the target.
    if constexpr (has_assignment<ArgOf<X, 0>>) current(x.op.target);
  }

  template <class Target, class Source>
  [[gnu::noinline]] Value assign_reducing(const Target& target, const Source& source) const {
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
  const X& keep(X x) const {
    return schedule().template keep<X>(std::move(x));
  }
};

}  // namespace weft::detail::inline WEFT_ISA
