#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/ops/arithmetic.hpp>
#include <weft/ops/complex.hpp>
#include <weft/ops/composing.hpp>
#include <weft/ops/totals.hpp>
#include <weft/ops/views.hpp>
#include <weft/plan/product_stage.hpp>
#include <weft/plan/schedule.hpp>

namespace weft {
namespace detail::inline WEFT_ABI {

/// `value` under another shape, copied first if its strides force that.
inline Value reshaped(Schedule& schedule, const Value& value, const Dims& shape,
                      std::string_view reader) {
  return schedule.viewed(value, value.extents(), reader,
                         [&](Layout& layout) { return try_reshape(layout, shape); });
}

/// Adds the product of two matrices or vectors, which follow room for it in `operands`.
template <class T>
[[gnu::noinline]] const Value& add_gemm(Schedule& schedule, std::span<Value> operands,
                                        IndexSpan shape, const Reason& reason,
                                        Offer* offer = nullptr) {
  const std::span<Value, 3> three = operands.first<3>();
  auto& stage = schedule.keep<GemmStage<T>>(three);
  if (schedule.place(three, dtype_of<T>, shape, reason, offer)) {
    if (offer->alpha != nullptr) stage.alpha = *static_cast<const T*>(offer->alpha);
    stage.accumulates = offer->adds;
    stage.beta = offer->adds ? T{1} : T{0};
  }
  schedule.add(stage, three[0].size());
  return operands[0];
}

/// Turns vectors into matrices and broadcasts the leading axes, as batched_gemm wants them.
[[gnu::noinline]] inline std::span<Value> stacked_operands(Schedule& schedule, const Value& result,
                                                           const Value& a, const Value& b) {
  Layout left = a.layout(), right = b.layout();
  if (a.rank == 1) left = {{1, left.shape[0]}, {0, left.strides[0]}, left.offset};
  if (b.rank == 1) right.add_axis(1, 0);
  const auto batch_of = [](const Layout& stack) { return stack.shape.part(0, stack.rank() - 2); };
  const Dims batch = broadcast_shapes("matmul", batch_of(left), batch_of(right));
  const Index rows = left.shape[left.rank() - 2];
  const Index depth = left.shape.back();
  const Index columns = right.shape.back();
  const auto stack_of = [&](Index height, Index width) {
    Dims shape = batch;
    shape.append({height, width});
    return shape;
  };
  broadcast("matmul", left, stack_of(rows, depth));
  broadcast("matmul", right, stack_of(depth, columns));
  return schedule.values({schedule.restrided(result, row_major(stack_of(rows, columns))),
                          schedule.restrided(a, left), schedule.restrided(b, right)});
}

/// Adds matmul(a, b) to the schedule; `shape` is how the caller sees the result.
template <class T>
Value add_matmul(Schedule& schedule, IndexSpan shape, const Value& a, const Value& b,
                 std::string_view operation) {
  const Reason reason{"result of ", operation};
  if (a.rank <= 2 && b.rank <= 2 && shape.size() + 2 == a.rank + b.rank)
    return add_gemm<T>(schedule, schedule.values({a, a, b}), shape, reason);
  const Value result = schedule.temporary(dtype_of<T>, shape, reason);
  schedule.add(schedule.keep<BatchedGemmStage<T>>(stacked_operands(schedule, result, a, b)));
  return result;
}

namespace ops {

/// The axis of the right operand that a product sums over.
constexpr std::size_t summed_axis(const Dims& right) {
  return right.size() > 1 ? right.size() - 2 : 0;
}

/// The axes of a right operand, with the summed one moved to the front.
inline Dims summed_first(const Dims& right) {
  Dims order{static_cast<Index>(summed_axis(right))};
  for (std::size_t axis = 0; axis < right.size(); ++axis) {
    if (axis != summed_axis(right)) order.push_back(static_cast<Index>(axis));
  }
  return order;
}

constexpr void check_summed_axes(std::string_view operation, const Dims& a, const Dims& b) {
  if (a.back() != b[summed_axis(b)]) {
    fail(operation, ": shapes ", a, " and ", b, " do not align: ", a.back(),
         " != ", b[summed_axis(b)]);
  }
}

/// Four real products, whose operands' parts are copied out first. That is most of the work if one
/// operand is a vector, so then the terms are summed as they are made.
template <class Ranks, class Op, class A, class B>
auto complex_product(const Op& op, const A& a, const B& b) {
  const auto sum_of_terms = [&](const auto& left, Index axis) {
    op.shape(a.shape(), b.shape());  // Refuses what would broadcast.
    return sum(left * b, axis);
  };
  if constexpr (!Typed<A>) {
    if (a.rank() > 0 && b.rank() == 1) return sum_of_terms(a, -1);
    if (a.rank() == 1 && b.rank() > 1) return sum_of_terms(expand_dims(a, 1), -2);
    return part_by_part<Ranks>(op, a, b);
  } else if constexpr ((AnyFixed<A> && AnyFixed<B>) || std::min(A::rank, B::rank) != 1) {
    return part_by_part<Ranks>(op, a, b);
  } else if constexpr (B::rank == 1) {
    return sum_of_terms(a, -1);
  } else {
    return sum_of_terms(expand_dims(a, 1), -2);
  }
}

/// What dot and matmul share.
struct Product {
  static constexpr OpKind kind = OpKind::contraction;
  template <class T>
  static constexpr bool is_composed_for = Complex<T>;

  /// `shape` for two matrices, cheap enough for a product that takes only nanoseconds.
  [[gnu::always_inline]] static Shape<2> matrix_shape(std::string_view operation, const Shape<2>& a,
                                                      const Shape<2>& b) {
    if (a[1] != b[0]) [[unlikely]]
      check_summed_axes(operation, a, b);
    return {a[0], b[1]};
  }
  /// The same where one of two such operands is a vector, or false if they do not align.
  template <std::size_t M, std::size_t A, std::size_t B>
    requires(A - 1 < 2 && B - 1 < 2 && M < 2)
  [[gnu::always_inline]] static bool fixed_shape(Shape<M>& result, const Shape<A>& a,
                                                 const Shape<B>& b) {
    if constexpr (M == 1) result[0] = A == 2 ? a.front() : b.back();
    return a.back() == b.front();
  }

  /// The leading axes of the operands are either the same ones of the result, or follow each other.
  static void describe_product(auto& loops, bool shares_batch) {
    const Dims a = loops.shape(0), b = loops.shape(1);
    if (a.empty() || b.empty()) {
      loops.match_axes(a.empty() ? 1 : 0, loops.parallel);
      loops.fold = Combiner::add;
      return;
    }
    const std::size_t rows = a.size() > 1 ? 1 : 0, columns = b.size() > 1 ? 1 : 0;
    const std::size_t end = loops.parallel - columns, summed = summed_axis(b);
    loops.match_axes(0, a.size() - 1, shares_batch ? end - (a.size() - 1) : 0);
    loops.match_axes(1, summed, end - summed - (shares_batch ? rows : 0));
    if (columns > 0) loops.match(1, summed + 1, end);
    loops.contract(a.size() - 1, summed);
    loops.is_rowwise = rows > 0 && columns > 0;
  }
};

struct Dot : Product {
  static constexpr std::string_view name = "dot";
  template <class Ranks>
  auto compose(const auto& a, const auto& b) const {
    return complex_product<Ranks>(*this, a, b);
  }

  template <std::size_t A, std::size_t B>
  static constexpr std::size_t rank() {
    return A == 0 || B == 0 ? A + B : A + B - 2;
  }

  [[gnu::noinline]] static constexpr Dims shape(const Dims& a, const Dims& b) {
    if (a.empty() || b.empty()) return a.empty() ? b : a;
    check_summed_axes(name, a, b);
    Dims result = a.without(a.size() - 1);
    result.append(b.without(summed_axis(b)));
    return result;
  }

  static constexpr Dims known_shape(std::size_t /*rank*/, const Dims& a, const Dims& b) {
    return shape(a, b);
  }

  /// Rearranges the operands so that their matmul holds the values of their dot.
  [[gnu::noinline]] static void arrange(Schedule& schedule, Value& a, Value& b) {
    if (a.rank == 0 || b.rank == 0) {
      // With a leading axis, so that it is never taken for a product of the result's own shape.
      a = reshaped(schedule, a, {1, a.size(), 1}, name);
      b = reshaped(schedule, b, {1, b.size()}, name);
    } else if (a.rank > 1 && b.rank > 2) {
      const std::size_t summed = summed_axis(b.shape());
      const Dims matrix{b.shape()[summed], b.shape().without(summed).product()};
      b = schedule.restrided(b, permuted(b.layout(), summed_first(b.shape())));
      b = reshaped(schedule, b, matrix, name);
    }
  }

  template <class T>
  Value plan(Schedule& schedule, IndexSpan result, Value a, Value b) const {
    arrange(schedule, a, b);
    return add_matmul<T>(schedule, result, a, b, name);
  }

  void describe_loops(auto& loops) const { describe_product(loops, false); }

  /// Both operands are seen as the matrices that `arrange` makes of them.
  auto gradient(const auto& b) const {
    const Dims left = b.inputs[0].shape();
    const Dims right = b.inputs[1].shape();
    if (left.empty() || right.empty()) return b.grad * b.inputs[1 - b.wrt];
    const Dims order = summed_first(right);
    const Dims others = right.without(summed_axis(right));
    const Dims a_matrix{left.part(0, left.size() - 1).product(), left.back()};
    const auto grad = b.as(b.grad, {a_matrix[0], others.product()});
    if (b.wrt == 0) {
      const auto turned = right.size() > 2 ? transpose(b.inputs[1], order) : b.inputs[1];
      return b.as(dot(grad, transpose(b.as(turned, {left.back(), others.product()}))), left);
    }
    Dims turned_shape{left.back()};
    turned_shape.append(others);
    auto turned = b.as(dot(transpose(b.as(b.inputs[0], a_matrix)), grad), turned_shape);
    if (right.size() <= 2) return turned;
    Dims back;
    for (std::size_t axis = 1; axis < right.size(); ++axis)
      back.push_back(static_cast<Index>(axis));
    back.insert(summed_axis(right), 0);
    return transpose(turned, back);
  }
};

struct Matmul : Product {
  static constexpr std::string_view name = "matmul";
  template <class Ranks>
  auto compose(const auto& a, const auto& b) const {
    return complex_product<Ranks>(*this, a, b);
  }

  template <std::size_t A, std::size_t B>
  static constexpr std::size_t rank() {
    static_assert(A > 0 && B > 0, "weft: matmul does not take 0-d operands; use * to scale.");
    return std::max({A, B, std::size_t{2}}) - (A == 1 ? 1 : 0) - (B == 1 ? 1 : 0);
  }

  [[gnu::noinline]] static constexpr Dims shape(const Dims& a, const Dims& b) {
    if (a.empty() || b.empty()) fail(name, ": shapes ", a, " and ", b, " include a 0-d one");
    check_summed_axes(name, a, b);
    const Dims a_batch = a.part(0, summed_axis(a));
    const Dims b_batch = b.part(0, summed_axis(b));
    for (std::size_t i = 1; i <= std::min(a_batch.size(), b_batch.size()); ++i) {
      const Index left = a_batch[a_batch.size() - i];
      const Index right = b_batch[b_batch.size() - i];
      if (left != right && left != 1 && right != 1) {
        fail(name, ": the leading axes of shapes ", a, " and ", b, " do not broadcast together");
      }
    }
    Dims result = broadcast_shapes(name, a_batch, b_batch);
    if (a.size() > 1) result.push_back(a[a.size() - 2]);
    if (b.size() > 1) result.push_back(b.back());
    return result;
  }

  static constexpr Dims known_shape(std::size_t /*rank*/, const Dims& a, const Dims& b) {
    return shape(a, b);
  }

  template <class T>
  Value plan(Schedule& schedule, IndexSpan result, const Value& a, const Value& b) const {
    return add_matmul<T>(schedule, result, a, b, name);
  }

  void describe_loops(auto& loops) const { describe_product(loops, true); }

  auto gradient(const auto& b) const {
    // Where matmul is a dot, the stack folds into one product instead of being summed afterwards.
    if (b.inputs[0].rank() == 1 || b.inputs[1].rank() <= 2) return Dot{}.gradient(b);
    const auto turned = [](const auto& stack) {
      Dims order;
      for (std::size_t axis = 0; axis < stack.rank(); ++axis)
        order.push_back(static_cast<Index>(axis));
      std::swap(order[order.size() - 2], order.back());
      return transpose(stack, order);
    };
    return b.wrt == 0 ? matmul(b.grad, turned(b.inputs[1])) : matmul(turned(b.inputs[0]), b.grad);
  }
};

}  // namespace ops
}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// NumPy's dot: sums over the last axis of `a` and the second to last (or only) axis of `b`.
template <OperandOrForeign A, OperandOrForeign B>
  requires Operands<A, B>
constexpr auto dot(A&& a, B&& b) {
  return detail::make(detail::ops::Dot{}, std::forward<A>(a), std::forward<B>(b));
}

/// NumPy's matmul: matrix products over the last two axes, with the leading axes broadcast.
template <OperandOrForeign A, OperandOrForeign B>
  requires Operands<A, B>
constexpr auto matmul(A&& a, B&& b) {
  return detail::make(detail::ops::Matmul{}, std::forward<A>(a), std::forward<B>(b));
}

/// Every element of `a` times every element of `b`, both flattened.
template <Operand A, Operand B>
constexpr auto outer(A&& a, B&& b) {
  if constexpr (detail::AnyFixed<A> && detail::AnyFixed<B>) {
    return slice(detail::flat(a), detail::WholeAxis{}, newaxis) * detail::flat(b);
  } else {
    return reshape(std::forward<A>(a), {-1, 1}) * reshape(std::forward<B>(b), {1, -1});
  }
}

}  // namespace WEFT_ABI
}  // namespace weft
