// Part of weft::tiled: from graphs to programs.
#define WEFT_DEFINE_TILED_COMPILER

#include <weft/tiled.hpp>
