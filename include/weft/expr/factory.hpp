#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/core/scalar.hpp>
#include <weft/expr/boxed.hpp>
#include <weft/expr/evaluation.hpp>
#include <weft/expr/fixed/parts.hpp>
#include <weft/ops/as_strided.hpp>
#include <weft/ops/map.hpp>
#include <weft/plan/shared_pass.hpp>

// How the typed tier makes a node: weak scalars get their type, operands are cast to what the
// operation computes in, and the shape is checked.
namespace weft::detail::inline WEFT_ABI {

template <std::size_t A>
[[gnu::always_inline]] inline Shape<A> broadcast_all(std::string_view /*operation*/,
                                                     const Shape<A>& a) {
  return a;
}

template <std::size_t A, std::size_t B, class... Rest>
[[gnu::always_inline]] inline auto broadcast_all(std::string_view operation, const Shape<A>& a,
                                                 const Shape<B>& b, const Rest&... rest) {
  // The only call never returns, which leaves a small expression's operands in registers.
  constexpr std::size_t rank = std::max(A, B);
  Shape<rank> joint{};
#pragma GCC unroll 16
  for (std::size_t axis = 0; axis != rank; ++axis) {
    const Index left = axis + A < rank ? 1 : a[axis + A - rank];
    const Index right = axis + B < rank ? 1 : b[axis + B - rank];
    joint[axis] = left;
    if (left != right) [[unlikely]] {
      if (left != 1 && right != 1) refuse_broadcast(operation, a, b);
      joint[axis] = left == 1 ? right : left;
    }
  }
  return broadcast_all(operation, joint, rest...);
}

template <TypeFault Fault>
constexpr void check_types() {
  static_assert(Fault != TypeFault::bool_subtraction,
                "weft: bools cannot be subtracted or negated; use ^ or !, or cast them first.");
  static_assert(Fault != TypeFault::float_bits,
                "weft: bitwise operations take integers or bools, not floats.");
  static_assert(Fault != TypeFault::bad_indices, "weft: indices and labels must be integers.");
  static_assert(Fault != TypeFault::narrowing,
                "weft: storing these values in that element type needs an explicit cast<T>().");
  static_assert(Fault != TypeFault::complex,
                "weft: this operation takes no complex numbers; use real(), imag() or abs().");
  static_assert(Fault != TypeFault::half, "weft: this operation takes no 16-bit floats.");
}

template <class Ranks, std::size_t First, std::size_t... Others>
constexpr std::size_t result_rank() {
  // A fault in rank() itself must stop the build with its own sentence, so it is only named here.
  if constexpr (requires { &Ranks::template rank<First, Others...>; }) {
    return Ranks::template rank<First, Others...>();
  } else {
    return First;
  }
}

template <std::size_t Rank, class Op, class... Shapes>
[[gnu::noinline]] Shape<Rank> checked_shape(Op op, Shapes... shapes) {
  const Dims result = result_shape(op, Dims(shapes)...);
  if (result.size() != Rank) fail(Op::name, ": shape ", result, " does not have rank ", Rank);
  return to_shape<Rank>(result);
}

template <class Ranks, class Op, class... Args>
constexpr std::size_t node_rank() {
  if constexpr (Op::kind == OpKind::map) {
    return std::max({Args::rank...});
  } else {
    return result_rank<Ranks, Args::rank...>();
  }
}

template <class Ranks, class Op, class... Args>
[[gnu::always_inline]] constexpr auto node_shape(const Op& op, const Args&... args) {
  if constexpr (Op::kind == OpKind::map) {
    return broadcast_all(Op::name, args.shape()...);
  } else if constexpr (requires { Op::matrix_shape(Op::name, args.shape()...); }) {
    return Op::matrix_shape(Op::name, args.shape()...);
  } else {
    Shape<result_rank<Ranks, Args::rank...>()> result{};
    if constexpr (requires { op.fixed_shape(result, args.shape()...); }) {
      if (op.fixed_shape(result, args.shape()...)) [[likely]]
        return result;
    }
    return checked_shape<result.size()>(op, args.shape()...);
  }
}

template <class Ranks, class Op, class... Args>
[[gnu::always_inline]] inline auto inline_node(Op op, Args&&... args) {
  using T = ResultType<Op, typename std::remove_cvref_t<Args>::value_type...>;
  static_assert(Element<T>, "weft: an operation must give an element type.");
  const auto shape = node_shape<Ranks>(op, args...);
  return Expression<Op, T, shape.size(), OperandAs<Args>...>(
      shape, std::move(op), as_operand(std::forward<Args>(args))...);
}

template <class Ranks, class Op, class... Args>
[[gnu::noinline]] auto called_node(Op op, Args&&... args) {
  return inline_node<Ranks>(std::move(op), std::forward<Args>(args)...);
}

template <class Ranks, class Op, class... Args>
concept GivesFixed = fixed::Alone<Args...> &&
                     fixed::has_known_shape<Ranks, Op, node_rank<Ranks, Op, Args...>(), Args...>();

template <class Ranks, class Op, class... Args>
[[gnu::always_inline]] constexpr auto fixed_value(const Op& op, const Args&... args) {
  using T = ResultType<Op, typename Args::value_type...>;
  using Result = fixed::ResultOf<T, Ranks, Op, node_rank<Ranks, Op, Args...>(), Args...>;
  return fixed::computed<Result>(
      op, [](const auto&... all) __attribute__((always_inline)) { node_shape<Ranks>(all...); },
      [](const auto&... all) { return called_node<Ranks>(all...); }, args...);
}

/// A node over operands that are already held and of the right types; or if those are Fixed, and
/// so is the result's shape, its value.
template <class Ranks, class Op, class... Args>
[[gnu::always_inline]] constexpr auto node(Op op, Args&&... args) {
  if constexpr (GivesFixed<Ranks, Op, std::remove_cvref_t<Args>...>) {
    return fixed_value<Ranks>(op, args...);
  } else if constexpr (is_small<std::remove_cvref_t<Args>...>) {
    return inline_node<Ranks>(std::move(op), std::forward<Args>(args)...);
  } else {
    return called_node<Ranks>(std::move(op), std::forward<Args>(args)...);
  }
}

/// An operand or a scalar, held and with elements of type T.
template <class T, class X>
[[gnu::always_inline]] constexpr decltype(auto) held_as(std::string_view operation, X&& x,
                                                        ScalarRole role = ScalarRole::value) {
  if constexpr (Scalar<X>) {
    return leaf::Number<T>{{}, weak_value<T>(operation, x, role)};
  } else if constexpr (std::same_as<ValueOf<X>, T>) {
    return held(std::forward<X>(x));
  } else {
    return node<void>(ops::Cast<T>{}, held(std::forward<X>(x)));
  }
}

/// The same for a kernel, which takes a 16-bit float as the float that it stands for.
template <class T, class X>
auto unpacked_as(std::string_view operation, X&& x, ScalarRole role) {
  if constexpr (!AnyHalf<T>) {
    return held_as<T>(operation, std::forward<X>(x), role);
  } else if constexpr (Scalar<X>) {
    return leaf::Number<float>{{}, convert<T>(x)};
  } else {
    return held_as<float>(operation, held_as<T>(operation, std::forward<X>(x)));
  }
}

/// What such a kernel gives: its floats are rounded to T.
template <class T, class X>
auto repacked(X result) {
  if constexpr (std::same_as<typename X::value_type, float>) {
    return held_as<T>("cast", std::move(result));
  } else {
    return result;
  }
}

template <class X>
struct StrongType : std::type_identity<ValueOf<X>> {};
template <Scalar X>
struct StrongType<X> : std::type_identity<bool> {};

/// The types that an operation sees. A scalar follows all the operands of a map, and the first
/// operand of anything else.
template <class Op, class... Xs>
struct SeenTypes {
  using Strong =
      std::conditional_t<Op::kind == OpKind::map, Promoted<typename StrongType<Xs>::type...>,
                         Nth<0, typename StrongType<Xs>::type...>>;
  template <class X>
  using Of = std::conditional_t<Scalar<X>, WeakType<Op, std::remove_cvref_t<X>, Strong>,
                                typename StrongType<X>::type>;
};

template <>
struct Factory<TypedTier> {
  template <class Ranks, class Op, class... Xs>
  [[gnu::always_inline]] static constexpr decltype(auto) make(Op op, Xs&&... xs) {
    if constexpr (Op::kind == OpKind::view || std::same_as<Op, ops::AsStrided>) {
      return make_view<Ranks>(std::move(op), std::forward<Xs>(xs)...);
    } else {
      return make_node<Ranks>(std::index_sequence_for<Xs...>{}, std::move(op),
                              std::forward<Xs>(xs)...);
    }
  }

  template <class X>
  static constexpr auto reusable(X&& x) {
    return HeldAs<X>(held(std::forward<X>(x)));
  }

  // These four are described in ops/composing.hpp.
  template <class X>
  static auto settled(X&& x) {
    return Tensor<ValueOf<X>, HeldAs<X>::rank>(std::forward<X>(x));
  }
  template <template <class> class Type, class X, class... Others>
  static auto as_type(X&& x, const Others&... /*others*/) {
    return held_as<Type<Promoted<ValueOf<X>, typename Others::value_type...>>>("cast",
                                                                               std::forward<X>(x));
  }
  template <class X>
  static auto scalar_like(const X& /*x*/, double value) {
    return leaf::Number<typename X::value_type>{{}, convert<typename X::value_type>(value)};
  }
  template <class X>
  static const ElementInfo& element_of(const X& /*x*/) {
    return dtype_of<typename X::value_type>;
  }

  /// Runs an operation over any number of operands of one type, at once.
  template <class Op, class List>
  static auto make_from_list(const Op& op, const List& list) {
    using Item = HeldAs<decltype(*list.begin())>;
    using T = typename Item::value_type;
    std::vector<View<const T, Item::rank>> views;
    std::vector<Dims> shapes;
    for (auto&& item : list) {
      if constexpr (InMemory<decltype(item)>) {
        views.emplace_back(view_of(std::forward<decltype(item)>(item)));
      } else {
        views.emplace_back(Tensor<T, Item::rank>(item));
      }
      shapes.emplace_back(views.back().shape());
    }
    constexpr std::size_t rank = Op::template rank<Item::rank>();
    const Dims shape = op.shape(std::span<const Dims>(shapes));
    Tensor<T, rank> result(Uninitialized{}, to_shape<rank>(shape));
    Evaluation evaluation;
    const std::span<Value> parts = evaluation.schedule.values(views.size());
    for (std::size_t k = 0; k < views.size(); ++k) parts[k] = evaluation.memory(views[k]);
    op.plan_list(evaluation.schedule, shape, parts).buffer->lend(result.data());
    if (!is_small_work(evaluation.schedule)) share_passes(evaluation.schedule);
    evaluation.run();
    return result;
  }

 private:
  template <class Ranks, std::size_t... Is, class Op, class... Xs>
  [[gnu::always_inline]] static constexpr auto make_node(std::index_sequence<Is...> /*operands*/,
                                                         Op op, Xs&&... xs) {
    using Seen = SeenTypes<Op, Xs...>;
    using Common = Promoted<typename Seen::template Of<Xs>...>;
    if constexpr (ComposedFor<Op, Common>) {
      return composed<Ranks>(op, reusable(held_as<Common>(Op::name, std::forward<Xs>(xs)))...);
    } else {
      check_types<type_fault<Op, typename Seen::template Of<Xs>...>()>();
      constexpr bool unpacks =
          (AnyHalf<InputType<Op, Is, typename Seen::template Of<Xs>...>> || ...);
      if constexpr (unpacks && !OnlyMoves<Op> && !ops::is_cast<Op>) {
        using Packed =
            std::conditional_t<requires { requires Op::keeps_first_type; },
                               InputType<Op, 0, typename Seen::template Of<Xs>...>,
                               Promoted<InputType<Op, Is, typename Seen::template Of<Xs>...>...>>;
        return repacked<Packed>(node<Ranks>(
            std::move(op), unpacked_as<InputType<Op, Is, typename Seen::template Of<Xs>...>>(
                               Op::name, std::forward<Xs>(xs), scalar_role<Op>())...));
      } else {
        return node<Ranks>(std::move(op),
                           held_as<InputType<Op, Is, typename Seen::template Of<Xs>...>>(
                               Op::name, std::forward<Xs>(xs), scalar_role<Op>())...);
      }
    }
  }

  /// A view of memory is made at once, unless it may need a copy: that must wait for evaluation,
  /// to see the values of that moment.
  template <class Ranks, class Op, class X>
  [[gnu::always_inline]] static constexpr decltype(auto) make_view(Op op, X&& x) {
    constexpr bool restrides = std::same_as<Op, ops::AsStrided>;
    if constexpr (restrides && is_place<std::remove_cvref_t<X>>() && !InMemory<X>) {
      using Plain = std::remove_cvref_t<X>;
      return make_view<Ranks>(std::move(op),
                              View<const typename Plain::value_type, Plain::rank>(x));
    } else if constexpr (AnyFixed<X> && requires { requires Op::takes_part; }) {
      constexpr std::size_t rank = result_rank<Ranks, std::remove_cvref_t<X>::rank>();
      return fixed::part_of<Ranks, rank>(op, std::forward<X>(x));
    } else if constexpr (!InMemory<X>) {
      return node<Ranks>(std::move(op), held(std::forward<X>(x)));
    } else if constexpr (requires { requires Op::may_copy && !AnyTensor<X>; }) {
      return node<Ranks>(std::move(op), view_of(std::forward<X>(x)));
    } else {
      auto whole = view_of(std::forward<X>(x));
      constexpr std::size_t rank = result_rank<Ranks, decltype(whole)::rank>();
      using Result = decltype(restrided<rank>(op, whole));
      if constexpr (requires(FixedLayout<rank> to) {
                      op.apply_fixed(fixed_layout_of(whole), to);
                    }) {
        FixedLayout<rank> layout{};
        if (op.apply_fixed(fixed_layout_of(whole), layout)) [[likely]]
          return Access::part<Result>(std::move(whole), layout);
        // Made anew, or the result would need an address on the quick way too.
        Result slow = restrided<rank>(op, std::move(whole));
        layout = fixed_layout_of(slow);
        return Access::part<Result>(std::move(slow), layout);
      } else {
        return restrided<rank>(op, std::move(whole));
      }
    }
  }

  /// By value, so that the caller's copies need no address.
  template <std::size_t Rank, class Op, class T, std::size_t N>
  // NOLINTNEXTLINE(performance-unnecessary-value-param)
  [[gnu::noinline]] static auto restrided(Op op, View<T, N> whole) {
    Layout layout = layout_of(whole);
    const Backing& backing = Access::backing(whole);
    if constexpr (std::same_as<Op, ops::AsStrided>) {
      return Access::view<T, Rank>(backing, op.within(backing.size, layout.offset));
    } else {
      op.apply(layout);
      return Access::view<std::conditional_t<Op::read_only, const T, T>, Rank>(backing, layout);
    }
  }
};

}  // namespace weft::detail::inline WEFT_ABI
