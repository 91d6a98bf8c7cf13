#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/expr/fixed/shapes.hpp>
#include <weft/kernels/map/row_loop.hpp>
#include <weft/kernels/reduce/fold_lines.hpp>
#include <weft/kernels/unrolled/product.hpp>
#include <weft/ops/joining.hpp>
#include <weft/ops/products.hpp>

// Operations on Fixed operands, unrolled around the same bodies and folds that loops run.
namespace weft::detail::inline WEFT_ISA::fixed {

template <class Op, class... Ts>
concept RunsOnScalars = ops::is_cast<Op> || std::is_void_v<BatchElement<Op, Ts...>> ||
                        (requires { requires Op::is_plain; } && (!Complex<Ts> && ...));

template <class Op, class T, class... Ts>
concept RunsOnPieces =
    requires { requires Op::is_plain; } && std::floating_point<T> && (std::same_as<T, Ts> && ...);

template <class Result, Index W, class X>
[[gnu::always_inline]] constexpr auto piece_of(const X& x, Index row, Index start) {
  constexpr auto strides = stretched_strides<Result, X>;
  const auto* const from = values_of(x) + row_start<Result>(strides, row);
  if constexpr (last_stride(strides) == 0) {
    return unrolled::repeated<W>(*from);
  } else {
    return unrolled::load_piece<W>(from + start);
  }
}

template <class Result, class Op, class... Args>
[[gnu::always_inline]] constexpr Result mapped(const Op& op, const Args&... args) {
  using T = typename Result::value_type;
  using unrolled::rounded_piece;
  constexpr Index rows = row_count<Result>, length = row_length<Result>;
  Result result{Uninitialized{}};
  if constexpr (RunsOnPieces<Op, T, typename Args::value_type...>) {
    unrolled::write_pieces<rows, length>(
        result.data(),
        [&]<Index W>(unrolled::Width<W>, Index row, Index start) __attribute__((always_inline)) {
          return rounded_piece<T>(op(piece_of<Result, W>(args, row, start)...));
        });
  } else if constexpr (RunsOnScalars<Op, typename Args::value_type...>) {
    unrolled::write_values<rows, length>(
        result.data(), [&](Index row, Index column) __attribute__((always_inline)) {
          return rounded_piece<T>(op(piece_of<Result, 1>(args, row, column)...));
        });
  } else {
    [&](const auto&... whole) {
      const std::array inputs{Row{reinterpret_cast<const std::byte*>(whole.data())}...};
      const Apply<Op, BodyInput<typename Args::value_type>...> program{op, {}};
      run_row(program, inputs.data(), result.data(), Result::size());
    }(stretched_to<Result>(args)...);
  }
  return result;
}

template <Index Count, class Fold, class T>
[[gnu::always_inline]] constexpr auto folded_in_turn(const Fold& fold, const T* values) {
  auto total = fold.start();
#pragma GCC unroll 8
  for (Index i = 0; i < Count; ++i) fold.add(total, values[i], i);
  return fold.finish(total, Count);
}

/// By value, so that the caller's copy needs no address.
template <class Fold, class Line>
// NOLINTNEXTLINE(performance-unnecessary-value-param)
[[gnu::cold, gnu::noinline]] constexpr auto folded_carefully(Fold fold, Line line) {
  return folded_in_turn<Line::size()>(fold.careful(), line.data());
}

template <class Fold, class Line>
[[gnu::always_inline]] constexpr auto folded(const Fold& fold, const Line& line) {
  using T = typename Line::value_type;
  constexpr Index count = Line::size();
  const auto result = [&]() __attribute__((always_inline)) {
    if constexpr (requires { requires SumsFew<Fold> && count > 0 && count <= Fold::few; }) {
      const auto term = [&](Index i)
                            __attribute__((always_inline)) { return Fold::term(line.data()[i]); };
      return fold.finish_few(unrolled::sum_of<count>(term) + T{0}, count);
    } else {
      return folded_in_turn<count>(fold, line.data());
    }
  }();
  if constexpr (Fallible<Fold>) {
    if (std::is_constant_evaluated() || fold.doubts(result)) [[unlikely]]
      return folded_carefully(fold, line);
  }
  return result;
}

/// Over everything, or along either axis of a square.
template <class Result, class Op, class X>
[[gnu::always_inline]] constexpr Result reduced(const Op& op, const X& x) {
  using T = typename X::value_type;
  const auto fold = op.template fold<T>();
  Result result{Uninitialized{}};
  if constexpr (Result::size() == 1) {
    *result.data() = folded(fold, x);
  } else {
    constexpr Index n = Result::size();
    const bool is_down = op.template reduced_among<2>().contains(0);
    unrolled::write_values<1, n>(
        result.data(), [&](Index /*row*/, Index i) __attribute__((always_inline)) {
          return folded(fold,
                        gathered<Fixed<T, n>>(x.data() + (is_down ? i : i * n), {is_down ? n : 1}));
        });
  }
  return result;
}

template <class Result, class A, class B>
[[gnu::always_inline]] constexpr Result multiplied(const A& a, const B& b) {
  Result result{Uninitialized{}};
  if constexpr (B::rank == 1) {
    unrolled::multiply_vector<row_count<A>, row_length<A>>(result.data(), a.data(), b.data());
  } else {
    unrolled::multiply<row_count<A>, row_length<A>, row_length<B>>(result.data(), a.data(),
                                                                   b.data());
  }
  return result;
}

/// Along the first axis.
template <class Result, class... Args>
[[gnu::always_inline]] constexpr Result joined(const Args&... parts) {
  Result in_turn{Uninitialized{}};
  auto* to = in_turn.data();
  const auto copy = [&]<class X>(const X& part) __attribute__((always_inline)) {
    constexpr Index count = X::size();
#pragma GCC unroll 16
    for (Index i = 0; i != count; ++i) *to++ = part.data()[i];
  };
  (copy(parts), ...);
  return gathered<Result>(in_turn.data(), Result::strides());
}

template <std::size_t Rank, class Op>
// NOLINTNEXTLINE(performance-unnecessary-value-param)
[[gnu::noinline]] FixedLayout<Rank> checked_layout(Op op, const Dims& shape) {
  Layout layout = row_major(shape);
  op.apply(layout);
  // An empty result's offset may lie outside the values.
  return {to_shape<Rank>(layout.shape), to_shape<Rank>(layout.strides),
          layout.size() == 0 ? 0 : layout.offset};
}

/// Where a view of an X reads. With `IsComplete`, `apply_fixed` fails only for a mistake, so that
/// the strides stay constants.
template <std::size_t Rank, class X, bool IsComplete = false, class Op>
[[gnu::always_inline]] constexpr FixedLayout<Rank> layout_under(const Op& op) {
  constexpr FixedLayout<X::rank> whole{X::shape(), X::strides(), 0};
  if constexpr (requires(FixedLayout<Rank> to) { op.apply_fixed(whole, to); }) {
    FixedLayout<Rank> layout{};
    if (op.apply_fixed(whole, layout)) [[likely]]
      return layout;
    if constexpr (IsComplete && X::size() > 0) {
      checked_layout<Rank>(op, X::shape());
      fail(Op::name, ": its arguments do not suit shape ", X::shape());
    }
  }
  return checked_layout<Rank>(op, X::shape());
}

template <class Op, class A, class B>
concept SmallProduct = std::derived_from<Op, ops::Product> && A::rank > 0 && B::rank - 1 < 2 &&
                       unrolled::suits_product(row_count<A>, row_length<A>,
                                               B::rank == 1 ? 1 : row_length<B>);

/// The value of an operation whose shape is known. `check` throws for a wrong argument, and `node`
/// gives the operation as an expression, for those that have no unrolled form.
template <class Result, class Op, class Check, class Lazy, class X, class... Others>
[[gnu::always_inline]] constexpr Result computed(const Op& op, const Check& check, const Lazy& node,
                                                 const X& x, const Others&... others) {
  if constexpr (Op::kind == OpKind::map) {
    return mapped<Result>(op, x, others...);
  } else if constexpr (Op::kind == OpKind::view) {
    const auto layout = layout_under<Result::rank, X>(op);
    return gathered<Result>(x.data() + layout.offset, layout.strides);
  } else if constexpr (Op::kind == OpKind::reduce && (Result::size() == 1 || X::rank == 2)) {
    check(op, x);
    return reduced<Result>(op, x);
  } else if constexpr (requires { requires SmallProduct<Op, X, Nth<0, Others...>>; }) {
    return multiplied<Result>(x, others...);
  } else {
    if constexpr (std::same_as<Op, ops::Join<false>> || std::same_as<Op, ops::Join<true>>) {
      if (op.axis == 0 || op.axis == -Index{Result::rank}) return joined<Result>(x, others...);
    }
    return node(op, x, others...);
  }
}

}  // namespace weft::detail::inline WEFT_ISA::fixed
