#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/graph/build.hpp>

// The nodes that give a value another type or layout: casts, typed scalars and copies.
namespace weft::detail::inline WEFT_ABI::graph {

/// The next type on the way from From to To. Only some casts have a kernel, and the others pass
/// through types that change no value.
template <class From, class To>
constexpr auto cast_step() {
  using Wide = ComputeType<To>;
  if constexpr (!std::same_as<ComputeType<From>, From>) {
    return ComputeType<From>{};
  } else if constexpr (Complex<From>) {
    return std::conditional_t<Complex<To> || std::same_as<To, bool>, To, RealOf<From>>{};
  } else if constexpr (Complex<To>) {
    return std::conditional_t<std::same_as<From, RealOf<To>>, To, RealOf<To>>{};
  } else if constexpr (std::same_as<From, std::uint64_t>) {
    return std::conditional_t<std::floating_point<To>, To,
                              std::conditional_t<AnyHalf<To>, double, std::int64_t>>{};
  } else if constexpr (std::same_as<Wide, To> &&
                       (std::integral<From> || !std::same_as<To, std::uint64_t>)) {
    return To{};
  } else if constexpr (AnyHalf<To> || std::floating_point<From>) {
    // Floats round once, and saturate at the limits of To itself.
    return std::conditional_t<std::same_as<From, double> || std::same_as<From, Wide>, To, double>{};
  } else {
    return std::conditional_t<std::same_as<From, Wide>, To, Wide>{};
  }
}

struct CastStep {
  const OperatorMaker* make = nullptr;
  DType result = {};
};

template <class From, class To>
constexpr CastStep first_step() {
  if constexpr (std::same_as<From, To>) {
    return {};
  } else {
    using Next = decltype(cast_step<From, To>());
    return {&maker_for<ops::Cast<Next>, From>, dtype_for<Next>};
  }
}

template <class... Ts>
constexpr auto cast_steps(ElementList<Ts...> types) {
  return tabulate(
      []<class From>(From) { return DTypeTable<CastStep>{{first_step<From, Ts>()...}}; }, types);
}

WEFT_COMPILED NodePtr cast_node(const NodePtr& node, DType dtype) {
  static constexpr auto steps = cast_steps(ArrayTypes{});
  if (node->dtype == dtype) return node;
  const CastStep& step = steps[node->dtype][dtype];
  return cast_node(unary_node((*step.make)(nullptr), node, step.result, node->shape()), dtype);
}

WEFT_COMPILED NodePtr scalar_node(const PlainScalar& scalar, DType dtype,
                                  std::string_view operation, ScalarRole role) {
  const Operator* const made = visit(dtype, [&]<class T>(T) -> const Operator* {
    const T value = is_inexact(scalar.own_type) ? convert<T>(scalar.number)
                    : scalar.own_type == DType::uint64 && scalar.whole < 0
                        ? weak_value<T>(operation, static_cast<std::uint64_t>(scalar.whole))
                        : weak_value<T>(operation, scalar.whole, role);
    return new ConstantOperator(convert<ComputeType<T>>(value));
  });
  return make_node(owned(made), {}, computed_type(dtype), {});
}

WEFT_COMPILED NodePtr copy_node(const NodePtr& view) {
  if (computed_type(view->dtype) != view->dtype) return view;
  static constexpr auto makers =
      tabulate([]<class T>(T) { return &maker_for<ops::Copy, ComputeType<T>>; }, ArrayTypes{});
  const auto copy = std::make_shared<Node>((*makers[view->dtype])(nullptr), std::vector{view},
                                           view->dtype, view->shape());
  copy->serial = view->serial;
  return copy;
}

}  // namespace weft::detail::inline WEFT_ABI::graph
