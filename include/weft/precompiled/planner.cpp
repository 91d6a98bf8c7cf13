// Part of weft::precompiled: planning and differentiating graphs.
#define WEFT_DEFINE_PLANNER

#include <weft/graph.hpp>

namespace weft::inline WEFT_ABI {

template Arrays vjp<void>(const Arrays&, const Arrays&, const Arrays&, const GradOptions&);

}  // namespace weft::inline WEFT_ABI
