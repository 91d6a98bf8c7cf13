#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/description.hpp>
#include <weft/tiled/compiler/emitter.hpp>
#include <weft/tiled/compiler/search.hpp>
#include <weft/tiled/machine/overflow.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// Takes the layers in order, and decides what stays in SRAM between them.
class Scheduler {
 public:
  Scheduler(Model model, const Chip& chip, bool timing_only)
      : model_(std::move(model)),
        chip_(chip),
        writer_(model_, chip, timing_only),
        free_(chip.sram_bytes) {}

  Code run() && {
    for (const Layer& layer : model_.layers) {
      for (const Source& source : layer.sources) ++readers_[source.tensor];
    }
    for (Layer& next : model_.layers) {
      const Index first_step = std::ssize(writer_.code.steps);
      for (std::optional<Layer> layer = std::move(next); layer;)
        layer = schedule(std::move(*layer));
      writer_.code.layers.back().first_step = first_step;
    }
    return std::move(writer_).finish();
  }

 private:
  /// What to write back to DRAM to make room for a layer.
  enum class Spill : unsigned char { nothing, other_tensors, everything };

  static Index reads_of(const Layer& layer, Id tensor) {
    return std::ranges::count(layer.sources, tensor, &Source::tensor);
  }

  std::vector<Id> victims(const Layer& layer, Spill spill) const {
    std::vector<Id> tensors;
    if (spill == Spill::nothing) return tensors;
    for (const auto& [tensor, shards] : kept_) {
      if (spill == Spill::everything || reads_of(layer, tensor) == 0) tensors.push_back(tensor);
    }
    return tensors;
  }

  /// `spilled` is in order.
  Surroundings surroundings(const Layer& layer, const std::vector<Id>& spilled) const {
    const auto is_spilled = [&](Id tensor) { return std::ranges::binary_search(spilled, tensor); };
    Surroundings around{free_, {}};
    around.can_prefetch = chip_.overlaps_transfers && !writer_.code.layers.empty();
    for (const auto& [tensor, shards] : kept_) {
      if (is_spilled(tensor)) {
        around.free.give_back(shards.offset, shards.bytes);
      } else if (readers_.at(tensor) > reads_of(layer, tensor)) {
        around.staying_bytes += shards.bytes;
      }
    }
    for (const Source& source : layer.sources) {
      const auto found = kept_.find(source.tensor);
      around.shards.push_back(found == kept_.end() || is_spilled(source.tensor) ? nullptr
                                                                                : &found->second);
    }
    return around;
  }

  /// Writing the tensors out, and reading back those that this layer does not read itself.
  double spill_cycles(const Layer& layer, const std::vector<Id>& tensors) const {
    double cycles = tensors.empty() ? 0 : real(chip_.sync_cycles);
    for (const Id tensor : tensors) {
      const double bytes =
          real(model_.tensors[tensor].info.shape.product()) * model_.element_bytes(tensor);
      cycles +=
          dram_cycles(chip_, readers_.at(tensor) > reads_of(layer, tensor) ? bytes : 0, bytes);
    }
    return cycles;
  }

  /// Padding can make the matrix unit the slower one, so both are tried.
  std::optional<Choice> search(Layer& layer, const Surroundings& around) const {
    layer.avoids_matrix_unit = false;
    std::optional<Choice> best = Search(layer, model_, chip_, around).run();
    if (!best || !Work(layer, model_, chip_).uses_matrix_unit() ||
        Work(layer, model_, chip_, true).ideal_cycles() >= best->cycles)
      return best;
    layer.avoids_matrix_unit = true;
    std::optional<Choice> plain = Search(layer, model_, chip_, around).run();
    layer.avoids_matrix_unit = false;
    return plain && plain->cycles < best->cycles ? plain : best;
  }

  /// Picks the unit and the mapping, and spills what that counts on being gone.
  Choice choose(Layer& layer) {
    const bool is_crowded = 8 * (chip_.sram_bytes - free_.largest_gap()) > chip_.sram_bytes;
    std::optional<Choice> best;
    std::vector<Id> spilled;
    std::optional<std::size_t> tried;
    for (const Spill spill : {Spill::nothing, Spill::other_tensors, Spill::everything}) {
      if (best && !is_crowded) break;
      std::vector<Id> tensors = victims(layer, spill);
      if (std::exchange(tried, tensors.size()) == tensors.size()) continue;
      const double price = spill_cycles(layer, tensors);
      if (best && price + Work(layer, model_, chip_).ideal_cycles() >= best->cycles) continue;
      std::optional<Choice> choice = search(layer, surroundings(layer, tensors));
      if (!choice || (best && choice->cycles + price >= best->cycles)) continue;
      best = std::move(choice);
      best->cycles += price;
      spilled = std::move(tensors);
    }
    if (!best) refuse_layer(layer);
    layer.avoids_matrix_unit = best->avoids_matrix_unit;
    if (!spilled.empty()) write_back(spilled, join("spill for ", layer.name));
    return std::move(*best);
  }

  void write_back(const std::vector<Id>& tensors, const std::string& step_name) {
    const Index phase = exchange_phase(writer_.add_step(step_name));
    for (const Id tensor : tensors) {
      const Shards& shards = kept_.at(tensor);
      for (Index k = 0; k < std::ssize(shards.blocks); ++k)
        store_shard(writer_, shards, k, shards.blocks[k], phase);
      release(tensor);
    }
  }

  void release(Id tensor) {
    if (const auto kept = kept_.extract(tensor))
      free_.give_back(kept.mapped().offset, kept.mapped().bytes);
  }

  /// Leaves `layer` with only its head, and returns the layer that combines the parts.
  Layer split_off_combination(Layer& layer, Index parts) {
    Dims shape = layer.result_shape();
    shape.insert(0, parts);
    checked_count(layer.name, shape);
    Layer rest = layer;
    layer.head_result = model_.add_tensor({layer.name + " in parts", layer.head_dtype, shape,
                                           model_.element_bytes(layer.head_result)});
    layer.leave_only_head();
    readers_[layer.result] = 1;

    rest.name += " combined";
    rest.extents = rest.result_shape();
    rest.splittable = AxisSet::first(rest.parallel);
    Source all_parts(layer.result, row_major(shape));
    all_parts.axes[0] = {rest.add_loop(parts, true, true)};
    for (std::size_t loop = 0; loop < rest.parallel; ++loop) all_parts.axes[loop + 1] = {loop};
    rest.sources.erase(rest.sources.begin(),
                       rest.sources.begin() + static_cast<Index>(rest.head_sources));
    rest.sources.insert(rest.sources.begin(), std::move(all_parts));
    rest.head_sources = 1;
    rest.head = [fold = rest.fold](const Tile&, std::span<const Part>, const Arrays& operands) {
      return folded(fold, operands[0]);
    };
    rest.flops = 1;
    rest.taps = 1;
    rest.is_product = rest.is_operation = false;
    rest.combines_parts = true;
    return rest;
  }

  /// Returns what is left to do, if cores share the layer's reductions.
  std::optional<Layer> schedule(Layer layer) {
    Choice choice = choose(layer);
    std::vector<tiled::LayerResult>& described = writer_.code.layers;
    if (!layer.combines_parts)
      described.push_back(
          description_of(layer, model_, chip_, choice.mapping, surroundings(layer, {})));
    described.back().result.is_in_sram = choice.mapping.keeps_result;
    std::optional<Layer> rest;
    if (const Index parts = choice.mapping.parts(layer); parts > 1)
      rest = split_off_combination(layer, parts);
    Surroundings around = surroundings(layer, {});
    choice.footprint.place(around.free);
    Shards result = Emitter(writer_, layer, model_, choice.mapping, choice.footprint, around).run();
    if (choice.mapping.keeps_result) {
      free_.take(result.bytes);  // The same offset, since the result was placed first.
      kept_.emplace(layer.result, std::move(result));
    }
    for (const Source& source : layer.sources) {
      if (--readers_[source.tensor] == 0) release(source.tensor);
    }
    if (readers_[layer.result] == 0) release(layer.result);
    return rest;
  }

  [[noreturn]] void refuse_layer(const Layer& layer) const {
    const Surroundings nothing_kept{FreeList(chip_.sram_bytes),
                                    std::vector<const Shards*>(layer.sources.size())};
    CostModel costs(layer, model_, chip_, nothing_kept);
    costs.estimate(smallest_mapping(layer));
    const Footprint& least = costs.footprint();
    Overflow overflow{0, std::ssize(writer_.code.steps), layer.name, {}, whole(least.total())};
    const auto add = [&](Id tensor, const Slots& slots) {
      if (slots.total() > 0)
        overflow.live.push_back({model_.tensors[tensor].info.name, whole(slots.total())});
    };
    for (std::size_t k = 0; k < layer.sources.size(); ++k)
      add(layer.sources[k].tensor, least.sources[k]);
    add(layer.head_result, least.accumulator);
    add(layer.result, least.result);
    const bool runs_whole = layer.parallel > 0 && layer.splittable.bits == 0;
    refuse(std::move(overflow), chip_,
           runs_whole ? "smaller operands, since this operation cannot be split"
                      : "a smaller window, shorter lines or narrower elements, since these are the "
                        "smallest tiles and all else is in DRAM");
  }

  Model model_;
  const Chip& chip_;
  CodeWriter writer_;
  FreeList free_;  // The same on every core. Between layers, only kept tensors take any.
  std::map<Id, Shards> kept_;
  std::map<Id, Index> readers_;  // Those still to come.
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
