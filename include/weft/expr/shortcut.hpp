#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <weft/expr/direct/loop.hpp>
#include <weft/expr/target.hpp>
#include <weft/kernels/map/tile.hpp>
#include <weft/kernels/threads.hpp>

// A small map over row-major operands of one shape needs no schedule. This runs the very loop
// that the planner would have made of it, inlined at the assignment.
namespace weft::detail::inline WEFT_ISA {

/// Whether X is maps alone, over scalars and memory of rank N.
template <class X, std::size_t N>
inline constexpr bool is_plain_map = NumberLeaf<X> || X::rank == N;
template <class Op, class T, std::size_t M, class... Args, std::size_t N>
inline constexpr bool is_plain_map<Expression<Op, T, M, Args...>, N> =
    Op::kind == OpKind::map && (is_plain_map<Args, N> && ...);

/// Where a shortcut writes: `count` elements in a row.
template <class T, std::size_t N, bool InTensor>
struct DenseDestination {
  T* data;
  Shape<N> shape;
  Index count;

  /// Whether the loop may read all of `x` in step with its writes.
  template <class X>
  [[gnu::always_inline]] bool can_read(const X& x) const {
    if constexpr (Node<X>) {
      return can_read_all(x, std::make_index_sequence<X::arity>{});
    } else if constexpr (NumberLeaf<X>) {
      return true;
    } else if constexpr (BorrowedLeaf<X>) {
      x.lease.check();
      // Two tensors are either one and the same or apart.
      return same_shape(x.shape(), shape) && (InTensor || is_same_or_apart(x.data()));
    } else {
      return same_shape(x.shape(), shape) && is_row_major(shape, x.strides()) &&
             is_same_or_apart(x.data());
    }
  }

 private:
  template <class X, std::size_t... Is>
  [[gnu::always_inline]] bool can_read_all(const X& x, std::index_sequence<Is...> /*args*/) const {
    return (can_read(child<Is>(x.args)) && ...);
  }

  template <class U>
  [[gnu::always_inline]] bool is_same_or_apart(const U* other) const {
    const auto gap = reinterpret_cast<std::intptr_t>(other) - reinterpret_cast<std::intptr_t>(data);
    return gap >= count * size_of<T> || -gap >= count * size_of<U> ||
           (gap == 0 && std::same_as<T, U>);
  }
};

struct InlineProgram {
  template <class X>
  [[gnu::always_inline]] auto of(const X& x) {
    using T = typename X::value_type;
    if constexpr (NumberLeaf<X>) {
      return Constant<T>{x.value};
    } else if constexpr (!Node<X>) {
      *next++ = {reinterpret_cast<const std::byte*>(x.data()), -1};
      return Input<T>{};
    } else if constexpr (ops::is_cast<typename X::Operation>) {
      auto arg = of(child<0>(x.args));
      return Convert<T, decltype(arg)>{arg};
    } else {
      return of(x, std::make_index_sequence<X::arity>{});
    }
  }

  template <class X, std::size_t... Is>
  [[gnu::always_inline]] auto of(const X& x, std::index_sequence<Is...> /*args*/) {
    return Apply<typename X::Operation, decltype(of(child<Is>(x.args)))...>{
        x.op, {{of(child<Is>(x.args))}...}};
  }

  Row* next;
};

/// Moves a statement on to the planner. The shapes of its maps are worked out again, so that the
/// shortcut's path need not keep them in registers.
template <class X>
[[gnu::always_inline]] inline X handed_over(X& x) {
  if constexpr (Node<X>) {
    return [&]<std::size_t... Is, class... Args>(
               IndexedChildren<std::index_sequence<Is...>, Args...>& args)
               __attribute__((always_inline)) {
                 if constexpr (NodeOfKind<X, OpKind::map>) {
                   return node<void>(std::move(x.op),
                                     handed_over(static_cast<Child<Is, Args>&>(args).value)...);
                 } else {
                   return X(x.extents, std::move(x.op),
                            handed_over(static_cast<Child<Is, Args>&>(args).value)...);
                 }
               }(x.args);
  } else {
    if constexpr (BorrowedLeaf<X>) {
      // Hidden from the optimiser, or it would reuse the shapes and pack these on the hot path.
      __asm__ volatile("" : "+r"(x.values));
#pragma GCC unroll 16
      for (std::size_t axis = 0; axis != X::rank; ++axis)
        __asm__ volatile("" : "+r"(x.extents[axis]));
    }
    return std::move(x);
  }
}

/// Returns false, having done nothing, if the statement needs the planner.
template <class Target, class Source>
[[gnu::always_inline]] inline bool try_shortcut(const Target& target, const Source& source) {
  using T = typename Target::value_type;
  using Program = decltype(InlineProgram{}.of(source));
  constexpr bool in_tensor = AnyTensorTarget<Target>;

  auto& memory = contents(target);
  const DenseDestination<T, Target::rank, in_tensor> to{memory.data(), memory.shape(),
                                                        memory.size()};
  if constexpr (!in_tensor) {
    if (!is_row_major(to.shape, memory.strides()) || needs_aligning(to.data, to.count))
      return false;
  }

  if (to.count >= direct::one_thread_limit<Program> || !to.can_read(source)) [[unlikely]]
    return false;

  std::array<Row, Program::facts.inputs> rows;
  const Program program = InlineProgram{rows.data()}.of(source);
  if constexpr (Program::facts.cycles <= 16) {
    run_row(program, rows.data(), to.data, to.count);
  } else {
    // Beside this much arithmetic a call costs nothing, and the loop is compiled only once.
    std::array<TileCursor, Program::facts.inputs + 1> cursors{};
    cursors[0].data = reinterpret_cast<std::byte*>(to.data);
    for (std::size_t k = 0; k != rows.size(); ++k)
      cursors[k + 1].data = const_cast<std::byte*>(rows[k].data);
    run_tile<Program>(&program, cursors.data(), 1, to.count);
  }
  return true;
}

}  // namespace weft::detail::inline WEFT_ISA
