#pragma once

#include <utility>

#include <weft/graph/values.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// Calls `build` with the operands as Arrays. If all are typed they are borrowed, not copied, and
/// the result is evaluated at once.
template <class Build, class... Xs>
Array with_arrays(const Build& build, Xs&&... xs) {
  if constexpr ((AnyArray<Xs> || ...)) {
    return build(Arrays{Array(std::forward<Xs>(xs))...});
  } else {
    // A trace must learn which tensors went into its constants.
    if (Captures::recording != nullptr) return eval(build(Arrays{Array(std::forward<Xs>(xs))...}));
    const auto borrowed = [](const std::pair<DType, Data>& lent) {
      return Handle::array(make_leaf(lent.first, lent.second));
    };
    // The reshape keeps a result that is just an operand from coming back still borrowed.
    const Array result = build(Arrays{borrowed(borrow(std::forward<Xs>(xs)))...});
    return eval(reshape(result, result.shape()));
  }
}

}  // namespace weft::detail::inline WEFT_ABI::graph
