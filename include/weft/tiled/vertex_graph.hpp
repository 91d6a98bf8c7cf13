#pragma once

// For work that you cut into tiles yourself: see docs/vertices.md.
#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <weft/tiled/vertices/graph.hpp>

#ifdef WEFT_DEFINE_TILED_VERTICES
#include <weft/tiled/vertices/compile.hpp>
#endif

#pragma pop_macro("I")
