#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/graph/argument.hpp>
#include <weft/graph/built_in.hpp>
#include <weft/graph/rewriting/standard.hpp>
#include <weft/weft.hpp>

// How the graph tier makes a node: the same typing rules as the typed tier's, read at run time.
namespace weft::detail::inline WEFT_ISA {
namespace graph {

/// An operation's choice of Operator for one common element type.
struct Overload {
  std::shared_ptr<const Operator> op;
  DType result;
  std::span<const DType> inputs;  // The last stands for any further ones.
};

[[noreturn]] inline void refuse_type(std::string_view operation, DType dtype) {
  fail(operation, ": does not take operands of type ", name_of(dtype));
}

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

template <class T, class Op, std::size_t... Is>
Overload overload_for(const Op& op, std::index_sequence<Is...> /*operands*/) {
  // A user's generic lambda cannot be probed with types that its body was never meant for.
  if constexpr ((is_user_map<Op> && !std::floating_point<T>) ||
                (!KeepsFirstType<Op> &&
                 type_fault<Op, Dependent<T, decltype(Is)>...>() != TypeFault::none)) {
    refuse_type(Op::name, dtype_for<T>);
  } else {
    return [&]<class... Ts>(Ts...) -> Overload {
      if constexpr (!is_callable<Op, Ts...>()) {
        refuse_type(Op::name, dtype_for<T>);
      } else if constexpr (!ArrayElement<ResultType<Op, Ts...>>) {
        fail(Op::name, ": an Array cannot hold ", dtype_name<ResultType<Op, Ts...>>());
      } else {
        static constexpr std::array inputs{dtype_for<Ts>...};
        return {operator_for<Ts...>(op), dtype_for<ResultType<Op, Ts...>>, inputs};
      }
    }(GraphType<InputType<Op, Is, Dependent<T, decltype(Is)>...>>{}...);
  }
}

/// Casts the arguments to what the overload takes. With `strict`, as for the indices and the rows
/// of a put, no cast may change a value's kind for a lower one.
[[gnu::noinline]] inline NodePtr apply_overload(Overload overload,
                                                std::span<const Argument> arguments,
                                                const Dims& shape, bool strict,
                                                ScalarRole role = ScalarRole::value) {
  const std::string_view name = overload.op->name;
  std::vector<NodePtr> inputs;
  inputs.reserve(arguments.size());
  for (const Argument& argument : arguments) {
    const DType wanted = overload.inputs[std::min(inputs.size(), overload.inputs.size() - 1)];
    if (strict && argument.category() > category(wanted)) {
      fail(name, ": operand ", inputs.size() + 1, " needs an explicit cast to ", name_of(wanted));
    }
    inputs.push_back(argument.as(wanted, name, role));
  }
  return make_node(std::move(overload.op), std::move(inputs), overload.result, shape);
}

[[gnu::noinline]] inline Dims joint_shape(std::string_view name,
                                          std::span<const Argument> arguments) {
  Dims joint;
  for (const Argument& argument : arguments)
    joint = broadcast_shapes(name, joint, argument.shape());
  return joint;
}

template <class Op, std::size_t N>
NodePtr apply(const Op& op, const std::array<Argument, N>& arguments) {
  constexpr auto operands = std::make_index_sequence<N>{};
  register_rules_needing<Op>();
  const Dims shape = [&]<std::size_t... Is>(std::index_sequence<Is...>) {
    if constexpr (Op::kind == OpKind::map) {
      return joint_shape(Op::name, arguments);
    } else {
      return result_shape(op, arguments[Is].shape()...);
    }
  }(operands);
  if constexpr (std::derived_from<Op, ops::Indexed>) {
    if (arguments[1].category() != 1) fail(Op::name, ": indices and labels must be integers");
  }
  const DType common =
      KeepsFirstType<Op> ? arguments[0].node->dtype : promoted(arguments, scalar_role<Op>());
  return apply_overload(visit(common, [&]<class T>(T) { return overload_for<T>(op, operands); }),
                        arguments, shape, KeepsFirstType<Op>, scalar_role<Op>());
}

/// `apply` with its operation and its arguments erased.
using ErasedApply = NodePtr (*)(const void* op, const void* arguments);

template <class Op, std::size_t N>
constexpr ErasedApply erased_apply(Signature<Op, N> /*signature*/) {
  return [](const void* op, const void* arguments) {
    return graph::apply(*static_cast<const Op*>(op),
                        *static_cast<const std::array<Argument, N>*>(arguments));
  };
}

template <class... Signatures>
ErasedApply erased_apply(SignatureList<Signatures...> /*list*/, std::size_t position) {
  static constexpr std::array table{erased_apply(Signatures{})...};
  return table[position];
}

#ifdef WEFT_PRECOMPILED
ErasedApply precompiled_map(std::size_t position);
ErasedApply precompiled_kernel(std::size_t position);
#endif

/// `apply`, from weft::precompiled where that has it.
template <class Op, std::size_t N>
NodePtr apply_any(const Op& op, const std::array<Argument, N>& arguments) {
#ifdef WEFT_PRECOMPILED
  if constexpr (constexpr auto k = built_in_maps.find<Signature<Op, N>>(); k < built_in_maps.size) {
    return precompiled_map(k)(&op, &arguments);
  } else if constexpr (constexpr auto j = built_in_kernels.find<Signature<Op, N>>();
                       j < built_in_kernels.size) {
    return precompiled_kernel(j)(&op, &arguments);
  } else
#endif
  {
    return graph::apply(op, arguments);
  }
}

template <class Op>
NodePtr apply_to_list(const Op& op, std::span<const Argument> arguments) {
  std::vector<Dims> shapes;
  for (const Argument& argument : arguments) shapes.push_back(argument.shape());
  const Dims shape = op.shape(std::span<const Dims>(shapes));
  const DType common = promoted(arguments);
  return apply_overload({make_operator<ListOperator<Op>>(op), common, {&common, 1}}, arguments,
                        shape, false);
}

/// In a graph every value that a kernel reads is a buffer already; it only must stay one.
struct Pin : ops::Materialize {
  template <class>
  Value plan(Schedule& /*schedule*/, IndexSpan /*shape*/, const Value& input) const {
    if (input.buffer->is_temporary) input.buffer->reason = {"asked for by ", name};
    input.buffer->pinned = true;
    return input;
  }
};

}  // namespace graph

template <>
struct Factory<GraphTier> {
  template <class Ranks, class Op, class... Xs>
  static Array make(Op op, Xs&&... xs) {
    const std::array variables{graph::variable_address(xs)...};
    return graph::built_from(
        variables, node_for(std::move(op), std::array{graph::Argument(std::forward<Xs>(xs))...}));
  }

  static Array reusable(const Array& x) {
    return graph::Handle::stand_in(graph::Handle::node(x), graph::variable_address(x));
  }

  template <class Op, class List>
  static Array make_from_list(const Op& op, const List& list) {
    const std::vector<graph::Argument> arguments(list.begin(), list.end());
    return graph::Handle::array(graph::apply_to_list(op, arguments));
  }

 private:
  template <class Op, std::size_t N>
  static graph::NodePtr node_for(Op op, const std::array<graph::Argument, N>& arguments) {
    using namespace graph;
    const NodePtr& first = arguments[0].node;
    if constexpr (Op::kind == OpKind::view) {
      register_rules_needing<Op>();
      return view_node(std::move(op), first);
    } else if constexpr (ops::is_cast<Op>) {
      using To = ResultType<Op, bool>;
      static_assert(ArrayElement<To>,
                    "weft: an Array holds bool, uint8, int32, int64, float or double.");
      return cast_node(first, dtype_for<GraphType<To>>);
    } else if constexpr (std::same_as<Op, ops::AsStrided>) {
      return as_strided_node(op, first);
    } else if constexpr (std::same_as<Op, ops::Materialize>) {
      return make_node(make_operator<AliasOperator<Pin>>(Pin{}), {first}, first->dtype,
                       first->shape());
    } else if constexpr (std::same_as<Op, ops::Join<false>> || std::same_as<Op, ops::Join<true>>) {
      return apply_to_list(op, arguments);
    } else {
      return apply_any(op, arguments);
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
