// Part of weft::tiled: graphs of vertices.

#include <weft/graph.hpp>
#include <weft/tiled/vertices/definitions.hpp>
