#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <utility>

#include <weft/expr/direct/loop.hpp>
#include <weft/expr/direct/overlap.hpp>
#include <weft/expr/direct/product.hpp>
#include <weft/expr/target.hpp>
#include <weft/kernels/map/light_loop.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/reduce/fold_lines.hpp>

// Planning takes a few hundred nanoseconds, which small statements cannot repay. Where the plan is
// known from the type, this calls its kernels at once. Each function returns false, having written
// nothing, if sizes, strides or overlap need the planner after all.
namespace weft::detail::inline WEFT_ISA::direct {

/// A small temporary.
template <class T>
struct Scratch {
  static constexpr Index capacity = 32 * 1024 / size_of<T>;
  OffStack<std::array<T, capacity>> values;
};

template <class X>
bool is_dense(const X& leaf) {
  const auto memory = memory_of(leaf);
  return !AnyView<X> || is_row_major(memory.shape, memory.strides);
}

template <class X, class T>
bool evaluate(const X& x, T* result);

/// Whether a map of floats is small enough to compile once more, and may well have an operand that
/// is broadcast or strided.
template <class X, std::size_t N>
inline constexpr bool may_need_strips =
    ProgramOf<X, N>::facts.uses_batches && ProgramOf<X, N>::facts.operations <= 8 &&
    (N > 1 || !reads_only_tensors<X>);

/// `is_safe` says that each operand is `result` or lies apart from it.
template <bool IsDense, class X, class T, std::size_t N>
bool run_map(const X& x, const Memory<T, N>& result, bool is_safe) {
  using Program = ProgramOf<X, N>;
  const Index count = element_count(result.shape);
  if (count == 0 || count >= one_thread_limit<Program>) return false;

  const auto run = [&](void* hoisted, const auto& fill_hoisted) {
    std::array<TileCursor, Program::facts.inputs + 1> cursors;
    BlockBuilder<N> block(result.shape, cursors.data(), hoisted);
    block.add(result);
    const Program program = block.program(x);
    const Index* const sizes = element_sizes<Program>.data();
    const Index rows = block.rows();
    const Index columns = block.columns();
    if (!block.is_block || !(IsDense || has_plain_rows(cursors[0], size_of<T>, rows, columns)) ||
        !(is_safe || can_write_in_step(std::array(cursors), sizes, rows, columns)) ||
        !fill_hoisted()) {
      return false;
    }
    StripKernel strip;
    if constexpr (may_need_strips<X, N>) {
      if constexpr (LightProgram<Program>) {
        if (LightLoop<Program>{program, cursors, rows, columns}.run()) return true;
      } else {
        strip = {&run_strip<Program>, pack_width<Program>};
      }
    }
    // Only copies have their addresses taken, so that the light loop has all in registers.
    auto moving = cursors;
    run_small_loop(erase(Program(program)), strip, moving, sizes, rows, columns);
    return true;
  };
  if constexpr (kernel_count<X> == 0) {
    return run(nullptr, [] { return true; });
  } else {
    const auto& inner = hoisted_under(x);
    Scratch<typename std::remove_cvref_t<decltype(inner)>::value_type> scratch;
    return inner.size() <= scratch.capacity &&
           run(scratch.values->data(), [&] { return evaluate(inner, scratch.values->data()); });
  }
}

/// A shape as (outer, length, inner), where `length` stands for the reduced axes.
struct Folded {
  Index outer = 1;
  Index length = 1;
  Index inner = 1;
  bool is_one_run = true;  // Whether the reduced axes are neighbours.
};

template <std::size_t N>
Folded folded(const ops::Reduce& op, const Shape<N>& shape) {
  const AxisSet reduced = op.reduced_among<N>();
  Folded parts;
  bool has_started = false;
#pragma GCC unroll 16
  for (std::size_t axis = 0; axis != N; ++axis) {
    if (reduced.contains(axis)) {
      parts.is_one_run = parts.is_one_run && parts.inner == 1;
      parts.length *= shape[axis];
      has_started = true;
    } else if (has_started) {
      parts.inner *= shape[axis];
    } else {
      parts.outer *= shape[axis];
    }
  }
  return parts;
}

/// Sums all of a map over unit-stride operands, straight from the registers.
template <class Fold, class X, class T>
bool sum_in_registers(const Fold& fold, const X& map, T* result) {
  using Program = ProgramOf<X, X::rank>;
  std::array<TileCursor, Program::facts.inputs + 1> cursors;
  BlockBuilder<X::rank> block(map.shape(), cursors.data() + 1);
  const Program program = block.program(map);
  for (std::size_t k = 1; k < cursors.size(); ++k) {
    const Index size = element_sizes<Program>[k];
    if ((block.columns() > 1 && cursors[k].column_step != size) ||
        (block.rows() > 1 && cursors[k].row_step != block.columns() * size)) {
      return false;
    }
  }
  if (!block.is_block) return false;
  if constexpr (LightProgram<Program>) {
    if (map.size() <= 8 * lanes<T>) {
      *result = fold.finish_few(
          sum_short_row<typename Fold::Summing>(program, cursors.data(), map.size()), map.size());
      return true;
    }
  }
  auto total = fold.start();
  cursors[0] = {reinterpret_cast<std::byte*>(&total), 0, 0};
  sum_tile<typename Fold::Summing, Program>(&program, cursors.data(), 1, map.size());
  *result = fold.finish(total, map.size());
  return true;
}

template <class X, class Result>
bool fold_at_once(const X& x, Result* result) {
  using Arg = ArgOf<X, 0>;
  using T = typename Arg::value_type;
  using Program = ProgramOf<Arg, Arg::rank>;
  const Arg& arg = child<0>(x.args);
  const auto fold = x.op.template fold<T>();
  const Folded parts = folded(x.op, arg.shape());
  if (!parts.is_one_run || arg.size() == 0 || arg.size() >= one_thread_limit<Program>) {
    return false;
  }
  if constexpr (!Node<Arg>) {
    if (is_dense(arg)) {
      fold_middle_axis(fold, arg.data(), parts.outer, parts.length, parts.inner, result);
      return true;
    }
  } else if constexpr (sums_in_registers<decltype(x.op.template fold<T>()), Program>) {
    if (parts.length == arg.size() && sum_in_registers(fold, arg, result)) return true;
  }
  if constexpr (!BorrowedLeaf<Arg>) {
    Scratch<T> scratch;
    if (arg.size() <= scratch.capacity && evaluate(arg, scratch.values->data())) {
      const T* const values = scratch.values->data();
      fold_middle_axis(fold, values, parts.outer, parts.length, parts.inner, result);
      return true;
    }
  }
  return false;
}

/// What a doubted result leaves behind does no harm, since `result` overlaps no operand.
template <class X, class Result>
bool run_reduction(const X& x, Result* result) {
  return fold_at_once(x, result) &&
         !doubts_any(x.op.template fold<typename ArgOf<X, 0>::value_type>(), result, x.size());
}

/// Out of line, or `assign` would flatten a copy of the kernel into each statement.
template <class X, class T, std::size_t... Is>
[[gnu::noinline]] bool run_opaque(const X& x, T* result, std::index_sequence<Is...> /*operands*/) {
  if (!(is_dense(child<Is>(x.args)) && ...)) return false;
  const auto strided = []<class U>(U* data, const auto& shape) {
    return Strided<U>{data, shape, row_major_strides(shape)};
  };
  x.op.compute(strided(result, x.shape()),
               strided(child<Is>(x.args).data(), child<Is>(x.args).shape())...);
  return true;
}

/// `result` is row-major, has the shape of `x` and overlaps nothing.
template <class X, class T>
bool evaluate(const X& x, T* result) {
  if constexpr (!Node<X> || NodeOfKind<X, OpKind::map>) {
    return run_map<true>(x, dense(result, x.shape()), true);
  } else if constexpr (NodeOfKind<X, OpKind::reduce>) {
    return run_reduction(x, result);
  } else if constexpr (FlatProduct<X>) {
    run_product(x, result, T{1}, T{0});
    return true;
  } else {
    return run_opaque(x, result, std::make_index_sequence<X::arity>{});
  }
}

/// Flattened, so that shapes and cursors are worked out in registers.
template <class Target, class X>
[[gnu::noinline, gnu::flatten]] bool assign(Target& target, const X& x) {
  const auto result = memory_of(target);
  if constexpr (Node<X> && !NodeOfKind<X, OpKind::map>) {
    return can_receive(result, x) && evaluate(x, result.data);
  } else if constexpr (AnyTensor<Target> && reads_only_tensors<X>) {
    // Two tensors are either one and the same or apart.
    return run_map<true>(x, result, true);
  } else {
    return run_map<AnyTensor<Target>>(x, result, lies_apart<false>(x, reach_of(target)));
  }
}

template <class Target, class X>
[[gnu::noinline]] bool assign_resized(Target& target, const X& x,
                                      const Shape<Target::rank>& shape) {
  Target fresh(Uninitialized{}, shape);
  if (!assign(fresh, x)) return false;
  swap(target, fresh);
  return true;
}

template <Statement X>
[[gnu::always_inline]] inline bool run_statement(const X& statement) {
  using Source = ArgOf<X, 0>;
  const Source& source = child<0>(statement.args);
  auto& target = contents(statement.op.target);
  using Target = std::remove_reference_t<decltype(target)>;
  if constexpr (AnyTensor<Target> && !NumberLeaf<Source>) {
    if (!same_shape(target.shape(), statement.shape())) [[unlikely]]
      return assign_resized(target, source, statement.extents);
  }
  return assign(target, source);
}

}  // namespace weft::detail::inline WEFT_ISA::direct
