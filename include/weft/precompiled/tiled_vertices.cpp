// Part of weft::tiled: graphs of vertices.
#define WEFT_DEFINE_TILED_VERTICES

#include <weft/tiled/vertex_graph.hpp>
