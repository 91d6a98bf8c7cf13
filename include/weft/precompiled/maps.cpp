// Part of weft::precompiled: the elementwise operations on Arrays.
#define WEFT_DEFINE_MAPS

#include <cstddef>

#include <weft/graph/creation.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

WEFT_COMPILED ErasedApply precompiled_map(std::size_t position) {
  return erased_apply(built_in_maps, position);
}

}  // namespace weft::detail::inline WEFT_ABI::graph
