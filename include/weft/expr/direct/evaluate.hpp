#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <utility>

#include <weft/expr/direct/loop.hpp>
#include <weft/expr/target.hpp>
#include <weft/kernels/reduce/fold_lines.hpp>

// Planning takes a few hundred nanoseconds, which small statements cannot repay. Where the plan is
// known from the type, this calls its kernels at once. Each function returns false, having written
// nothing, if sizes, strides or overlap need the planner after all.
namespace weft::detail::inline WEFT_ISA::direct {

/// A temporary on the stack.
template <class T>
struct Scratch {
  static constexpr Index capacity = 32 * 1024 / size_of<T>;
  alignas(64) std::array<T, capacity> values;
};

template <class X>
inline constexpr bool reads_only_tensors = !AnyView<X>;
template <class Op, class T, std::size_t N, class... Args>
inline constexpr bool reads_only_tensors<Expression<Op, T, N, Args...>> =
    (reads_only_tensors<Args> && ...);

template <class X>
bool lies_apart(const X& x, const ByteRange& written) {
  if constexpr (Node<X>) {
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      return (lies_apart(child<Is>(x.args), written) && ...);
    }(std::make_index_sequence<X::arity>{});
  } else if constexpr (NumberLeaf<X>) {
    return true;
  } else {
    constexpr Index size = size_of<typename X::value_type>;
    ByteRange read(x.data(), AnyView<X> ? size : x.size() * size);
    if constexpr (AnyView<X>) {
      for (std::size_t axis = 0; axis != X::rank; ++axis)
        read.stretch(x.shape()[axis], x.strides()[axis] * size);
    }
    return read.is_apart_from(written);
  }
}

template <class X>
bool is_dense(const X& leaf) {
  const auto memory = memory_of(leaf);
  return !AnyView<X> || is_row_major(memory.shape, memory.strides);
}

template <bool IsPrivate, class X, class T, std::size_t N>
bool evaluate(const X& x, const Memory<T, N>& result);

/// `IsSafe` says that `result` is row-major, and that each operand is `result` or lies apart.
template <bool IsSafe, class X, class T, std::size_t N>
bool run_map(const X& x, const Memory<T, N>& result) {
  using Program = ProgramOf<X, N>;
  const Index count = element_count(result.shape);
  if (count == 0 || count >= one_thread_limit<Program>) return false;

  const auto run = [&](void* hoisted, const auto& fill_hoisted) {
    std::array<TileCursor, Program::facts.inputs + 1> cursors;
    BlockBuilder<N> block(result.shape, cursors.data(), hoisted);
    block.add(result);
    const Program program = block.program(x);
    const Index* const sizes = element_sizes<Program>.data();
    if (!block.is_block ||
        !(IsSafe || can_write_in_step(cursors, sizes, block.rows(), block.columns())) ||
        !fill_hoisted()) {
      return false;
    }
    run_small_loop(erase(program), cursors, sizes, block.rows(), block.columns());
    return true;
  };
  if constexpr (kernel_count<X> == 0) {
    return run(nullptr, [] { return true; });
  } else {
    const auto& inner = hoisted_under(x);
    Scratch<typename std::remove_cvref_t<decltype(inner)>::value_type> scratch;
    return inner.size() <= scratch.capacity && run(scratch.values.data(), [&] {
             return evaluate<true>(inner, dense(scratch.values.data(), inner.shape()));
           });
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
  const AxisSet reduced = op.reduced_among(N);
  Folded parts;
  for (std::size_t axis = 0; axis != N; ++axis) {
    if (reduced.contains(axis)) {
      parts.is_one_run = parts.is_one_run && parts.inner == 1;
      parts.length *= shape[axis];
    } else {
      ((reduced.bits & ((1U << axis) - 1)) == 0 ? parts.outer : parts.inner) *= shape[axis];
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
  auto total = fold.start();
  cursors[0] = {reinterpret_cast<std::byte*>(&total), 0, 0};
  sum_tile<Program>(&program, cursors.data(), 1, map.size());
  *result = fold.finish(total, map.size());
  return true;
}

template <class X, class Result>
bool run_reduction(const X& x, Result* result) {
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
    if (arg.size() <= scratch.capacity &&
        run_map<true>(arg, dense(scratch.values.data(), arg.shape()))) {
      const T* const values = scratch.values.data();
      fold_middle_axis(fold, values, parts.outer, parts.length, parts.inner, result);
      return true;
    }
  }
  return false;
}

/// A vector is a row on the left of a product, and a column on its right.
template <bool IsLeft, class X>
[[gnu::always_inline]] inline auto as_matrix(X& x) {
  const auto [data, shape, strides] = memory_of(x);
  using Matrix = GemmMatrix<std::remove_pointer_t<decltype(x.data())>>;
  if constexpr (X::rank == 2) {
    return Matrix{data, shape[0], shape[1], strides[0], strides[1]};
  } else {
    return IsLeft ? Matrix{data, 1, shape[0], 0, strides[0]}
                  : Matrix{data, shape[0], 1, strides[0], 0};
  }
}

/// result = alpha * x + beta * result.
template <class X, class T>
[[gnu::always_inline]] inline void run_product(const X& x, T* result, T alpha, T beta) {
  const GemmMatrix<const T> a = as_matrix<true>(child<0>(x.args));
  const GemmMatrix<const T> b = as_matrix<false>(child<1>(x.args));
  gemm(Gemm<T>{a, b, {result, a.rows, b.columns, b.columns, 1}, alpha, beta});
}

template <class X, class T, std::size_t... Is>
bool run_opaque(const X& x, T* result, std::index_sequence<Is...> /*operands*/) {
  if (!(is_dense(child<Is>(x.args)) && ...)) return false;
  const auto strided = []<class U>(U* data, const auto& shape) {
    return Strided<U>{data, shape, row_major_strides(shape)};
  };
  x.op.compute(strided(result, x.shape()),
               strided(child<Is>(x.args).data(), child<Is>(x.args).shape())...);
  return true;
}

/// Whether a kernel that is no map can write its values straight into `result`.
template <class X, class T, std::size_t N>
[[gnu::always_inline]] inline bool can_receive(const Memory<T, N>& result, const X& x) {
  if constexpr (N != X::rank) {
    return false;
  } else {
    return same_shape(result.shape, x.shape()) && is_row_major(result.shape, result.strides) &&
           lies_apart(x, ByteRange(result.data, x.size() * size_of<T>));
  }
}

/// `IsPrivate` says that `result` is row-major, has the shape of `x` and overlaps nothing.
template <bool IsPrivate, class X, class T, std::size_t N>
bool evaluate(const X& x, const Memory<T, N>& result) {
  if constexpr (!Node<X> || NodeOfKind<X, OpKind::map>) {
    return run_map<IsPrivate>(x, result);
  } else if (!IsPrivate && !can_receive(result, x)) {
    return false;
  } else if constexpr (NodeOfKind<X, OpKind::reduce>) {
    return run_reduction(x, result.data);
  } else if constexpr (FlatProduct<X>) {
    run_product(x, result.data, T{1}, T{0});
    return true;
  } else {
    return run_opaque(x, result.data, std::make_index_sequence<X::arity>{});
  }
}

template <Statement X>
bool run_statement(const X& statement) {
  using Source = ArgOf<X, 0>;
  const Source& source = child<0>(statement.args);
  auto& target = contents(statement.op.target);
  if constexpr (AnyTensor<decltype(target)> && !NumberLeaf<Source>) {
    const bool resizes = !same_shape(target.shape(), statement.shape());
    if (resizes) {
      std::remove_cvref_t<decltype(target)> fresh(Uninitialized{}, statement.shape());
      if (!evaluate<false>(source, memory_of(fresh))) return false;
      swap(target, fresh);
      return true;
    }
  }
  return evaluate<false>(source, memory_of(target));
}

}  // namespace weft::detail::inline WEFT_ISA::direct
