// Part of weft::precompiled: building, planning and differentiating graphs.
#define WEFT_DEFINE_PLANNER

#include <ostream>
#include <string_view>
#include <utility>

#include <weft/graph.hpp>

namespace weft::inline WEFT_ABI {

template Arrays vjp<void>(const Arrays&, const Arrays&, const Arrays&, const GradOptions&);
template Arrays grad<void>(const Array&, const Arrays&, const GradOptions&);
template std::ostream& operator<<(std::ostream&, const Array&);

}  // namespace weft::inline WEFT_ABI

namespace weft::detail::inline WEFT_ABI::graph {

template std::pair<Arrays, Arrays> build_scan<void>(ScanStep, const Arrays&, const Arrays&,
                                                    const ScanOptions&);
template GradientCheck checked_gradient<void>(FunctionRef<Array(const Arrays&)>, Arrays,
                                              const GradientCheckOptions&);
template Array einsum_of(std::string_view, const Arrays&);
template Array tensordot_of(const Arrays&, SummedAxes);

}  // namespace weft::detail::inline WEFT_ABI::graph
