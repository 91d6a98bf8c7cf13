// Part of weft::precompiled: the elementwise operations on Arrays.

#include <cstddef>

#include <weft/graph/build_definitions.hpp>
#include <weft/graph/creation.hpp>

namespace weft::detail::inline WEFT_ISA::graph {

ErasedApply precompiled_map(std::size_t position) { return erased_apply(built_in_maps, position); }

}  // namespace weft::detail::inline WEFT_ISA::graph
