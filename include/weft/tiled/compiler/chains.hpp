#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/tile_kernel.hpp>
#include <weft/tiled/compiler/work.hpp>

// A tile of a product needs only a part of its first operand. If a tile of the layer before
// computes just that, the two can be one layer, a *chain*, and the tensor between them never exists
// as a whole. So go attention's scores, by rows, and the wide middle of an MLP or of an inverted
// residual block, by rows and channels.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// `own`, of a stage's loop, as an access of the chain's loops. Two windows do not make one.
inline std::optional<AxisAccess> composed(const AxisAccess& own,
                                          std::span<const AxisAccess> follows) {
  if (!own.follows() || !follows[own.loop].follows()) return AxisAccess{};
  const AxisAccess& outer = follows[own.loop];
  if (own.is_plain()) return outer;
  if (!outer.is_plain()) return std::nullopt;
  return AxisAccess{outer.loop, own.stride, own.shift, own.taps, own.dilation};
}

/// Whether each position of the loop reads some of the axis, and all together read all of it.
inline bool covers(const AxisAccess& access, const Layer& layer, Index length) {
  if (!access.follows()) return true;
  const Index positions = layer.extents[access.loop];
  return access.stride <= access.span(1) && access.shift < access.span(1) &&
         (positions - 1) * access.stride - access.shift < length &&
         access.span(positions) - access.shift >= length;
}

/// Sets how the loops of `feeder` follow the chain, given those of the stage that reads its result.
/// Returns false if the two cut that tensor differently.
inline bool link_stages(Layer& feeder, const Layer& reader) {
  const Source& first = reader.sources[0];
  feeder.follows.assign(feeder.extents.size(), {});
  std::size_t loop = 0;
  for (std::size_t axis = 0; axis < first.axes.size(); ++axis) {
    const Index length = first.view.shape[axis];
    if (!covers(first.axes[axis], reader, length)) return false;
    if (length == 1) continue;
    while (feeder.extents[loop] == 1) ++loop;
    const std::optional<AxisAccess> access = composed(first.axes[axis], reader.follows);
    if (!access || feeder.extents[loop] != length) return false;
    feeder.follows[loop++] = *access;
  }
  const auto composes = [&](const AxisAccess& own) {
    return composed(own, feeder.follows).has_value();
  };
  return std::ranges::all_of(feeder.sources, [&](const Source& source) {
    return std::ranges::all_of(source.axes, composes);
  });
}

/// Finds the layer whose whole result is another's first operand, if nothing else needs that.
class Feeders {
 public:
  explicit Feeders(const Model& model) : model_(model), readers_(model.count_readers()) {
    for (std::size_t k = 0; k < model.layers.size(); ++k) producers_[model.layers[k].result] = k;
  }

  std::optional<std::size_t> of(const Layer& layer) const {
    const Source& first = layer.sources[0];
    const auto found = producers_.find(first.tensor);
    if (found == producers_.end() || readers_[first.tensor] > 1 ||
        model_.tensors[first.tensor].needs_dram())
      return std::nullopt;
    const Layer& feeder = model_.layers[found->second];
    const bool works_on_lines =
        feeder.is_rowwise && feeder.sources[0].view.shape == feeder.result_shape();
    const bool suits = (feeder.is_product || works_on_lines) &&
                       feeder.scan_step == layer.scan_step && !feeder.stack_row &&
                       is_row_major(first.view) &&
                       first.view.size() == feeder.result_shape().product();
    return suits ? std::optional(found->second) : std::nullopt;
  }

 private:
  const Model& model_;
  std::vector<Index> readers_;
  std::map<Id, std::size_t> producers_;
};

/// The chain may hold more of an operand than a stage reads.
inline Array part_of(Array operand, const Source& source, const Tile& tile, const TilePart& part) {
  for (std::size_t axis = 0; axis < source.axes.size(); ++axis) {
    const Index length = part.layout.shape[axis];
    if (operand.shape()[axis] == length) continue;
    const AxisAccess& access = source.axes[axis];
    const Index begin = std::clamp<Index>(tile.begin[access.loop] * access.stride - access.shift, 0,
                                          source.view.shape[axis]);
    operand =
        make(ops::SliceAlong{{}, static_cast<Index>(axis), range(begin, begin + length)}, operand);
  }
  return operand;
}

/// Whether a chain that skips keys leaves those out of a source of its first stage. Keys and values
/// stay whole, so that tiles share them. So does what only a run can tell.
inline bool is_read_in_part(const Layer& scores, std::size_t source) {
  const AxisSet loops = scores.sources[source].loops();
  return scores.mask->constants[source] && loops.contains(scores.parallel - 2) &&
         loops.contains(scores.parallel - 1);
}

/// The part of a constant that a core has loaded, from key `first` on, amid the rest of those rows.
inline Array with_hidden_keys(const Array& loaded, const Array& rows, Index first) {
  const auto known = [&](const Range& keys) {
    return weft::cast(part_along(rows, -1, keys), loaded.dtype());
  };
  return weft::concatenate(
      Arrays{known(range(0, first)), loaded, known(range(first + loaded.shape().back(), none))},
      -1);
}

/// Skipped keys take no time, but the host computes with them all the same. Only so does a NaN or
/// an infinity among them, or a score that outweighs the mask, have the effect that it has on a
/// CPU.
inline Head chained_head(std::vector<Layer> stages, std::shared_ptr<const Mask> mask) {
  return [stages = std::make_shared<const std::vector<Layer>>(std::move(stages)),
          mask = std::move(mask)](Tile tile, std::span<const TilePart>, const Arrays& operands) {
    const Index first_key = tile.begin.back();
    if (mask) {
      tile.begin.back() = 0;
      tile.extent.back() = stages->back().extents.back();
    }
    auto next = operands.begin();
    std::optional<Array> value;
    for (const Layer& stage : *stages) {
      const Tile own = stage_tile(stage, tile);
      std::vector<TilePart> parts;
      Arrays read;
      for (const Source& source : stage.sources) {
        const TilePart& part = parts.emplace_back(source, own);
        if (value && read.empty()) {
          read.push_back(weft::cast(weft::reshape(*value, part.layout.shape),
                                    source.widened.value_or(value->dtype())));
        } else if (mask && !value && is_read_in_part(stage, read.size())) {
          const Array rows = part_of(eval(*mask->constants[read.size()]), source, own, part);
          read.push_back(with_hidden_keys(*next++, rows, first_key));
        } else {
          read.push_back(part_of(*next++, source, own, part));
        }
      }
      const auto extras = read.begin() + static_cast<Index>(stage.head_sources);
      const Dims shape = own.extent.part(0, stage.parallel);
      const Array head = weft::reshape(stage.head(own, parts, {read.begin(), extras}), shape);
      value = weft::broadcast_to(mapped(stage, head, {extras, read.end()}), shape);
    }
    return value.value_or(Array());
  };
}

/// A loop is split only if that divides the work of every stage.
inline AxisSet splittable_loops(std::span<const Layer> stages) {
  AxisSet loops = stages.back().splittable;
  for (const Layer& stage : stages) {
    AxisSet own;
    for (std::size_t loop = 0; loop < stage.follows.size(); ++loop) {
      if (stage.follows[loop].follows() && stage.splittable.contains(loop))
        own.insert(stage.follows[loop].loop);
    }
    loops.bits &= own.bits;
  }
  return loops;
}

/// A stage's operand as its chain reads it.
inline Source seen_from(const Layer& chain, const Layer& stage, Source source, bool has_all_keys) {
  for (AxisAccess& access : source.axes) {
    access = composed(access, stage.follows).value_or(AxisAccess{});
    if (has_all_keys && access.loop == chain.parallel) access = {};
  }
  return source;
}

/// One layer for all the linked stages. The last one's maps stay the layer's maps.
inline Layer chained(std::vector<Layer> stages, const Model& model, const Chip& chip) {
  Layer chain = stages.back();
  const Layer& first = stages.front();
  if (chain.mask &&
      (chain.mask != first.mask || first.follows[first.parallel - 2].loop != chain.parallel - 2 ||
       first.follows[first.parallel - 1].loop != chain.parallel))
    chain.mask = nullptr;
  chain.splittable = splittable_loops(stages);
  chain.name.clear();
  chain.nodes.clear();
  chain.sources.clear();
  for (Layer& stage : stages) {
    chain.name += join(chain.name.empty() ? "" : " > ", stage.name);
    for (const std::string& node : stage.nodes) chain.add_node(node);
    const bool is_first = &stage == &first;
    for (std::size_t k = is_first ? 0 : 1; k < stage.sources.size(); ++k) {
      const bool has_all_keys = chain.mask && !(is_first && is_read_in_part(stage, k));
      chain.sources.push_back(seen_from(chain, stage, stage.sources[k], has_all_keys));
    }
    stage.avoids_matrix_unit = Work(stage, model, chip, true).head_cycles(stage.extents) <
                               Work(stage, model, chip, false).head_cycles(stage.extents);
  }
  Layer& last = stages.back();
  chain.head_sources = chain.sources.size() - (last.sources.size() - last.head_sources);
  last.leave_only_head();
  chain.flops = 0;
  chain.is_product = chain.is_rowwise = false;
  chain.head = chained_head(stages, chain.mask);
  chain.stages = std::move(stages);
  return chain;
}

/// The chains that end with that layer, the shortest first. Each starts with a product, and hands
/// on more than it gives. Only lines and depthwise convolutions lie between its products.
inline std::vector<Layer> chains_ending_in(const Layer& last, const Feeders& feeders,
                                           const Model& model, const Chip& chip) {
  constexpr std::size_t most_stages = 4;
  std::vector<Layer> chains;
  if (!last.is_product || !feeders.of(last)) return chains;
  std::vector<Layer> stages{last};
  for (std::size_t loop = 0; loop < last.extents.size(); ++loop)
    stages[0].follows.push_back({loop});
  Index largest = 0;
  while (const std::optional<std::size_t> found = feeders.of(stages.front())) {
    Layer feeder = model.layers[*found];
    if (!feeder.is_product) feeder.sources[0].axes.back() = {feeder.parallel - 1};
    if (stages.size() == most_stages || !link_stages(feeder, stages.front())) break;
    largest = std::max(largest, feeder.result_shape().product());
    const Layer& first = *stages.insert(stages.begin(), std::move(feeder));
    if (!first.is_product) continue;
    if (largest > last.result_shape().product()) chains.push_back(chained(stages, model, chip));
    if (volume(first.extents, first.parallel, first.extents.size()) > 1) break;
  }
  return chains;
}

/// Makes the stages of each chain neighbours. Returns, by layer, the chains that could take the
/// place of it and those after it.
inline std::vector<std::vector<Layer>> gather_chains(Model& model, const Chip& chip) {
  const Feeders feeders(model);
  const std::size_t count = model.layers.size();
  std::vector<std::vector<Layer>> ending(count);
  std::vector<std::optional<std::size_t>> before(count);
  std::vector<bool> waits(count);  // For its reader.
  for (std::size_t k = 0; k < count; ++k) {
    ending[k] = chains_ending_in(model.layers[k], feeders, model, chip);
    if (ending[k].empty()) continue;
    for (std::size_t stage = 1, at = k; stage < ending[k].back().stages.size(); ++stage) {
      before[at] = feeders.of(model.layers[at]);
      at = before[at].value_or(at);
      waits[at] = true;
    }
  }
  std::vector<Layer> layers;
  std::vector<std::vector<Layer>> starting(count);
  for (std::size_t k = 0; k < count; ++k) {
    if (waits[k]) continue;
    std::vector<std::size_t> run{k};
    while (const std::optional<std::size_t> feeder = before[run.back()]) run.push_back(*feeder);
    for (const std::size_t at : run | std::views::reverse) {
      layers.push_back(std::move(model.layers[at]));
      for (Layer& chain : ending[at])
        starting[layers.size() - chain.stages.size()].push_back(std::move(chain));
    }
  }
  model.layers = std::move(layers);
  return starting;
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
