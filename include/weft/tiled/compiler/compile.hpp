#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/bound.hpp>
#include <weft/tiled/compiler/in_place.hpp>
#include <weft/tiled/compiler/layering.hpp>
#include <weft/tiled/compiler/masks.hpp>
#include <weft/tiled/compiler/placement.hpp>
#include <weft/tiled/compiler/prefetch.hpp>
#include <weft/tiled/compiler/prepare.hpp>
#include <weft/tiled/compiler/residents.hpp>
#include <weft/tiled/compiler/schedule_search.hpp>
#include <weft/tiled/compiler/steady_state.hpp>
#include <weft/tiled/program.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::manycore::tiling {

/// Whether counting floats as that many bytes changes the size of any that the graph computes.
inline bool resizes_floats(const Arrays& outputs, Index bytes) {
  if (bytes == 0) return false;
  return std::ranges::any_of(graph::pending_nodes(graph::nodes_of(outputs)), [&](const auto& node) {
    return is_floating(node->dtype) && info_of(node->dtype).size != bytes &&
           !node->is(graph::Operator::Kind::constant);
  });
}

/// A schedule with its loads moved earlier, and its figures.
class Timed {
 public:
  Timed(Code planned, const tiled::LowerBound& bound)
      : code(prefetched(planned)), results(measure(code, bound)), planned_(std::move(planned)) {}

  tiled::Program program() && {
    const std::optional<tiled::SteadyState> steady = steady_state(
        planned_, [](Code later) { return measure(prefetched(std::move(later)), {}).steady; });
    if (steady && steady->cycles <= results.cycles) results.steady = *steady;
    return ProgramAccess::make(std::move(code), std::move(results));
  }

  Code code;
  tiled::Results results;

 private:
  static Code prefetched(Code planned) {
    if (planned.chip.overlaps_transfers) Prefetcher(planned).run();
    return planned;
  }

  Code planned_;
};

inline tiled::Program compile_graph(const Arrays& outputs, const Arrays& parameters,
                                    std::span<const tiled::Input> inputs, const Chip& chip,
                                    const tiled::Options& options) {
  validate(chip);
  const Index bytes = options.element_bytes;
  if (bytes != 0 && bytes != 1 && bytes != 2 && bytes != 4 && bytes != 8)
    fail("tiled::compile: element_bytes must be 0, 1, 2, 4 or 8, not ", bytes);

  Provenance provenance(options.labels, graph::nodes_of(outputs));
  const auto layers_of = [&](std::span<const graph::NodePtr> roots) {
    Model model = Layering(graph::nodes_of(parameters), inputs, options, provenance.lineages(roots))
                      .run(roots);
    update_in_place(model, chip);
    find_masks(model);
    return model;
  };
  const bool timing_only = options.timing_only || resizes_floats(outputs, bytes);
  std::vector<graph::NodePtr> roots = simplified(graph::nodes_of(outputs), provenance, timing_only);
  // Where all floats count as narrow, none is ever widened or rounded.
  if (timing_only && (bytes == 1 || bytes == 2))
    roots = without_half_conversions(roots, provenance);
  Model model = layers_of(roots);
  const tiled::LowerBound bound = lower_bound(model, chip);
  if (const auto spelled = with_long_lines_spelled(roots, provenance, model, chip);
      spelled != roots)
    model = layers_of(spelled);

  std::optional<Timed> best;
  std::vector<Placement> placements = lesser_placements(chip);
  placements.insert(placements.begin(), {chip, chip});
  for (const Placement& placement : placements) {
    if (best && lower_bound(model, placement.cores).compute >= best->results.cycles) continue;
    Model own = model;
    add_resident_copies(own, placement.cores);
    // Of schedules that take about as long the planner prefers more cores and less traffic, so its
    // first choice only yields to a clear gain.
    constexpr double clear_gain = 1.005;
    double margin = 1;
    ScheduleSearch(std::move(own), placement).run(timing_only, [&](Code&& code) {
      Timed timed(placement.embedded(std::move(code)), bound);
      if (!best || margin * real(timed.results.cycles) < real(best->results.cycles))
        best = std::move(timed);
      margin = clear_gain;
    });
  }
  if (!best) fail("tiled::compile: there is no schedule");
  return std::move(*best).program();
}

}  // namespace detail::inline WEFT_ABI::manycore::tiling

namespace tiled::inline WEFT_ABI {

WEFT_COMPILED Program compile(const Arrays& outputs, const Chip& chip, const Options& options) {
  return detail::manycore::tiling::compile_graph(outputs, {}, {}, chip, options);
}

WEFT_COMPILED Program compile(const std::function<Arrays(const Arrays&)>& function,
                              const std::vector<Input>& inputs, const Chip& chip,
                              const Options& options) {
  Arrays parameters;
  for (const Input& input : inputs) {
    detail::checked_count(detail::join("tiled::compile: input ", input.name), input.shape);
    parameters.push_back(
        detail::graph::Handle::array(detail::graph::parameter(input.dtype, input.shape)));
  }
  const std::uint64_t draws = detail::random_draws;
  const Arrays outputs = [&] {
    const detail::graph::Tracing tracing;
    return function(parameters);
  }();
  if (detail::random_draws != draws) {
    detail::fail(
        "tiled::compile: the function draws random numbers, but is called once, so every run would "
        "get the same ones; make them an input, or draw them before");
  }
  return detail::manycore::tiling::compile_graph(outputs, parameters, inputs, chip, options);
}

}  // namespace tiled::inline WEFT_ABI
}  // namespace weft
