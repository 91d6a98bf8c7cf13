// Part of weft::tiled: graphs of vertices.

#include <weft/tiled/vertices/definitions.hpp>
