#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <weft/graph/build.hpp>

namespace weft::detail::inline WEFT_ISA::graph {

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
  } else if constexpr (std::same_as<Wide, To> && !std::same_as<To, std::uint64_t>) {
    return To{};
  } else if constexpr (AnyHalf<To> || std::floating_point<From>) {
    // Floats round once, and saturate at the limits of To itself.
    return std::conditional_t<std::same_as<From, double> || std::same_as<From, Wide>, To, double>{};
  } else {
    using Before = std::conditional_t<std::same_as<To, std::uint64_t>, std::int64_t, Wide>;
    return std::conditional_t<std::same_as<From, Before>, To, Before>{};
  }
}

template <class From, class To>
NodePtr cast_once(const NodePtr& node) {
  return make_node(operator_for<From>(ops::Cast<To>{}), {node}, dtype_for<To>, node->shape());
}

template <class... Ts>
constexpr auto cast_steps(ElementList<Ts...> /*types*/) {
  using Step = NodePtr (*)(const NodePtr&);
  const auto step = []<class From, class To>(From, To) -> Step {
    if constexpr (std::same_as<From, To>) {
      return nullptr;
    } else {
      return &cast_once<From, decltype(cast_step<From, To>())>;
    }
  };
  const auto row = [step](auto from) { return std::array{step(from, Ts{})...}; };
  return std::array{row(Ts{})...};
}

WEFT_COMPILED NodePtr cast_node(const NodePtr& node, DType dtype) {
  static constexpr auto steps = cast_steps(ArrayTypes{});
  if (node->dtype == dtype) return node;
  const auto step =
      steps[static_cast<std::size_t>(node->dtype)].at(static_cast<std::size_t>(dtype));
  return cast_node(step(node), dtype);
}

WEFT_COMPILED NodePtr copy_node(const NodePtr& view) {
  if (computed_type(view->dtype) != view->dtype) return view;
  auto op =
      visit(view->dtype, []<class T>(T) { return operator_for<ComputeType<T>>(ops::Copy{}); });
  const auto copy =
      std::make_shared<Node>(std::move(op), std::vector{view}, view->dtype, view->shape());
  copy->serial = view->serial;
  return copy;
}

}  // namespace weft::detail::inline WEFT_ISA::graph
