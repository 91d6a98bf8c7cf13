#pragma once

#include <bit>

#include <weft/ops/arithmetic.hpp>
#include <weft/ops/extremes.hpp>
#include <weft/ops/math.hpp>
#include <weft/ops/normalization.hpp>
#include <weft/ops/totals.hpp>
#include <weft/rules/rule.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::softmaxes {

inline constexpr auto x = placeholder<0>;
inline constexpr auto e = placeholder<1>;
inline constexpr auto top = placeholder<2>;
inline constexpr auto total = placeholder<3>;

inline constexpr auto formula = named(e, exp(x - named(top, patterns::applied<ops::Max>(x)))) /
                                named(total, patterns::applied<ops::Sum>(e));

/// Both reductions must run along one and the same axis, and broadcast back along it.
template <class M>
bool is_along_one_axis(const M& match) {
  const Dims shape = match[x].shape();
  const unsigned axes = match[top].op.reduced(shape).bits;
  const auto lines_up = [&](const auto& reduction) {
    return reduction.op.keep || reduction.op.reduced(shape).bits == 1;
  };
  return std::has_single_bit(axes) && lines_up(match[top]) && lines_up(match[total]) &&
         match[total].op.reduced(shape).bits == axes;
}

}  // namespace detail::inline WEFT_ISA::softmaxes

namespace rules::inline WEFT_ISA {

/// Softmax spelled out becomes the named operation, which takes each exponential once, not twice.
inline constexpr auto spelled_softmax = [] {
  using namespace detail::softmaxes;
  return rule(
      "spelled_softmax", formula, [](const auto& match) { return is_along_one_axis(match); },
      [](const auto& match) {
        return softmax(match[x], std::countr_zero(match[top].op.reduced(match[x].shape()).bits));
      });
}();

}  // namespace rules::inline WEFT_ISA
}  // namespace weft
