#pragma once

// For work that you cut into tiles yourself: see docs/vertices.md.
#include <weft/tiled/vertices/graph.hpp>

#ifndef WEFT_PRECOMPILED
#include <weft/tiled/vertices/definitions.hpp>
#endif
