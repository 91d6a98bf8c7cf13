#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/cost_model.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

struct Choice {
  Mapping mapping;
  SramUse footprint;
  double cycles;
  double aftermath;
  bool avoids_matrix_unit;
};

/// The mapping that needs the least SRAM.
inline Mapping smallest_mapping(const Layer& layer) {
  Mapping mapping{layer.extents, Dims::filled(layer.extents.size(), 1)};
  for (std::size_t loop = 0; loop < layer.extents.size(); ++loop) {
    if (layer.splittable.contains(loop)) mapping.tile[loop] = 1;
  }
  return mapping;
}

/// Finds good mappings for a layer in two stages. Grids are ranked as if SRAM had no end. For the
/// best few, tiles shrink until they fit, and then change one or two loops at a time while that
/// pays.
class Search {
 public:
  Search(const Layer& layer, const Model& model, const Chip& chip, const Surroundings& around)
      : layer_(layer),
        chip_(chip),
        needs_dram_(model.tensors[layer.result].needs_dram()),
        costs_(layer, model, chip, around) {
    for (std::size_t loop = 0; loop < layer.extents.size(); ++loop) {
      if (layer.splittable.contains(loop) && layer.extents[loop] > 1) loops_.push_back(loop);
    }
    std::sort(loops_.begin(), loops_.end(), [&](std::size_t a, std::size_t b) {
      return std::pair(layer.extents[a], a) < std::pair(layer.extents[b], b);
    });
    for (std::size_t k = 0; k < loops_.size(); ++k) {
      if (layer.reduces(loops_[k])) longest_reduction_ = k;
    }
  }

  /// Where each descent has ended, and so several for a grid.
  std::vector<Choice> run() && {
    Mapping unsplit{layer_.extents, Dims::filled(layer_.extents.size(), 1)};
    rank_grids(unsplit, 0, chip_.cores());
    for (std::size_t k = 0; k < layer_.sources.size(); ++k) {
      const std::optional<Mapping> same = costs_.locality(k).continuation(layer_);
      if (same && makes_progress(*same)) try_buffering(*same);
    }
    for (const auto* shortlist : {&whole_reductions_, &shared_reductions_}) {
      for (const auto& [cycles, mapping] : *shortlist) try_buffering(mapping);
    }
    if (found_.empty()) refine(smallest_mapping(layer_));
    return std::move(found_);
  }

 private:
  using Shortlist = std::vector<std::pair<double, Mapping>>;
  static constexpr double never = std::numeric_limits<double>::infinity();

  /// Parts of one term each would leave the whole reduction to the next layer.
  bool makes_progress(const Mapping& mapping) const {
    const Index parts = mapping.parts(layer_);
    return parts == 1 ||
           2 * real(parts) <= volume(layer_.extents, layer_.parallel, layer_.extents.size());
  }

  bool may_keep(const Mapping& mapping) const { return !needs_dram_ || mapping.parts(layer_) > 1; }

  /// The tile that cuts a loop into at most `count` equal pieces.
  Index tile_for(std::size_t loop, Index count) const {
    const Index extent = layer_.extents[loop];
    return std::min(extent, round_up(ceil_div(extent, count), costs_.work().granule(loop)));
  }

  void consider_grid(Mapping& mapping) {
    if (!makes_progress(mapping)) return;
    const bool shares = mapping.parts(layer_) > 1;
    Shortlist& list = shares ? shared_reductions_ : whole_reductions_;
    const std::size_t length = shares ? 3 : 8;
    mapping.keeps_result = may_keep(mapping);
    const double cycles = costs_.estimate(mapping).cycles;
    const auto place = std::partition_point(
        list.begin(), list.end(), [&](const auto& entry) { return entry.first <= cycles; });
    if (list.size() == length && place == list.end()) return;
    list.insert(place, {cycles, mapping});
    if (list.size() > length) list.pop_back();
  }

  /// The longest loop comes last, and takes the cores that are left, or a fraction of them. The
  /// more loops there are, the fewer counts each of the others tries.
  void rank_grids(Mapping& mapping, std::size_t depth, Index cores) {
    if (depth == loops_.size()) return consider_grid(mapping);
    const std::size_t loop = loops_[depth];
    const bool is_last = depth + 1 == loops_.size();
    const double spacing = is_last || loops_.size() > 5 ? 2 : loops_.size() > 3 ? 1.25 : 1.1;
    Index previous = std::numeric_limits<Index>::max();
    for (Index count = std::min(cores, layer_.extents[loop]); count > 0;) {
      mapping.tile[loop] = tile_for(loop, count);
      count = mapping.grid[loop] = mapping.tiles(layer_, loop);
      const bool divides = !is_last && spacing < 2 && cores % count == 0;
      if (count == 1 || divides || real(count) * spacing <= real(previous)) {
        rank_grids(mapping, depth + 1, cores / count);
        previous = count;
      }
      count = is_last ? count / 2 : count - 1;
    }
  }

  void try_buffering(Mapping mapping) {
    constexpr double largest_error = 1.1;
    if (costs_.estimate(mapping).compute_cycles >= largest_error * fewest_cycles_) return;
    const bool can_overlap = chip_.overlaps_transfers && !layer_.gather && !layer_.scatter;
    for (const bool keeps : {true, false}) {
      for (const Overlap overlap : {Overlap::loads_and_stores, Overlap::loads, Overlap::none}) {
        if ((keeps && (!may_keep(mapping) || overlap == Overlap::loads_and_stores)) ||
            (overlap != Overlap::none && !can_overlap))
          continue;
        mapping.keeps_result = keeps;
        mapping.overlap = overlap;
        refine(mapping);
      }
    }
  }

  /// The tile sizes to try, from `largest` down to 1. They keep the turns along the loop even.
  std::vector<Index> ladder(std::size_t loop, Index largest, Index cores) const {
    std::vector<Index> sizes{largest};
    const Index granule = costs_.work().granule(loop);
    for (Index turns = 2; sizes.back() > granule; turns += 1 + turns / 5) {
      if (const Index size = tile_for(loop, turns * cores); size < sizes.back())
        sizes.push_back(size);
    }
    while (sizes.back() > 1) sizes.push_back(sizes.back() / 2);
    return sizes;
  }

  /// A mapping, as a rung of each loop's ladder and an order of the rounds.
  struct Point {
    Dims rungs;
    bool is_reversed;
    Estimate estimate;
    double bytes;
    bool has_room;
  };

  struct RungsHash {
    std::size_t operator()(const Dims& rungs) const noexcept {
      std::size_t hash = 0;
      for (const Index rung : rungs) hash = hash * 67 + static_cast<std::size_t>(rung);
      return hash;
    }
  };

  bool fits(const Point& point) const { return point.has_room && point.bytes <= most_bytes_; }

  /// Leaves the mapping, and the cost model's footprint, at that point.
  Point evaluated(Mapping& mapping, const Dims& rungs, bool is_reversed) {
    for (std::size_t k = 0; k < loops_.size(); ++k) mapping.tile[loops_[k]] = ladders_[k][rungs[k]];
    mapping.is_reversed = is_reversed;
    const Estimate estimate = costs_.estimate(mapping);
    return {rungs, is_reversed, estimate, costs_.footprint().total(), costs_.fits(mapping)};
  }

  bool order_matters(const Mapping& mapping) const {
    std::size_t turning = 0;
    for (const std::size_t loop : loops_) {
      if (mapping.tile[loop] * mapping.grid[loop] >= layer_.extents[loop]) continue;
      if (layer_.reduces(loop)) return false;
      ++turning;
    }
    return turning > 1;
  }

  void remember(Mapping& mapping, const Point& point) {
    evaluated(mapping, point.rungs, point.is_reversed);
    const auto is_same = [&](const Choice& choice) {
      return choice.mapping.has_layout_of(mapping) && choice.mapping.tile == mapping.tile &&
             choice.cycles <= point.estimate.cycles;
    };
    if (std::ranges::any_of(found_, is_same)) return;
    found_.push_back({mapping, costs_.footprint(), point.estimate.cycles, point.estimate.aftermath,
                      layer_.avoids_matrix_unit});
    fewest_cycles_ = std::min(fewest_cycles_, point.estimate.cycles);
  }

  /// The point with the better order of rounds, or null beyond the ladders. Descents cross their
  /// own and each other's paths, so each point is estimated once.
  const Point* visit(Mapping& mapping, const Dims& rungs) {
    for (std::size_t k = 0; k < loops_.size(); ++k) {
      if (rungs[k] < 0 || rungs[k] >= std::ssize(ladders_[k])) return nullptr;
    }
    if (const auto known = visited_.find(rungs); known != visited_.end()) return &known->second;
    Point point = evaluated(mapping, rungs, false);
    if (order_matters(mapping)) {
      const Point backwards = evaluated(mapping, rungs, true);
      if (backwards.estimate.cycles < point.estimate.cycles) point = backwards;
    }
    return &visited_.emplace(rungs, point).first->second;
  }

  /// One rung down on the loop that loses the fewest cycles for the memory that it frees.
  const Point* shrunk(Mapping& mapping, const Point& from) {
    const Point* best = nullptr;
    double lowest_price = never;
    for (std::size_t k = 0; k < loops_.size(); ++k) {
      Dims rungs = from.rungs;
      ++rungs[k];
      const Point* const next = visit(mapping, rungs);
      if (!next) continue;
      const double freed = from.estimate.tile_bytes - next->estimate.tile_bytes;
      const double price = (next->estimate.cycles - from.estimate.cycles) / (freed + 1);
      if (!best || price < lowest_price) {
        best = next;
        lowest_price = price;
      }
    }
    return best;
  }

  /// The best neighbour that fits and is faster: one loop grows, one shrinks, or both.
  const Point* improved(Mapping& mapping, const Point& from) {
    const Point* best = nullptr;
    const std::size_t neither = loops_.size();
    for (std::size_t grows = 0; grows <= neither; ++grows) {
      for (std::size_t shrinks = 0; shrinks <= neither; ++shrinks) {
        for (Index distance = 1; distance <= 3 && grows != shrinks; distance += 2) {
          Dims rungs = from.rungs;
          if (grows != neither) rungs[grows] -= shrinks == neither ? distance : 1;
          if (shrinks != neither) rungs[shrinks] += distance;
          const Point* const next = visit(mapping, rungs);
          if (next && fits(*next) && next->estimate.cycles < (best ? *best : from).estimate.cycles)
            best = next;
        }
      }
    }
    return best;
  }

  void refine(Mapping mapping) {
    ladders_.clear();
    visited_.clear();
    for (const std::size_t loop : loops_)
      ladders_.push_back(ladder(loop, mapping.tile[loop], mapping.grid[loop]));
    // A descent may end at a worse place than one with less room would, so the good ones go again.
    constexpr double worth_another = 1.25;
    most_bytes_ = never;
    for (int descent = 0; descent < 3; ++descent) {
      const Point* const end = descended(mapping);
      if (!end) return;
      remember(mapping, *end);
      if (end->estimate.cycles > worth_another * fewest_cycles_) return;
      most_bytes_ = std::exp2(std::ceil(std::log2(end->bytes)) - 1);
    }
  }

  /// Cutting a reduction ends the reuse of tiles between rounds, so once other loops have shrunk,
  /// that step looks too costly. A descent that never took it goes again, and takes it first.
  const Point* descended(Mapping& mapping) {
    Dims rungs = Dims::filled(loops_.size(), 0);
    const Point* const top = visit(mapping, rungs);
    evaluated(mapping, rungs, top->is_reversed);
    if (mapping.keeps_result &&
        (!costs_.has_room_to_keep() || costs_.footprint().result.total() > most_bytes_))
      return nullptr;
    const Point* const end = settled(mapping, top);
    if (end && longest_reduction_ && end->rungs != rungs && end->rungs[*longest_reduction_] == 0) {
      rungs[*longest_reduction_] = 1;
      const Point* const cut = settled(mapping, visit(mapping, rungs));
      if (cut && cut->estimate.cycles < end->estimate.cycles) return cut;
    }
    return end;
  }

  const Point* settled(Mapping& mapping, const Point* point) {
    while (point && !fits(*point)) point = shrunk(mapping, *point);
    while (point) {
      const Point* const next = improved(mapping, *point);
      if (!next) break;
      point = next;
    }
    return point;
  }

  const Layer& layer_;
  const Chip& chip_;
  bool needs_dram_;
  CostModel costs_;
  std::vector<std::size_t> loops_;                // Those that can be split, the shortest first.
  std::optional<std::size_t> longest_reduction_;  // Among those.
  std::vector<std::vector<Index>> ladders_;
  std::unordered_map<Dims, Point, RungsHash> visited_;  // On these ladders.
  Shortlist whole_reductions_;
  Shortlist shared_reductions_;
  std::vector<Choice> found_;
  double fewest_cycles_ = never;
  double most_bytes_ = never;  // Of SRAM, in the descent at hand.
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
