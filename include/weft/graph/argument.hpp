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
  Argument(S scalar) : weak_category(category_of<S>) {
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
  Dims shape() const { return node ? node->shape() : Dims{}; }

  NodePtr as(DType dtype, std::string_view operation) const {
    if (node) return cast_node(node, dtype);
    return visit(dtype, [&]<class T>(T) {
      return constant(weak_category == 2 ? convert<T>(real) : weak_value<T>(operation, whole));
    });
  }

  NodePtr node;
  int weak_category = 0;
  std::int64_t whole = 0;
  double real = 0;
};

/// Among an Array's types, promotion is simply the later one.
inline DType promoted(std::span<const Argument> arguments) {
  DType strong = DType::boolean;
  int weak = 0;
  for (const Argument& argument : arguments) {
    if (argument.node) strong = std::max(strong, argument.node->dtype);
    weak = std::max(weak, argument.weak_category);
  }
  if (weak <= category(strong)) return strong;
  return weak == 1 ? DType::int64 : DType::float64;
}

}  // namespace weft::detail::inline WEFT_ISA::graph
