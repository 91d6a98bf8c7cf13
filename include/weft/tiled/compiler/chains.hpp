#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/tile_kernel.hpp>
#include <weft/tiled/compiler/work.hpp>

// Each row of an attention's result needs only its own row of scores. So the two products and the
// softmax between them can be one layer, whose tiles are blocks of rows, and whose scores exist
// only for one block at a time. The same holds for any operations along whole rows.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// Whether the layer's first loops are these rows, its next is a row's columns, and its first
/// operand is read row by row.
inline bool works_on_rows(const Layer& layer, const Dims& rows) {
  if (!layer.is_rowwise || layer.parallel != rows.size() + 1 ||
      layer.extents.part(0, rows.size()) != rows)
    return false;
  const Layout& first = layer.sources[0].view;
  return first.rank() == layer.parallel && first.shape.part(0, rows.size()) == rows;
}

inline Head chained_head(std::vector<Layer> stages) {
  return [stages = std::make_shared<const std::vector<Layer>>(std::move(stages))](
             const Tile& tile, std::span<const Part>, const Arrays& operands) {
    auto next = operands.begin();
    Array value = *next++;
    for (const Layer& stage : *stages) {
      Arrays own{value};
      while (own.size() < stage.sources.size()) own.push_back(*next++);
      const auto extras = own.begin() + static_cast<Index>(stage.head_sources);
      const Tile whole_rows{{}, stage_tile(stage, tile.extent)};
      const Dims shape = whole_rows.extent.part(0, stage.parallel);
      if (stage.sources[0].widened) own[0] = weft::cast(own[0], *stage.sources[0].widened);
      value = weft::reshape(stage.head(whole_rows, {}, {own.begin(), extras}), shape);
      value = weft::broadcast_to(mapped(stage, value, {extras, own.end()}), shape);
    }
    return value;
  };
}

/// One layer for all the stages, each of which reads the one before as its first operand. The last
/// one's maps stay the layer's maps.
inline Layer chained(std::vector<Layer> stages) {
  Layer chain = stages.back();
  const std::size_t row_loops = chain.parallel - 1;
  chain.extents = chain.result_shape();
  chain.splittable = AxisSet::first(row_loops);
  chain.name.clear();
  chain.nodes.clear();
  chain.sources.clear();
  for (const Layer& stage : stages) {
    chain.name += join(chain.name.empty() ? "" : " > ", stage.name);
    for (const std::string& node : stage.nodes) chain.add_node(node);
    for (std::size_t k = &stage == stages.data() ? 0 : 1; k < stage.sources.size(); ++k) {
      for (Access& access : chain.sources.emplace_back(stage.sources[k]).axes) {
        if (access.loop >= row_loops) access = {};
      }
    }
  }
  Layer& last = stages.back();
  chain.head_sources = chain.sources.size() - (last.sources.size() - last.head_sources);
  last.leave_only_head();
  chain.flops = 0;
  chain.is_product = chain.is_rowwise = false;
  chain.head = chained_head(stages);
  chain.stages = std::move(stages);
  return chain;
}

/// Whether every core gets several blocks of rows, and one such block with all that it reads leaves
/// an eighth of the SRAM free.
inline bool suits_chip(const Layer& chain, const Model& model, const Chip& chip) {
  const std::size_t row_loops = chain.parallel - 1;
  const Index block = std::min(chain.extents[row_loops - 1], chip.matrix_tile);
  // With fewer, fetching the other operands outweighs the work, and the scores are small anyway.
  constexpr Index least_blocks_per_core = 4;
  if (volume(chain.extents, 0, row_loops) <
      real(least_blocks_per_core * chip.cores() * chip.matrix_tile))
    return false;
  Dims tile = Dims::filled(chain.parallel, 1);
  tile[row_loops - 1] = block;
  tile.back() = chain.extents.back();
  const Tile first{Dims::filled(chain.parallel, 0), tile};
  double bytes = model.scratch_bytes(chain, tile) +
                 volume(tile, 0, tile.size()) * model.element_bytes(chain.result);
  for (const Source& source : chain.sources)
    bytes += real(Part(source, first).layout.size()) * model.element_bytes(source.tensor) +
             sram_alignment;
  return 8 * (bytes + sram_alignment) <= 7 * real(chip.sram_bytes);
}

/// Fuses each chain of a product, operations along its rows, and another product.
inline void fuse_chains(Model& model, const Chip& chip) {
  const std::vector<Index> readers = model.count_readers();
  std::map<Id, std::size_t> producers;
  std::vector<bool> is_absorbed(model.layers.size());
  // The layer whose result is the first operand, if nothing else needs that.
  const auto feeder_of = [&](const Layer& layer, const Dims& rows) -> const Layer* {
    const Source& first = layer.sources[0];
    const auto found = producers.find(first.tensor);
    if (found == producers.end() || readers[first.tensor] > 1 ||
        model.tensors[first.tensor].needs_dram())
      return nullptr;
    const Layer& feeder = model.layers[found->second];
    const bool suits = works_on_rows(feeder, rows) && feeder.repeats == layer.repeats &&
                       is_row_major(first.view) && first.view.shape == feeder.result_shape();
    return suits ? &feeder : nullptr;
  };
  for (std::size_t k = 0; k < model.layers.size(); ++k) {
    Layer& last = model.layers[k];
    producers[last.result] = k;
    if (!last.is_product || last.parallel < 2) continue;
    const Dims rows = last.extents.part(0, last.parallel - 1);
    if (!works_on_rows(last, rows)) continue;
    std::vector<Layer> stages{last};
    while (const Layer* const feeder = feeder_of(stages.front(), rows)) {
      stages.insert(stages.begin(), *feeder);
      if (feeder->is_product) break;
    }
    // Where the rows between the products are no longer than those around them, little is saved.
    const Layer& first = stages.front();
    if (stages.size() < 3 || !first.is_product ||
        first.result_shape().back() <= last.result_shape().back())
      continue;
    Layer chain = chained(std::move(stages));
    if (!suits_chip(chain, model, chip)) continue;
    for (std::size_t stage = 0; stage + 1 < chain.stages.size(); ++stage)
      is_absorbed[producers.at(chain.stages[stage].result)] = true;
    last = std::move(chain);
  }
  std::vector<Layer> layers;
  for (std::size_t k = 0; k < model.layers.size(); ++k) {
    if (!is_absorbed[k]) layers.push_back(std::move(model.layers[k]));
  }
  model.layers = std::move(layers);
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
