#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/graph/argument.hpp>
#include <weft/graph/built_in.hpp>
#include <weft/graph/overloads.hpp>
#include <weft/graph/rewriting/standard.hpp>
#include <weft/weft.hpp>

// How the graph tier makes a node: the same typing rules as the typed tier's, read at run time.
namespace weft::detail::inline WEFT_ABI {
namespace graph {

/// Casts the arguments to what the overload takes. With `strict`, as for the indices and the rows
/// of a put, no cast may change a value's kind for a lower one.
[[gnu::noinline]] inline NodePtr apply_overload(const Overload& overload,
                                                std::shared_ptr<const Operator> op,
                                                std::span<const Argument> arguments,
                                                const Dims& shape, bool strict,
                                                ScalarRole role = ScalarRole::value) {
  const std::string_view name = op->name;
  std::vector<NodePtr> inputs;
  inputs.reserve(arguments.size());
  for (const Argument& argument : arguments) {
    const DType wanted = overload.inputs[std::min(inputs.size(), overload.inputs.size() - 1)];
    if (strict && argument.category() > category(wanted)) {
      fail(name, ": operand ", inputs.size() + 1, " needs an explicit cast to ", name_of(wanted));
    }
    inputs.push_back(overload.widens ? argument.computed_as(wanted, name, role)
                                     : argument.as(wanted, name, role));
  }
  return cast_node(make_node(std::move(op), std::move(inputs), overload.computed_result, shape),
                   overload.result);
}

[[gnu::noinline]] inline Dims joint_shape(std::string_view name,
                                          std::span<const Argument> arguments) {
  Dims joint;
  for (const Argument& argument : arguments)
    joint = broadcast_shapes(name, joint, argument.shape());
  return joint;
}

[[gnu::noinline]] inline Array built_on(std::span<const Argument> arguments, NodePtr&& node) {
  decltype(Node::operand_variables) variables{};
  for (std::size_t k = 0; k < std::min(arguments.size(), variables.size()); ++k)
    variables[k] = arguments[k].variable;
  return built_from(variables, std::move(node));
}

/// No type holds both uint64 and a signed integer, and double cannot tell them all apart.
inline void refuse_mixed_signs(std::string_view operation, std::span<const Argument> two,
                               DType common) {
  const auto holds_integers = [](const Argument& x) {
    return x.node && !is_inexact(x.node->dtype);
  };
  if (is_inexact(common) && holds_integers(two[0]) && holds_integers(two[1])) {
    fail(operation, ": comparing ", name_of(two[0].node->dtype), " with ",
         name_of(two[1].node->dtype), " needs an explicit cast");
  }
}

template <class Op, std::size_t N>
[[gnu::noinline]] NodePtr apply(const Op& op, const std::array<Argument, N>& arguments) {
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
    if (arguments[1].category() != integer_category)
      fail(Op::name, ": indices and labels must be integers");
  }
  const DType common =
      KeepsFirstType<Op> ? arguments[0].node->dtype : common_type(arguments, scalar_role<Op>());
  if constexpr (ComposedFor<Op, bool> || ComposedFor<Op, std::complex<float>>) {
    static constexpr auto is_composed =
        tabulate([]<class T>(T) { return ComposedFor<Op, T>; }, ArrayTypes{});
    if (is_composed[common]) {
      return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
        return Handle::node(composed<Op>(op, Handle::array(arguments[Is].as(common, Op::name))...));
      }(operands);
    }
  }
  if constexpr (std::derived_from<Op, ops::Comparison>)
    refuse_mixed_signs(Op::name, arguments, common);
  static constexpr auto overloads = overloads_of<Op, N>(ArrayTypes{});
  const Overload& overload = overloads[common];
  if (overload.make == nullptr)
    fail(Op::name, ": does not take operands of type ", name_of(common));
  return apply_overload(overload, (*overload.make)(&op), arguments, shape, KeepsFirstType<Op>,
                        scalar_role<Op>());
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
WEFT_COMPILED ErasedApply precompiled_map(std::size_t position);
WEFT_COMPILED ErasedApply precompiled_kernel(std::size_t position);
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
Value emit_list(const void* op, Schedule& schedule, const Node& node,
                std::span<const Value> inputs) {
  return static_cast<const Op*>(op)->plan_list(schedule, node.shape(), inputs);
}

/// An operation over any number of inputs of one type.
template <class Op>
NodePtr apply_to_list(const Op& op, std::span<const Argument> arguments) {
  std::vector<Dims> shapes;
  for (const Argument& argument : arguments) shapes.push_back(argument.shape());
  const Dims shape = op.shape(std::span<const Dims>(shapes));
  const DType common = common_type(arguments);
  return apply_overload({nullptr, common, {&common, 1}}, emitted_by<Op, &emit_list<Op>>(&op),
                        arguments, shape, false);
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
  static Array make(const Op& op, Xs&&... xs) {
    const std::array arguments{graph::Argument(std::forward<Xs>(xs))...};
    return graph::built_on(arguments, node_for(op, arguments));
  }

  static Array reusable(const Array& x) {
    return graph::Handle::stand_in(graph::Handle::node(x), graph::variable_address(x));
  }

  template <Typed X>
  static Array reusable(X&& x) {
    return Array(std::forward<X>(x));
  }
  static Array settled(const Array& x) { return reusable(x); }
  template <template <class> class Type, class... Others>
  static Array as_type(const Array& x, const Others&... others) {
    DType common = x.dtype();
    ((common = promoted(common, dtype_of_operand(others))), ...);
    return graph::built_from(std::array{graph::variable_address(x)},
                             graph::cast_node(graph::operand_node(x), dtypes_by<Type>[common]));
  }
  static Array scalar_like(const Array& x, double value) {
    return graph::Handle::array(graph::Argument(value).as(x.dtype(), "cast"));
  }
  static const ElementInfo& element_of(const Array& x) { return info_of(x.dtype()); }

  template <class Op, class List>
  static Array make_from_list(const Op& op, const List& list) {
    const std::vector<graph::Argument> arguments(list.begin(), list.end());
    return graph::Handle::array(graph::apply_to_list(op, arguments));
  }

 private:
  static DType dtype_of_operand(const Array& x) { return x.dtype(); }
  template <Typed X>
  static DType dtype_of_operand(const X& /*x*/) {
    return dtype_for<GraphType<typename X::value_type>>;
  }

  template <class Op, std::size_t N>
  static graph::NodePtr node_for(const Op& op, const std::array<graph::Argument, N>& arguments) {
    using namespace graph;
    const NodePtr& first = arguments[0].node;
    if constexpr (Op::kind == OpKind::view) {
      register_rules_needing<Op>();
      return view_node(op, first);
    } else if constexpr (ops::is_cast<Op>) {
      return cast_node(first, dtype_for<GraphType<ResultType<Op, bool>>>);
    } else if constexpr (std::same_as<Op, ops::AsStrided>) {
      return as_strided_node(op, first);
    } else if constexpr (std::same_as<Op, ops::Materialize>) {
      return unary_node(alias_maker<Dependent<Pin, Op>>(nullptr), first, first->dtype,
                        first->shape());
    } else if constexpr (std::same_as<Op, ops::Join<false>> || std::same_as<Op, ops::Join<true>>) {
      return apply_to_list(op, arguments);
    } else {
      return apply_any(op, arguments);
    }
  }
};

}  // namespace weft::detail::inline WEFT_ABI
