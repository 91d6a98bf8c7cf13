#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include <weft/graph/operators.hpp>

// For each common element type of its operands, the kernel that an operation takes.
namespace weft::detail::inline WEFT_ABI::graph {

/// An operation's choice of Operator for one common element type. That may work in a wider type
/// than the operands and the result have. It is a constant, so that only the distinct kernels cost
/// any code.
struct Overload {
  const OperatorMaker* make = nullptr;  // Null for a refused type.
  DType result = {};
  std::span<const DType> inputs = {};  // The last stands for any further ones.
  bool widens = false;  // The operator takes the types that `inputs` are computed in.
  DType computed_result = result;
};

template <class Op>
concept KeepsFirstType = requires { requires Op::keeps_first_type; };

template <class Op>
inline constexpr bool is_user_map = false;
template <class F>
inline constexpr bool is_user_map<ops::UserMap<F>> = true;

template <class Op, class... Ts>
constexpr bool is_callable() {
  if constexpr (Op::kind == OpKind::map) {
    if constexpr (std::is_void_v<BatchElement<Op, Ts...>>)
      return std::is_invocable_v<const Op&, Ts...>;
    return true;
  } else if constexpr (Op::kind == OpKind::opaque) {
    using Result = ResultType<Op, Ts...>;
    return requires(const Op& op) { op.compute(Strided<Result>{}, Strided<const Ts>{}...); } ||
           requires(const Op& op, Schedule& schedule, const Dependent<Value, Ts>&... inputs) {
             op.template plan<Result>(schedule, Dims{}, inputs...);
           };
  } else {
    return true;
  }
}

/// Whether Op is the library's own. A user's generic body cannot be probed with types that it was
/// never meant for.
template <class Op>
concept BuiltIn = requires(const Op& op) { is_built_in(op); };

template <class Op, class T>
using KernelType = std::conditional_t<OnlyMoves<Op>, T, ComputeType<T>>;

/// What Op gives for operands of the types Ts, where its kernel gives `Computed`.
template <class Op, class Computed, class... Ts>
constexpr auto stored_result() {
  using Last = Nth<(Op::kind == OpKind::map ? sizeof...(Ts) - 1 : 0), Ts...>;
  if constexpr (requires { typename Op::template result<Ts...>; }) {
    return GraphType<ResultType<Op, Ts...>>{};
  } else {
    return std::conditional_t<std::same_as<Computed, KernelType<Op, Last>>, Last, Computed>{};
  }
}

template <class... Ts>
inline constexpr std::array dtypes_for{dtype_for<Ts>...};

template <class Op, class... Ts>
constexpr Overload overload_on() {
  if constexpr (is_callable<Op, KernelType<Op, Ts>...>()) {
    using Computed = ResultType<Op, KernelType<Op, Ts>...>;
    if constexpr (ArrayElement<Computed>) {
      return {&maker_for<Op, KernelType<Op, Ts>...>,
              dtype_for<decltype(stored_result<Op, Computed, Ts...>())>, dtypes_for<Ts...>,
              !OnlyMoves<Op>, dtype_for<Computed>};
    }
  }
  return {};
}

template <class Op, class T, std::size_t... Is>
constexpr Overload overload_for(std::index_sequence<Is...> /*operands*/) {
  constexpr TypeFault fault = type_fault<Op, Dependent<T, decltype(Is)>...>();
  if constexpr (ComposedFor<Op, T> || fault == TypeFault::complex ||
                (fault != TypeFault::none && !KeepsFirstType<Op>) ||
                (is_user_map<Op> && !std::floating_point<ComputeType<T>>) ||
                (!BuiltIn<Op> && std::same_as<T, std::uint64_t>)) {
    return {};
  } else {
    return overload_on<Op, GraphType<InputType<Op, Is, Dependent<T, decltype(Is)>...>>...>();
  }
}

template <class Op, std::size_t N, class... Ts>
constexpr DTypeTable<Overload> overloads_of(ElementList<Ts...> /*types*/) {
  return {{overload_for<Op, Ts>(std::make_index_sequence<N>{})...}};
}

}  // namespace weft::detail::inline WEFT_ABI::graph
