#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include <weft/core/linkage.hpp>
#include <weft/graph/creation.hpp>

namespace weft {

struct ScanOptions {
  /// Goes from the last element to the first. The results stay aligned with the sequences.
  bool reversed = false;
  /// Needed only when there is no sequence to tell it.
  std::optional<Index> steps = {};
};

namespace detail::inline WEFT_ABI::graph {

using ScanStep = FunctionRef<std::pair<Arrays, Arrays>(Arrays, Arrays)>;

/// The parameter keeps it out of programs that have no scan.
template <class Lazy>
WEFT_INSTANTIATED std::pair<Arrays, Arrays> build_scan(ScanStep body, const Arrays& initial,
                                                       const Arrays& sequences,
                                                       const ScanOptions& options);

#ifdef WEFT_PRECOMPILED
extern template std::pair<Arrays, Arrays> build_scan<void>(ScanStep, const Arrays&, const Arrays&,
                                                           const ScanOptions&);
#endif

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

/// A loop along axis 0 of the sequences. `body(carried, elements)` is called once, on stand-ins,
/// and returns the next carried values and this step's results. scan returns the last carried
/// values and the results stacked. The body may use other Arrays, and gradients reach those too.
/// put, scatter_add, set_slice and add_to_slice on a carried value work in place, as do their
/// gradients, unless something needs the whole old value afterwards.
template <class Body>
  requires std::is_invocable_r_v<std::pair<Arrays, Arrays>, Body&, Arrays, Arrays>
std::pair<Arrays, Arrays> scan(Body body, const Arrays& initial, const Arrays& sequences,
                               const ScanOptions& options = {}) {
  const auto step = [&](Arrays&& carried, Arrays&& elements) -> std::pair<Arrays, Arrays> {
    return body(std::move(carried), std::move(elements));
  };
  return detail::graph::build_scan<detail::Dependent<void, Body>>(step, initial, sequences,
                                                                  options);
}

}  // namespace WEFT_ABI
}  // namespace weft

#ifdef WEFT_DEFINE_PLANNER
#include <weft/graph/scan/build.hpp>
#endif
