#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/core/scalar.hpp>
#include <weft/graph/build.hpp>

namespace weft::detail::inline WEFT_ISA::graph {

/// An operand, or a plain scalar that has yet to learn its type.
struct Argument {
  template <Scalar S>
  Argument(S scalar) : weak_category(category_of<S>), is_float(std::same_as<S, float>) {
    if constexpr (std::floating_point<S>) {
      real = scalar;
    } else if (std::is_unsigned_v<S> && static_cast<std::int64_t>(scalar) < 0) {
      fail("the scalar ", scalar, " does not fit int64");
    } else {
      whole = static_cast<std::int64_t>(scalar);
    }
  }
  Argument(const Array& array) : node(operand_node(array)) {}
  template <OperandOrForeign X>
    requires std::same_as<TierOf<X>, TypedTier>
  Argument(X&& typed) : Argument(Array(std::forward<X>(typed))) {}

  int category() const { return node ? detail::category(node->dtype) : weak_category; }
  [[gnu::noinline]] Dims shape() const { return node ? node->shape() : Dims{}; }

  NodePtr as(DType dtype, std::string_view operation, ScalarRole role = ScalarRole::value) const {
    if (node) return cast_node(node, dtype);
    return visit(dtype, [&]<class T>(T) {
      return constant(weak_category == 2 ? convert<T>(real)
                                         : weak_value<T>(operation, whole, role));
    });
  }

  NodePtr node;
  int weak_category = 0;
  bool is_float = false;
  std::int64_t whole = 0;
  double real = 0;
};

/// Among an Array's types, promotion is simply the later one. Scalars count as in WeakType.
[[gnu::noinline]] inline DType promoted(std::span<const Argument> arguments,
                                        ScalarRole role = ScalarRole::value) {
  const bool compares = role == ScalarRole::compared;
  DType strong = DType::boolean;
  DType weak = DType::boolean;
  std::int64_t whole = 0;
  for (const Argument& argument : arguments) {
    if (argument.node) strong = std::max(strong, argument.node->dtype);
    if (argument.weak_category == 1) {
      weak = std::max(weak, DType::int64);
      whole = argument.whole;
    } else if (argument.weak_category == 2) {
      weak = std::max(weak, argument.is_float && !compares ? DType::float32 : DType::float64);
    }
  }
  const bool is_beyond = (strong == DType::uint8 && !std::in_range<std::uint8_t>(whole)) ||
                         (strong == DType::int32 && !std::in_range<std::int32_t>(whole));
  return category(weak) > category(strong) || (compares && is_beyond) ? weak : strong;
}

}  // namespace weft::detail::inline WEFT_ISA::graph
