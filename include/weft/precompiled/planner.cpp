// Part of weft::precompiled: planning and differentiating graphs.

#include <weft/graph.hpp>
#include <weft/graph/evaluate_definitions.hpp>
#include <weft/graph/planning/executable_definitions.hpp>

namespace weft::inline WEFT_ISA {

template Arrays vjp<void>(const Arrays&, const Arrays&, const Arrays&, const GradOptions&);

}  // namespace weft::inline WEFT_ISA
