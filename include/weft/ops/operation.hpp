#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <weft/core/children.hpp>
#include <weft/core/dtype.hpp>
#include <weft/core/layout.hpp>
#include <weft/core/scalar.hpp>
#include <weft/core/strided.hpp>
#include <weft/kernels/map/program.hpp>

namespace weft {

/// What an operation does to its operands, which decides what it can fuse with.
enum class OpKind : unsigned char {
  map,          // `operator()` on elements or SIMD batches; operands broadcast.
  view,         // `bool apply(Layout&)`, false where only a copy would do.
  reduce,       // `reduced` and `fold<T>()`.
  contraction,  // `plan`, which adds a product to a schedule.
  opaque,       // `compute(Strided<Result>, Strided<const Input>...)`, or `plan`.
  assignment,
};

/// An operation is a small value: its attributes are its members. Besides `name`, `kind` and what
/// the kind asks for, it may declare these; each default is given in brackets.
///   template <std::size_t I, class... Ts> using input   what operand I is cast to [Promoted]
///   template <class... Ts> using result                 [a map's own; the first input's]
///   template <std::size_t... Ranks> static constexpr std::size_t rank()   [the first input's]
///   Dims shape(const Dims&...) const, which throws on a bad shape         [the first input's]
///   static constexpr bool any_strides   `compute` takes inputs that are not row-major [false]
///   static constexpr bool adds_nests    `plan` adds nests, which may share a pass [false]
///   static constexpr bool has_pieces    `plan` makes Pieces [false]
///   static constexpr bool picks         `plan` adds a Picker [false]
///   static constexpr bool takes_batches a generic `operator()` gets floats as batches [false]
///   static constexpr bool takes_complex it may be given complex operands [false]
///   static constexpr bool holomorphic   `gradient` is the real formula, to be conjugated [false]
///   static constexpr ScalarRole scalars what a plain scalar beside the operands is [value]
///   static constexpr int cycles         what a map costs per batch; see costly_cycles [1]
///   Array gradient(const Backward&)     what flows back to one operand; it may be broadcast
///   static constexpr bool is_flat       the gradient is zero wherever it exists [false]
///   void describe_loops(auto& loops)    how operands follow its loops; see graph::Loops [whole]
///   operator==                            lets equal sub-expressions be computed once
/// The library's own may also declare these, each explained where it is first used:
///   fault, keeps_first_type, updates_first, add_gradient       typing, and updates in place
///   matrix_shape, fixed_shape, apply_fixed                     `shape` and `apply` for known ranks
///   only_moves, is_linear, is_composed_for, compose            types that need no kernel
///   passes_values_on                                           a map whose types may share a loop
///   takes_masks, takes_wide_bools, gives_masks                 how else a body treats bools
///   on_lanes                                                   a body for LaneArrays of integers
///   with_constant, by_constant                                 a body for a scalar second operand
///   known_shape, keeps_shape, takes_part, is_plain             results of Fixed operands
///   adds_scaled, sum_step                                      what a loop's body is
///   keeps_storage                                              a view that as_strided sees through
template <class Op>
concept Operation = std::copy_constructible<Op> && requires {
  { Op::name } -> std::convertible_to<std::string_view>;
  { Op::kind } -> std::convertible_to<OpKind>;
};

namespace detail::inline WEFT_ABI {

/// How the results of two pieces of a reduction combine, if they can.
enum class Combiner : unsigned char { none, add, multiply, maximum, minimum };

/// Why an operation refuses some element types; it declares this as `fault<Ts...>`.
enum class TypeFault : unsigned char {
  none,
  bool_subtraction,
  float_bits,
  bad_indices,
  narrowing,
  complex,
  half
};

constexpr TypeFault fault_if(bool condition, TypeFault fault) {
  return condition ? fault : TypeFault::none;
}

template <class Op, class... Ts>
constexpr TypeFault type_fault() {
  if constexpr ((Complex<Ts> || ...) && !requires { requires Op::takes_complex; }) {
    return TypeFault::complex;
  } else if constexpr (requires { Op::template fault<Ts...>; }) {
    return Op::template fault<Ts...>;
  } else {
    return TypeFault::none;
  }
}

/// Whether Op never looks at its operands' values, and so takes every type as it is stored.
template <class Op>
concept OnlyMoves = requires { requires Op::only_moves; };

/// Whether for operands that promote to T, Op is `compose<Ranks>(operands...)`: other operations.
template <class Op, class T>
concept ComposedFor = requires { requires Op::template is_composed_for<T>; } ||
                      requires { requires Op::is_linear && Complex<T>; };

/// An operation that is linear in each operand takes the parts of complex ones alone.
template <class Ranks, class Op, class... Xs>
constexpr auto composed(const Op& op, const Xs&... xs) {
  if constexpr (requires { Op::is_linear; }) {
    return part_by_part<Ranks>(op, xs...);
  } else {
    return op.template compose<Ranks>(xs...);
  }
}

template <class Op, std::size_t I, class... Ts>
constexpr auto input_type() {
  if constexpr (requires { typename Op::template input<I, Ts...>; }) {
    return typename Op::template input<I, Ts...>{};
  } else {
    return Promoted<Ts...>{};
  }
}

/// The type that operand I is converted to when the operands have the types Ts.
template <class Op, std::size_t I, class... Ts>
using InputType = decltype(input_type<Op, I, Ts...>());

template <class Op, class... Ts>
constexpr auto result_type() {
  if constexpr (requires { typename Op::template result<Ts...>; }) {
    return typename Op::template result<Ts...>{};
  } else if constexpr (Op::kind == OpKind::map) {
    return map_result<Op, Ts...>();
  } else {
    return Nth<0, Ts...>{};
  }
}

/// The result's type for inputs that are already converted.
template <class Op, class... Ts>
using ResultType = decltype(result_type<Op, Ts...>());

template <class Op>
constexpr ScalarRole scalar_role() {
  if constexpr (requires { Op::scalars; }) return Op::scalars;
  return ScalarRole::value;
}

template <class S, class T>
concept MayExceed = Integer<S> && !std::same_as<Promoted<S, T>, T>;

template <class Op, class S, class Strong>
constexpr auto weak_type() {
  constexpr bool compares = scalar_role<Op>() == ScalarRole::compared;
  if constexpr (Complex<S> && Inexact<Strong>) {
    return ComplexFor<Strong>{};
  } else if constexpr (category_of<S> > category_of<Strong>) {
    return std::conditional_t<Integer<S>, std::int64_t,
                              std::conditional_t<compares, Promoted<double, S>, S>>{};
  } else if constexpr (!compares || !MayExceed<S, Strong>) {
    return Strong{};
  } else if constexpr (sizeof(Strong) < 8) {
    return SignedOfSize<2 * sizeof(Strong)>{};
  } else {
    return std::conditional_t<std::is_signed_v<S>, std::int64_t, std::uint64_t>{};
  }
}

/// The type that a plain scalar of type S takes in Op, among tensors that promote to Strong.
template <class Op, class S, class Strong>
using WeakType = decltype(weak_type<Op, S, Strong>());

/// The result's shape, for every kind but maps and assignments.
template <class Op, class... Shapes>
Dims result_shape(const Op& op, const Dims& first, const Shapes&... others) {
  if constexpr (Op::kind == OpKind::view) {
    Layout layout = row_major(first);
    op.apply(layout);
    return layout.shape;
  } else if constexpr (requires { op.shape(first, others...); }) {
    const Dims shape = op.shape(first, others...);
    checked_count(Op::name, shape);
    return shape;
  } else {
    return first;
  }
}

/// Its address stands for the type X at run time, without RTTI.
template <class X>
inline constexpr char type_key = 0;

/// Whether two operations of one type are known to compute the same thing.
template <class Op>
constexpr bool same_operation(const Op& a, const Op& b) {
  if constexpr (std::is_empty_v<Op>) {
    return true;
  } else if constexpr (std::equality_comparable<Op>) {
    return a == b;
  } else {
    return false;
  }
}

}  // namespace detail::inline WEFT_ABI
}  // namespace weft
