#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include <weft/ops/arithmetic.hpp>
#include <weft/ops/views.hpp>
#include <weft/rules/rule.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::identities {

struct IsNeedlessCast {
  template <class X>
  static constexpr bool accepts = requires {
    requires NodeOf<X, ops::Cast<typename X::value_type>>;
    requires std::same_as<typename ArgOf<X, 0>::value_type, typename X::value_type>;
  };
};

inline constexpr auto x = placeholder<0>;
inline constexpr auto inner = placeholder<1>;
inline constexpr auto whole = placeholder<2>;
inline constexpr patterns::Placeholder<3, IsNeedlessCast> needless_cast;

template <class M>
auto one_transpose(const M& match) {
  const Dims first = op_of<ops::Transpose>(match[inner]).order(match[x].shape());
  Dims order = op_of<ops::Transpose>(match[whole]).order(match[inner].shape());
  for (Index& axis : order) axis = first[static_cast<std::size_t>(axis)];
  return make(ops::Transpose{{}, false, order}, match[x]);
}

}  // namespace detail::inline WEFT_ABI::identities

namespace rules::inline WEFT_ABI {

/// cast<T>(x) is x when x already holds T.
inline constexpr auto identity_cast = [] {
  using detail::identities::needless_cast;
  return rule("identity_cast", needless_cast,
              [](const auto& match) { return detail::child<0>(match[needless_cast].args); });
}();

inline constexpr auto double_negation = [] {
  using detail::identities::x;
  return rule("double_negation", -(-x), [](const auto& match) { return match[x]; });
}();

/// Two transposes compose into one, which like any view costs nothing when it runs.
inline constexpr auto double_transpose = [] {
  using namespace detail::identities;
  return rule("double_transpose", named(whole, transpose(named(inner, transpose(x)))),
              [](const auto& match) { return one_transpose(match); });
}();

}  // namespace rules::inline WEFT_ABI
}  // namespace weft
