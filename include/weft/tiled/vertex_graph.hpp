#pragma once

// For work that you cut into tiles yourself: see docs/vertices.md.
#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <weft/tiled/vertices/graph.hpp>

#ifndef WEFT_PRECOMPILED
#include <weft/tiled/vertices/definitions.hpp>
#endif

#pragma pop_macro("I")
