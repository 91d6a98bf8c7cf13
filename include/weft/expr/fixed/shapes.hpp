#pragma once

#include <cstddef>
#include <optional>
#include <type_traits>

#include <weft/core/fixed.hpp>
#include <weft/kernels/unrolled/rows.hpp>
#include <weft/ops/operation.hpp>
#include <weft/rules/pattern.hpp>

// What the compiler can know of the shape of an operation's result, and how such a result is
// filled.
namespace weft::detail::inline WEFT_ISA::fixed {

/// Fixed operands, perhaps with scalars.
template <class... Args>
concept Alone = ((AnyFixed<Args> || NumberLeaf<Args>) && ...) && (AnyFixed<Args> || ...);

/// Nothing if the result's shape depends on an argument. It throws for shapes that do not fit, and
/// is then no constant.
template <class Ranks, class Op, std::size_t Rank, class... Args>
constexpr std::optional<Dims> known_shape() {
  const Dims first = Nth<0, Args...>::shape();
  if constexpr (Op::kind == OpKind::map) {
    Dims joint;
    ((joint = broadcast_shapes(Op::name, joint, Args::shape())), ...);
    return joint;
  } else if constexpr (requires { Ranks::known_shape(Rank, Dims(Args::shape())...); }) {
    return Ranks::known_shape(Rank, Dims(Args::shape())...);
  } else if constexpr (Rank == 0) {
    return Dims{};
  } else if constexpr (requires { Op::known_shape(Rank, Dims(Args::shape())...); }) {
    return Op::known_shape(Rank, Dims(Args::shape())...);
  } else if constexpr (requires { requires Op::keeps_shape; } ||
                       (Op::kind == OpKind::opaque &&
                        !requires(const Op& op) { op.shape(Dims(Args::shape())...); })) {
    return first;
  } else {
    return std::nullopt;
  }
}

template <class Op, class First, class... Rest>
constexpr Sentence misfit = [] {
  const std::string_view fault = Op::kind == OpKind::map           ? " do not broadcast together"
                                 : Op::kind == OpKind::contraction ? " do not align"
                                                                   : " do not fit together";
  Sentence text("weft: ", Op::name, ": shapes ", First::shape());
  ((text = NumberLeaf<Rest> ? text : Sentence(text.text, " and ", Rest::shape())), ...);
  return Sentence(text.text, fault);
}();

/// Whether the result has a shape that the compiler knows. Shapes that do not fit stop the build.
template <class Ranks, class Op, std::size_t Rank, class... Args>
constexpr bool has_known_shape() {
  if constexpr (requires {
                  typename std::bool_constant<known_shape<Ranks, Op, Rank, Args...>().has_value()>;
                }) {
    return known_shape<Ranks, Op, Rank, Args...>().has_value();
  } else {
    refuse<misfit<Op, Args...>>();
    return false;
  }
}

template <class T, class Ranks, class Op, std::size_t Rank, class... Args>
using ResultOf = FixedOf<T, to_shape<Rank>(*known_shape<Ranks, Op, Rank, Args...>())>;

/// A Fixed as rows along its last axis.
template <class X>
inline constexpr Index row_length = X::rank == 0 ? 1 : Dims(X::shape()).back();
template <class X>
inline constexpr Index row_count = X::size() == 0 ? 0 : X::size() / row_length<X>;

/// Where a row of a Result starts among values with these strides.
template <class Result>
[[gnu::always_inline]] constexpr Index row_start(const Shape<Result::rank>& strides, Index row) {
  Index offset = 0;
  if constexpr (Result::rank > 1 && Result::size() > 0) {
#pragma GCC unroll 16
    for (std::size_t axis = Result::rank - 2; axis > 0; --axis) {
      offset += row % Result::shape()[axis] * strides[axis];
      row /= Result::shape()[axis];
    }
    offset += row * strides[0];
  }
  return offset;
}

template <std::size_t N>
[[gnu::always_inline]] constexpr Index last_stride(const Shape<N>& strides) {
  if constexpr (N > 0) return strides[N - 1];
  return 0;
}

/// The Result whose values lie at these strides.
template <class Result, class T>
[[gnu::always_inline]] constexpr Result gathered(const T* from,
                                                 const Shape<Result::rank>& strides) {
  Result result{Uninitialized{}};
  unrolled::write_values<row_count<Result>, row_length<Result>>(
      result.data(), [&](Index row, Index column) __attribute__((always_inline)) {
        return from[row_start<Result>(strides, row) + column * last_stride(strides)];
      });
  return result;
}

/// A copy, piece by piece. The compiler's own would cut the values elsewhere, and each of its loads
/// would wait for two stores.
template <class X>
[[gnu::always_inline]] constexpr X copied(const X& x) {
  X result{Uninitialized{}};
  unrolled::copy_pieces<row_count<X>, row_length<X>>(result.data(), x.data());
  return result;
}

/// The strides at which X is read when it is broadcast to the shape of a Result.
template <class Result, class X>
inline constexpr Shape<Result::rank> stretched_strides = [] {
  Shape<Result::rank> strides{};
  if constexpr (X::rank > 0) {
    for (std::size_t axis = 0; axis < X::rank; ++axis)
      strides[Result::rank - X::rank + axis] = X::shape()[axis] == 1 ? 0 : X::strides()[axis];
  }
  return strides;
}();

template <class X>
[[gnu::always_inline]] constexpr const auto* values_of(const X& x) {
  if constexpr (NumberLeaf<X>) {
    return &x.value;
  } else {
    return x.data();
  }
}

/// `x`, broadcast to the shape of a Model.
template <class Model, class X>
[[gnu::always_inline]] constexpr auto stretched_to(const X& x) {
  return gathered<FixedOf<typename X::value_type, Model::shape()>>(values_of(x),
                                                                   stretched_strides<Model, X>);
}

}  // namespace weft::detail::inline WEFT_ISA::fixed
