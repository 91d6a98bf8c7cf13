#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/description.hpp>
#include <weft/tiled/compiler/emitter.hpp>
#include <weft/tiled/compiler/search.hpp>
#include <weft/tiled/machine/overflow.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// A model whose layers are in their final order, and the cores that it gets.
class PlacedModel {
 public:
  PlacedModel(Model whole_model, Chip cores)
      : model(std::move(whole_model)), chip(std::move(cores)), last_reads_(model.tensors.size()) {
    for (std::size_t k = 0; k < model.layers.size(); ++k) {
      for (const Source& source : model.layers[k].sources) last_reads_[source.tensor] = k;
    }
  }

  bool is_read_after(Id tensor, std::size_t layer) const {
    return tensor < last_reads_.size() && last_reads_[tensor] > layer;
  }

  /// The tensor for the parts of a shared reduction.
  Id in_parts(const Layer& layer, Index parts) {
    const auto [entry, is_new] = in_parts_.try_emplace({layer.name, parts});
    if (!is_new) return entry->second;
    Dims shape = layer.result_shape();
    shape.insert(0, parts);
    checked_count(layer.name, shape);
    return entry->second = model.add_tensor({layer.name + " in parts", layer.head_dtype, shape,
                                             model.element_bytes(layer.head_result)});
  }

  Model model;
  Chip chip;

 private:
  std::vector<std::size_t> last_reads_;
  std::map<std::pair<std::string, Index>, Id> in_parts_;
};

/// How to run a layer, and what to write back to DRAM first.
struct Decision {
  bool has_layout_of(const Decision& other) const {
    return choice.mapping.has_layout_of(other.choice.mapping) && spilled == other.spilled &&
           choice.avoids_matrix_unit == other.choice.avoids_matrix_unit;
  }

  Choice choice;
  std::vector<Id> spilled;
};

/// What is in SRAM between two layers, and the ways to go on from there. Copies try those out.
class Scheduler {
 public:
  explicit Scheduler(PlacedModel& problem) : problem_(&problem), free_(problem.chip.sram_bytes) {}

  /// The layer to come is this one of the model, or a chain that ends with it.
  void move_to(std::size_t position) { position_ = position; }

  bool keeps_the_same_as(const Scheduler& other) const {
    return std::ranges::equal(kept_, other.kept_, [](const auto& a, const auto& b) {
      return a.first == b.first && a.second->tile == b.second->tile &&
             a.second->grid == b.second->grid;
    });
  }

  /// By their estimated cycles. There are none if the layer does not fit.
  std::multimap<double, Decision> decisions(Layer layer) const {
    const bool is_crowded = 8 * (chip().sram_bytes - free_.largest_gap()) > chip().sram_bytes;
    std::multimap<double, Decision> found;
    double fewest = std::numeric_limits<double>::infinity();
    std::optional<std::size_t> tried;
    for (const Spill spill : {Spill::nothing, Spill::other_tensors, Spill::everything}) {
      if (!found.empty() && !is_crowded) break;
      const std::vector<Id> tensors = victims(layer, spill);
      if (std::exchange(tried, tensors.size()) == tensors.size()) continue;
      const Surroundings around = surroundings(layer, tensors);
      // Padding can make the matrix unit the slower one, so both are tried.
      for (const bool avoids_matrix_unit : {false, true}) {
        if (avoids_matrix_unit && !Work(layer, model(), chip(), false).uses_matrix_unit()) break;
        layer.avoids_matrix_unit = avoids_matrix_unit;
        const double price = spill_cycles(tensors);
        if (price + Work(layer, model(), chip()).ideal_cycles() >= fewest) break;
        for (Choice& choice : Search(layer, model(), chip(), around).run()) {
          const double cycles = choice.cycles += price;
          fewest = std::min(fewest, cycles);
          found.emplace(cycles, Decision{std::move(choice), tensors});
        }
      }
    }
    return found;
  }

  /// Writes the layer's supersteps, if there is a writer. Returns what is left to do, if cores
  /// share the layer's reductions.
  std::optional<Layer> take(Layer layer, Decision decision, CodeWriter* writer) {
    Choice& choice = decision.choice;
    layer.avoids_matrix_unit = choice.avoids_matrix_unit;
    if (writer != nullptr && !decision.spilled.empty())
      write_back(*writer, decision.spilled, layer);
    for (const Id tensor : decision.spilled) release(tensor);
    std::optional<Layer> rest;
    if (const Index parts = choice.mapping.parts(layer); parts > 1)
      rest = split_off_combination(layer, parts);
    Surroundings around = surroundings(layer, {});
    choice.footprint.place(around.free);
    Shards result =
        writer != nullptr
            ? Emitter(*writer, layer, model(), choice.mapping, choice.footprint, around).run()
            : shards_of(layer, choice.mapping, choice.footprint.result);
    if (choice.mapping.keeps_result && (rest || outlives_layer(layer.result))) {
      free_.take(result.bytes);  // The same offset, since the result was placed first.
      kept_.emplace(layer.result, std::make_shared<const Shards>(std::move(result)));
    }
    for (const Source& source : layer.sources) {
      if (!outlives_layer(source.tensor) && !(rest && reads(*rest, source.tensor)))
        release(source.tensor);
    }
    return rest;
  }

  /// Gives the kept tensors that `take` will touch blocks in code that has not seen them made.
  void declare_kept(const Layer& layer, const Decision& decision, CodeWriter& writer) {
    for (auto& [tensor, kept] : kept_) {
      if (!reads(layer, tensor) && !std::ranges::binary_search(decision.spilled, tensor)) continue;
      Shards shards = *kept;
      shards.blocks.resize(shards.count());
      for (Index k = 0; k < std::ssize(shards.blocks); ++k)
        shards.blocks[k] = writer.add_block(tensor, shards.core_of(k), 0, 0, 0);
      kept = std::make_shared<const Shards>(std::move(shards));
    }
  }

  tiled::LayerResult described(Layer layer, const Decision& decision) const {
    layer.avoids_matrix_unit = decision.choice.avoids_matrix_unit;
    return description_of(layer, model(), chip(), decision.choice.mapping,
                          surroundings(layer, decision.spilled));
  }

  [[noreturn]] void refuse_layer(const Layer& layer, Index step) const {
    const Surroundings nothing_kept{FreeList(chip().sram_bytes),
                                    std::vector<const Shards*>(layer.sources.size())};
    CostModel costs(layer, model(), chip(), nothing_kept);
    costs.estimate(smallest_mapping(layer));
    const SramUse& least = costs.footprint();
    Overflow overflow{0, step, layer.name, {}, whole(least.total())};
    const auto add = [&](Id tensor, const Slots& slots) {
      if (slots.total() > 0)
        overflow.live.push_back({model().tensors[tensor].info.name, whole(slots.total())});
    };
    for (std::size_t k = 0; k < layer.sources.size(); ++k)
      add(layer.sources[k].tensor, least.sources[k]);
    add(layer.head_result, least.accumulator);
    add(layer.result, least.result);
    const bool runs_whole = layer.parallel > 0 && layer.splittable.bits == 0;
    refuse(std::move(overflow), chip(),
           runs_whole ? "smaller operands, since this operation cannot be split"
                      : "a smaller window, shorter lines or narrower elements, since these are the "
                        "smallest tiles and all else is in DRAM");
  }

 private:
  /// What to write back to DRAM to make room for a layer.
  enum class Spill : unsigned char { nothing, other_tensors, everything };

  const Model& model() const { return problem_->model; }
  const Chip& chip() const { return problem_->chip; }
  bool outlives_layer(Id tensor) const { return problem_->is_read_after(tensor, position_); }

  static bool reads(const Layer& layer, Id tensor) {
    return std::ranges::count(layer.sources, tensor, &Source::tensor) > 0;
  }

  std::vector<Id> victims(const Layer& layer, Spill spill) const {
    std::vector<Id> tensors;
    if (spill == Spill::nothing) return tensors;
    for (const auto& [tensor, shards] : kept_) {
      if (spill == Spill::everything || !reads(layer, tensor)) tensors.push_back(tensor);
    }
    return tensors;
  }

  /// `spilled` is in order.
  Surroundings surroundings(const Layer& layer, const std::vector<Id>& spilled) const {
    const auto is_spilled = [&](Id tensor) { return std::ranges::binary_search(spilled, tensor); };
    Surroundings around{free_, {}};
    around.can_prefetch =
        chip().overlaps_transfers && position_ >= std::max<std::size_t>(layer.stages.size(), 1);
    for (const auto& [tensor, shards] : kept_) {
      if (is_spilled(tensor)) {
        around.free.give_back(shards->offset, shards->bytes);
      } else if (outlives_layer(tensor)) {
        around.staying_bytes += shards->bytes;
      }
    }
    for (const Source& source : layer.sources) {
      const auto found = kept_.find(source.tensor);
      around.shards.push_back(
          found == kept_.end() || is_spilled(source.tensor) ? nullptr : found->second.get());
    }
    return around;
  }

  /// Writing the tensors out, and reading back those that later layers need.
  double spill_cycles(const std::vector<Id>& tensors) const {
    double cycles = tensors.empty() ? 0 : real(chip().sync_cycles);
    for (const Id tensor : tensors) {
      const double bytes =
          real(model().tensors[tensor].info.shape.product()) * model().element_bytes(tensor);
      cycles += dram_cycles(chip(), outlives_layer(tensor) ? bytes : 0, bytes);
    }
    return cycles;
  }

  void write_back(CodeWriter& writer, const std::vector<Id>& tensors, const Layer& layer) const {
    const Index phase =
        exchange_phase(writer.add_step(join("spill for ", layer.name), layer.repeats));
    for (const Id tensor : tensors) {
      const Shards& shards = *kept_.at(tensor);
      for (Index k = 0; k < std::ssize(shards.blocks); ++k)
        store_shard(writer, shards, k, shards.blocks[k], phase);
    }
  }

  void release(Id tensor) {
    if (const auto kept = kept_.extract(tensor))
      free_.give_back(kept.mapped()->offset, kept.mapped()->bytes);
  }

  /// Leaves `layer` with only its head, and returns the layer that combines the parts.
  Layer split_off_combination(Layer& layer, Index parts) {
    Layer rest = layer;
    layer.head_result = problem_->in_parts(layer, parts);
    layer.leave_only_head();

    rest.name += " combined";
    rest.extents = rest.result_shape();
    rest.splittable = AxisSet::first(rest.parallel);
    Source all_parts(layer.result, row_major(model().tensors[layer.result].info.shape));
    all_parts.axes[0] = {rest.add_loop(parts, true, true)};
    for (std::size_t loop = 0; loop < rest.parallel; ++loop) all_parts.axes[loop + 1] = {loop};
    rest.sources.erase(rest.sources.begin(),
                       rest.sources.begin() + static_cast<Index>(rest.head_sources));
    rest.sources.insert(rest.sources.begin(), std::move(all_parts));
    rest.head_sources = 1;
    rest.head = [fold = rest.fold](const Tile&, std::span<const TilePart>, const Arrays& operands) {
      return folded(fold, operands[0]);
    };
    rest.flops = 1;
    rest.taps = 1;
    rest.stages.clear();
    rest.mask = nullptr;
    rest.is_product = rest.is_operation = false;
    rest.combines_parts = true;
    return rest;
  }

  PlacedModel* problem_;
  std::size_t position_ = 0;
  FreeList free_;  // The same on every core. Between layers, only kept tensors take any.
  std::map<Id, std::shared_ptr<const Shards>> kept_;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
