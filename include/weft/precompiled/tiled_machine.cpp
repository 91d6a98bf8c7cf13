// Part of weft::tiled: allocating, timing and simulating programs.
#define WEFT_DEFINE_TILED_MACHINE

#include <weft/tiled.hpp>
