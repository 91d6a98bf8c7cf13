#pragma once

#include <cstddef>
#include <optional>

#include <weft/graph/creation.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// The elements that a `where` took from one side. The others have a gradient of zero all the way
/// down that side's maps, even where a derivative is infinite and multiplying would give NaN.
struct Selection {
  /// `inside` at the selected elements, and `outside` elsewhere.
  Array choose(const Argument& inside, const Argument& outside) const {
    return Handle::array(select({condition, side ? inside : outside, side ? outside : inside}));
  }

  Selection both(const Selection& other) const {
    return {choose(other.mask(), false), true, select};
  }
  Selection either(const Selection& other) const {
    const bool is_same =
        side == other.side && Handle::node(condition) == Handle::node(other.condition);
    return is_same ? *this : Selection{choose(true, other.mask()), true, select};
  }

  /// Whether it also selects among the elements of a value that was broadcast from `shape`.
  bool suits(const Dims& shape) const {
    const Dims own = condition.shape();
    if (own.size() > shape.size()) return false;
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
      if (own[axis] != 1 && own[axis] != shape[shape.size() - own.size() + axis]) return false;
    }
    return true;
  }

  Array mask() const { return side ? condition : choose(true, false); }

  Array condition;
  bool side;
  Select select;
};

/// A gradient that may be known to be zero outside a selection.
struct Flow {
  Array values() const {
    return selection && !is_zero_outside ? selection->choose(raw, false) : raw;
  }

  Array raw;
  std::optional<Selection> selection = {};
  bool is_zero_outside = true;  // Otherwise `raw` may be NaN there.
};

inline Flow joined(const Flow& a, const Flow& b) {
  if (!a.selection || !b.selection) return {a.values() + b.values()};
  return {a.values() + b.values(), a.selection->either(*b.selection)};
}

}  // namespace weft::detail::inline WEFT_ABI::graph
