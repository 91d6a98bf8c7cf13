#pragma once

#include <cstddef>
#include <vector>

#include <weft/tiled/compiler/mapping.hpp>
#include <weft/tiled/results.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// What the results say of a layer, all but the figures that timing gives.
inline tiled::LayerResult description_of(const Layer& layer, const Model& model, const Chip& chip,
                                         const Mapping& mapping, const Surroundings& around) {
  const auto listed = [](const Dims& dims) { return std::vector<Index>(dims.begin(), dims.end()); };
  tiled::LayerResult described{.name = layer.name, .nodes = layer.nodes, .repeats = layer.repeats};
  for (std::size_t k = 0; k < layer.sources.size(); ++k) {
    const TensorInfo& info = model.tensors[layer.sources[k].tensor].info;
    const Dims& seen = layer.sources[k].view.shape;
    // A convolution sees its channels as groups, which is no shape that the user knows.
    const bool is_regrouped =
        seen.size() > info.shape.size() && seen.product() == info.shape.product();
    described.operands.push_back({info.name, listed(is_regrouped ? info.shape : seen),
                                  info.element_bytes, around.shards[k] != nullptr});
  }
  const TensorInfo& result = model.tensors[layer.result].info;
  described.result = {result.name, listed(result.shape), result.element_bytes,
                      mapping.keeps_result};
  described.mapping = {listed(layer.extents), listed(mapping.grid), listed(mapping.tile),
                       Work(layer, model, chip).uses_matrix_unit(),
                       mapping.overlap != Overlap::none};
  return described;
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
