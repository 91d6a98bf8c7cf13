#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/heads.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// Whether the layer puts a few rows into an input that nothing else reads.
inline bool can_update_in_place(const Layer& layer, std::size_t axis, const Model& model,
                                const Chip& chip, const std::vector<Index>& readers) {
  // Every tile holds all the indices and a piece of each row, so that the last of two equal
  // indices wins.
  constexpr Index sram_bytes_per_row = 64;
  const Source& whole = layer.sources[0];
  const Source& indices = layer.sources[1];
  const TensorInfo& old = model.tensors[whole.tensor].info;
  if (!model.tensors[whole.tensor].is_input || readers[whole.tensor] > 1 ||
      !is_row_major(whole.view) || whole.view.size() != old.shape.product() ||
      old.element_bytes != model.element_bytes(layer.result) || indices.widened ||
      indices.view.rank() != 1)
    return false;
  Dims rows = layer.extents;
  const Index count = indices.view.size();
  const Index capacity = std::exchange(rows[axis], count);
  return layer.sources[2].view.shape == rows && count > 0 && 2 * count <= capacity &&
         count <= chip.sram_bytes / sram_bytes_per_row;
}

/// The host updates a cache of 16-bit floats in float32, and a later layer casts it back. If so,
/// that layer goes, and the layer at `position` gives its result, which the other readers widen.
inline void absorb_narrowing(Model& model, std::size_t position, DType stored) {
  const Id wide = model.layers[position].result;
  const TensorInfo& info = model.tensors[wide].info;
  const auto narrowing = std::ranges::find_if(model.layers, [&](const Layer& layer) {
    return !layer.head && !layer.stack_row && layer.maps.size() == 1 && layer.maps[0].is_cast &&
           layer.maps[0].dtype == stored && layer.sources.size() == 1 &&
           layer.sources[0].tensor == wide && is_row_major(layer.sources[0].view) &&
           layer.sources[0].view.size() == info.shape.product() &&
           layer.extents.product() == info.shape.product();
  });
  if (narrowing == model.layers.end() || model.tensors[wide].is_output) return;
  const Id narrow = model.layers[position].result = narrowing->result;
  model.tensors[narrow].is_indexed = model.tensors[wide].is_indexed;
  model.layers.erase(narrowing);
  for (Layer& reader : model.layers) {
    for (Source& source : reader.sources) {
      if (source.tensor != wide) continue;
      source.tensor = narrow;
      source.widened = source.widened.value_or(info.dtype);
    }
  }
}

/// Lets the results of such layers, as the caches of a decoder are, take over their input's place
/// in DRAM. Only the new rows are then written.
inline void update_in_place(Model& model, const Chip& chip) {
  const std::vector<Index> readers = model.count_readers();
  for (std::size_t k = 0; k < model.layers.size(); ++k) {
    Layer& layer = model.layers[k];
    if (!layer.put_axis || !can_update_in_place(layer, *layer.put_axis, model, chip, readers))
      continue;
    const DType stored = model.tensors[layer.sources[0].tensor].info.dtype;
    if (layer.sources[0].widened) absorb_narrowing(model, k, stored);
    if (layer.sources[0].widened && model.tensors[layer.result].info.dtype != stored) continue;
    const std::size_t axis = *layer.put_axis;
    ModelTensor& updated = model.tensors[layer.result];
    updated.replaces = layer.sources[0].tensor;
    updated.is_indexed = true;
    TensorInfo rows = updated.info;
    rows.name += " rows";
    rows.shape = layer.sources[2].view.shape;
    layer.scatter = Scatter{layer.result, layer.extents, axis};
    layer.result = layer.head_result = model.add_tensor(rows);
    model.tensors[layer.result].is_indexed = true;

    layer.extents = rows.shape;
    layer.sources.erase(layer.sources.begin());
    layer.head_sources = 2;
    layer.flops = 0;
    layer.head_dtype = rows.dtype;
    layer.head = [stored](const Tile&, std::span<const TilePart>, const Arrays& operands) {
      return weft::cast(operands[1], stored);
    };
  }
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
