#pragma once

#include <bit>

#include <weft/ops/arithmetic.hpp>
#include <weft/ops/extremes.hpp>
#include <weft/ops/math.hpp>
#include <weft/ops/normalization.hpp>
#include <weft/ops/totals.hpp>
#include <weft/rules/rule.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::softmaxes {

inline constexpr auto x = placeholder<0>;
inline constexpr auto e = placeholder<1>;
inline constexpr auto top = placeholder<2>;
inline constexpr auto total = placeholder<3>;

inline constexpr auto powers = named(e, exp(x - named(top, patterns::applied<ops::Max>(x))));
inline constexpr auto totals = named(total, patterns::applied<ops::Sum>(e));
inline constexpr auto formula = powers / totals;

/// Both reductions must run along one and the same axis, and broadcast back along it.
template <class M>
bool is_along_one_axis(const M& match) {
  const Dims shape = match[x].shape();
  const ops::Reduce& first = op_of<ops::Max>(match[top]);
  const ops::Reduce& second = op_of<ops::Sum>(match[total]);
  const unsigned axes = first.reduced(shape).bits;
  return std::has_single_bit(axes) && second.reduced(shape).bits == axes &&
         ((first.keep && second.keep) || axes == 1);
}

template <class M>
Index axis_of(const M& match) {
  return std::countr_zero(op_of<ops::Max>(match[top]).reduced(match[x].shape()).bits);
}

}  // namespace detail::inline WEFT_ABI::softmaxes

namespace rules::inline WEFT_ABI {

/// Softmax spelled out becomes the named operation, which takes each exponential once, not twice.
inline constexpr auto spelled_softmax = [] {
  using namespace detail::softmaxes;
  return rule(
      "spelled_softmax", formula, [](const auto& match) { return is_along_one_axis(match); },
      [](const auto& match) { return softmax(match[x], axis_of(match)); });
}();

}  // namespace rules::inline WEFT_ABI
}  // namespace weft
