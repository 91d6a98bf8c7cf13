#pragma once

#include <string_view>
#include <utility>

#include <weft/ops/factory.hpp>
#include <weft/plan/schedule.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

struct Materialize {
  static constexpr std::string_view name = "materialize";
  static constexpr bool takes_complex = true;
  static constexpr bool only_moves = true;
  static constexpr OpKind kind = OpKind::opaque;

  template <class T>
  Value plan(Schedule& schedule, IndexSpan /*shape*/, const Value& input) const {
    // If the input is a fresh temporary, merging assignments removes this copy again.
    const Value kept = schedule.copied(input, {"asked for by ", name});
    kept.buffer->pinned = true;
    return kept;
  }
  auto gradient(const auto& b) const { return b.grad; }
};

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

/// The same values, through a temporary that no rule may remove or look through.
template <Operand X>
constexpr auto materialize(X&& x) {
  return detail::make(detail::ops::Materialize{}, std::forward<X>(x));
}

}  // namespace WEFT_ABI
}  // namespace weft
