// Part of weft::tiled: allocating, timing and simulating programs.

#include <weft/tiled.hpp>
#include <weft/tiled/machine/allocation.hpp>
#include <weft/tiled/machine/simulator.hpp>
#include <weft/tiled/machine/timing.hpp>
