#pragma once

#include <string>

#include <weft/core/linkage.hpp>
#include <weft/graph/array.hpp>

namespace weft {

/// Which form of a graph to draw.
enum class GraphForm : unsigned char { as_built, rewritten };

inline namespace WEFT_ABI {

/// What is still to be computed for these Arrays, in Graphviz's DOT language.
WEFT_COMPILED std::string to_graphviz(const Arrays& arrays, GraphForm form = GraphForm::as_built);
inline std::string to_graphviz(const Array& array, GraphForm form = GraphForm::as_built) {
  return to_graphviz(Arrays{array}, form);
}

}  // namespace WEFT_ABI
}  // namespace weft

#ifdef WEFT_DEFINE_PLANNER
#include <weft/graph/drawing.hpp>
#endif
