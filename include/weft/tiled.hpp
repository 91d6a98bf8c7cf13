#pragma once

// The compiler and simulator for many-core chips: see docs/simulator.md.
#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <weft/graph.hpp>
#include <weft/tiled/chip.hpp>
#include <weft/tiled/program.hpp>
#include <weft/tiled/results.hpp>

#ifdef WEFT_DEFINE_TILED_MACHINE
#include <weft/tiled/machine/allocation.hpp>
#include <weft/tiled/machine/simulator.hpp>
#include <weft/tiled/machine/timing.hpp>
#endif

#ifdef WEFT_DEFINE_TILED_COMPILER
#include <weft/tiled/compiler/compile.hpp>
#endif

#pragma pop_macro("I")
