#pragma once

// The definitions of all that <weft/tiled.hpp> declares WEFT_COMPILED.
#include <weft/tiled/compiler/compile.hpp>
#include <weft/tiled/machine/allocation.hpp>
#include <weft/tiled/machine/simulator.hpp>
#include <weft/tiled/machine/timing.hpp>
