#pragma once

// The compiler and simulator for many-core chips: see docs/simulator.md.
#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <weft/graph.hpp>
#include <weft/tiled/chip.hpp>
#include <weft/tiled/program.hpp>
#include <weft/tiled/results.hpp>

#ifndef WEFT_PRECOMPILED
#include <weft/tiled/definitions.hpp>
#endif

#pragma pop_macro("I")
