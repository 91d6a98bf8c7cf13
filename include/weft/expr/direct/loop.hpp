#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include <weft/expr/direct/forms.hpp>
#include <weft/kernels/map/small_loop.hpp>

// A map as a program and the cursors of a two-dimensional block: its last axis, and all the others.
namespace weft::detail::inline WEFT_ISA::direct {

/// Memory to read or write, with nothing to check or count.
template <class T, std::size_t N>
struct Memory {
  T* data;
  Shape<N> shape;
  Shape<N> strides;
};

template <class T, std::size_t N>
[[gnu::always_inline]] inline Memory<T, N> dense(T* data, const Shape<N>& shape) {
  return {data, shape, row_major_strides(shape)};
}

template <class X>
[[gnu::always_inline]] inline auto memory_of(X& x) {
  if constexpr (!AnyView<X> && !AnyTensor<X>) x.lease.check();
  return Memory<std::remove_pointer_t<decltype(x.data())>, X::rank>{x.data(), x.shape(),
                                                                    x.strides()};
}

/// Builds the same program as the Planner would, so that both share its compiled loop.
template <std::size_t N>
class BlockBuilder {
 public:
  /// `hoisted` is where the hoisted node's values will be.
  BlockBuilder(const Shape<N>& shape, TileCursor* cursors, const void* hoisted = nullptr)
      : shape_(shape), next_(cursors), hoisted_(hoisted) {}

  Index columns() const {
    if constexpr (N > 0) return shape_.back();
    return 1;
  }
  Index rows() const {
    Index count = 1;
    for (std::size_t axis = 1; axis < N; ++axis) count *= shape_[axis - 1];
    return count;
  }

  /// False once an operand's leading axes turn out not to form one.
  bool is_block = true;

  template <class T, std::size_t M>
  void add(const Memory<T, M>& memory) {
    const auto step = [&](std::size_t axis) -> Index {
      if constexpr (M > 0) {
        if (axis + M >= N && memory.shape[axis + M - N] != 1)
          return memory.strides[axis + M - N] * size_of<T>;
      }
      return 0;
    };
    TileCursor& cursor = *next_++;
    cursor = {reinterpret_cast<std::byte*>(const_cast<std::remove_const_t<T>*>(memory.data)), 0, 0};
    if constexpr (N > 0) cursor.column_step = step(N - 1);
    if constexpr (N > 1) cursor.row_step = step(N - 2);
    if constexpr (N > 2) {
      Index below = shape_[N - 2];
      for (std::size_t axis = N - 2; axis-- > 0; below *= shape_[axis]) {
        if (below == 1) cursor.row_step = step(axis);
        if (shape_[axis] != 1 && step(axis) != cursor.row_step * below) is_block = false;
      }
    }
  }

  template <class X>
  auto program(const X& x) {
    if constexpr (NumberLeaf<X>) {
      return Constant<typename X::value_type>{x.value};
    } else if constexpr (!Node<X>) {
      add(memory_of(x));
      return InputFor<X>{};
    } else {
      return map(x, std::make_index_sequence<X::arity>{});
    }
  }

 private:
  template <class Parent, class X>
  auto operand(const X& x) {
    if constexpr (Hoisted<X, Parent>) {
      add(dense(static_cast<const typename X::value_type*>(hoisted_), x.shape()));
      return InputFor<X>{};
    } else {
      return program(x);
    }
  }

  template <class X, std::size_t... Is>
  auto map(const X& x, std::index_sequence<Is...> /*operands*/) {
    if constexpr (ops::is_cast<typename X::Operation>) {
      auto arg = operand<X>(child<0>(x.args));
      return Convert<typename X::value_type, decltype(arg)>{arg};
    } else {
      // Braces keep the operands in order.
      return Apply<typename X::Operation, decltype(operand<X>(child<Is>(x.args)))...>{
          x.op, {{operand<X>(child<Is>(x.args))}...}};
    }
  }

  Shape<N> shape_;
  TileCursor* next_;
  const void* hoisted_;
};

template <class X, std::size_t N>
using ProgramOf = decltype(std::declval<BlockBuilder<N>&>().program(std::declval<const X&>()));

/// From this many elements on, the planner may use several threads.
template <class Program>
inline constexpr Index one_thread_limit =
    static_cast<Index>(parallel_cycles) * size_of<Batch<float>> /
    ((Program::facts.cycles + 1) * std::max<Index>(size_of<typename Program::value_type>, 4));

}  // namespace weft::detail::inline WEFT_ISA::direct
