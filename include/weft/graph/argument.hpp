#pragma once

#include <algorithm>
#include <complex>
#include <concepts>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/core/scalar.hpp>
#include <weft/graph/build.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// An operand, or without a node a plain scalar.
struct Argument : PlainScalar {
  template <Scalar S>
  Argument(S scalar) : PlainScalar{dtype_for<GraphType<S>>} {
    if constexpr (Inexact<S>) {
      number = convert<std::complex<double>>(scalar);
    } else {
      whole = static_cast<std::int64_t>(scalar);
    }
  }
  [[gnu::noinline]] Argument(const Array& array)
      : node(operand_node(array)), variable(Handle::address(array)) {}
  template <OperandOrForeign X>
    requires std::same_as<TierOf<X>, TypedTier>
  Argument(X&& typed) : node(operand_node(Array(std::forward<X>(typed)))) {}
  [[gnu::noinline]] Argument(const Argument&) = default;
  Argument& operator=(const Argument&) = default;
  [[gnu::noinline]] ~Argument() = default;

  int category() const { return detail::category(node ? node->dtype : own_type); }
  [[gnu::noinline]] Dims shape() const { return node ? node->shape() : Dims{}; }

  [[gnu::noinline]] NodePtr as(DType dtype, std::string_view operation,
                               ScalarRole role = ScalarRole::value) const {
    return cast_node(node ? node : computed_as(dtype, operation, role), dtype);
  }

  /// The values that it has as a `dtype`, in the type that kernels compute that in.
  [[gnu::noinline]] NodePtr computed_as(DType dtype, std::string_view operation,
                                        ScalarRole role) const {
    if (node)
      return cast_node(is_inexact(dtype) ? cast_node(node, dtype) : node, computed_type(dtype));
    return scalar_node(*this, dtype, operation, role);
  }

  /// Whether it is an integer scalar that the integer type lacks.
  bool lies_beyond(DType dtype) const {
    static constexpr auto ranges = tabulate(
        []<class T>(T) -> std::pair<std::int64_t, std::uint64_t> {
          if constexpr (Integer<T>)
            return {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
          return {INT64_MIN, UINT64_MAX};
        },
        ArrayTypes{});
    if (whole < 0 && own_type != DType::uint64) return whole < ranges[dtype].first;
    return static_cast<std::uint64_t>(whole) > ranges[dtype].second;
  }

  NodePtr node;
  const void* variable = nullptr;  // For Node::operand_variables.
};

/// Scalars count as in WeakType.
[[gnu::noinline]] inline DType common_type(std::span<const Argument> arguments,
                                           ScalarRole role = ScalarRole::value) {
  const bool compares = role == ScalarRole::compared;
  DType strong = DType::boolean;
  for (const Argument& argument : arguments) {
    if (argument.node) strong = promoted(strong, argument.node->dtype);
  }
  DType common = strong;
  for (const Argument& scalar : arguments) {
    DType weak = strong;
    if (is_complex(scalar.own_type) && is_inexact(strong)) {
      weak = complex_type(strong);
    } else if (category(scalar.own_type) <= category(strong)) {
      // Only a negative number lies beyond uint64, and double keeps it apart from all of those.
      if (compares && scalar.lies_beyond(strong)) weak = DType::int64;
    } else if (is_inexact(scalar.own_type)) {
      weak = compares ? promoted(scalar.own_type, DType::float64) : scalar.own_type;
    } else {
      weak = DType::int64;
    }
    common = promoted(common, weak);
  }
  return common;
}

}  // namespace weft::detail::inline WEFT_ABI::graph
