// Part of weft::tiled: from graphs to programs.

#include <weft/tiled.hpp>
#include <weft/tiled/compiler/compile.hpp>
