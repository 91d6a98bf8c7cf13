#pragma once

#include <concepts>

#include <weft/graph.hpp>

namespace weft::inline WEFT_ABI {

/// The Euclidean norm of all the values of all the Arrays, as a 0-d float64.
template <std::same_as<Arrays> List = Arrays>
Array global_norm(const List& arrays) {
  List norms{Array(0.0)};
  for (const auto& array : arrays)
    norms.push_back(norm(cast<double>(detail::is_complex(array.dtype()) ? abs(array) : array)));
  return norm(stack(norms));
}

/// The Arrays, all scaled by one factor so that their global norm is at most `largest`.
template <std::same_as<Arrays> List = Arrays>
Arrays clip_by_global_norm(const List& arrays, double largest) {
  if (!(largest > 0)) detail::fail("clip_by_global_norm: the largest norm must be positive");
  const auto total = global_norm(arrays);
  const auto factor = where(total <= largest, 1, largest / total);
  List clipped;
  for (const auto& array : arrays) {
    if (!detail::is_floating(array.dtype()))
      detail::fail("clip_by_global_norm: it takes floats, not ", name_of(array.dtype()));
    // The factor may lie below the range of float32.
    clipped.push_back(detail::cast_like(cast<double>(array) * factor, array));
  }
  return clipped;
}

}  // namespace weft::inline WEFT_ABI
