#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/bound.hpp>
#include <weft/tiled/compiler/layering.hpp>
#include <weft/tiled/compiler/prepare.hpp>
#include <weft/tiled/compiler/residents.hpp>
#include <weft/tiled/compiler/scheduler.hpp>
#include <weft/tiled/program.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::manycore::tiling {

inline tiled::Program compile_graph(const Arrays& outputs, const Arrays& parameters,
                                    std::span<const tiled::Input> inputs, const Chip& chip,
                                    const tiled::Options& options) {
  validate(chip);
  const Index bytes = options.element_bytes;
  if (bytes != 0 && bytes != 1 && bytes != 2 && bytes != 4 && bytes != 8)
    fail("tiled::compile: element_bytes must be 0, 1, 2, 4 or 8, not ", bytes);

  const auto layers_of = [&](std::span<const graph::NodePtr> roots) {
    return Layering(graph::nodes_of(parameters), inputs, options).run(roots);
  };
  std::vector<graph::NodePtr> roots = simplified(graph::nodes_of(outputs));
  // Where all floats count as narrow, none is ever widened or rounded.
  const std::vector<graph::NodePtr> exact = roots;
  if (bytes == 1 || bytes == 2) roots = without_half_conversions(roots);
  Model model = layers_of(roots);
  const tiled::LowerBound bound = lower_bound(model, chip);
  if (const auto spelled = with_long_lines_spelled(roots, model, chip); spelled != roots)
    model = layers_of(spelled);
  add_resident_copies(model, chip);
  const bool timing_only = options.timing_only || roots != exact ||
                           std::ranges::any_of(model.tensors, [](const ModelTensor& tensor) {
                             return tensor.info.element_bytes != info_of(tensor.info.dtype).size;
                           });
  return ProgramAccess::make(Scheduler(std::move(model), chip, timing_only).run(), bound);
}

}  // namespace detail::inline WEFT_ISA::manycore::tiling

namespace tiled::inline WEFT_ISA {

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

}  // namespace tiled::inline WEFT_ISA
}  // namespace weft
