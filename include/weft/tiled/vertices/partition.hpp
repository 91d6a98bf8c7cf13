#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/tiled/vertices/dataflow.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::vertices {

/// Gives each vertex a core. Every layer is spread over all cores by itself, so no choice can make
/// cores wait for each other in a cycle. Two methods propose a spread, and the faster one wins.
class Partitioner {
 public:
  Partitioner(const Dataflow& flow, const Chip& chip)
      : flow_(flow), chip_(chip), core_of_(flow.works.size()), holdings_(flow.pieces.size()) {}

  std::vector<Core> partition() && {
    for (const std::vector<Id>& layer : flow_.layers) {
      for (const Id id : layer) locate_inputs(flow_.works[id]);
      const Spread near_data = follow_data(layer);
      Spread in_blocks;
      std::vector<Id> order = layer;
      bisect(order, {{0, chip_.grid[0]}, {0, chip_.grid[1]}}, in_blocks);
      for (const auto [id, core] : cycles(near_data) < cycles(in_blocks) ? near_data : in_blocks) {
        core_of_[id] = core;
        for (const Id read : flow_.works[id].reads)
          holdings_[read][core] = flow_.pieces[read].bytes();
      }
    }
    return std::move(core_of_);
  }

 private:
  struct Choice {
    Id vertex;
    Core core;
  };
  using Spread = std::vector<Choice>;
  /// How many of a piece's bytes each core has.
  using Holding = std::map<Core, double>;
  static constexpr std::size_t most_holders = 32;

  /// Vertices that cost nothing are spread too.
  double weight(Id id) const {
    return std::max(static_cast<double>(flow_.works[id].vertex->cycles), 0x1p-10);
  }
  double weight(std::span<const Id> ids) const {
    double total = 0;
    for (const Id id : ids) total += weight(id);
    return total;
  }

  void locate_inputs(const VertexWork& work) {
    for (const Id read : work.reads) {
      if (!holdings_[read].empty()) continue;
      const Piece& piece = flow_.pieces[read];
      for (const Id id : piece.sources) {
        const Piece& source = flow_.pieces[id];
        holdings_[read][core_of_[source.writer]] +=
            piece.bytes(intersection(*piece.box, *source.box));
      }
    }
  }

  /// An estimate: the busiest core's work, after the fetches of the core that lacks most.
  double cycles(const Spread& spread) const {
    std::map<Core, double> work;
    std::map<Core, double> lacking;
    std::set<std::pair<Core, Id>> fetched;
    double most_work = 0;
    double most_lacking = 0;
    for (const auto [id, core] : spread) {
      most_work = std::max(most_work, work[core] += weight(id));
      for (const Id read : flow_.works[id].reads) {
        if (!fetched.emplace(core, read).second) continue;
        const auto held = holdings_[read].find(core);
        const double at_hand = held == holdings_[read].end() ? 0 : held->second;
        most_lacking =
            std::max(most_lacking, lacking[core] += flow_.pieces[read].bytes() - at_hand);
      }
    }
    return most_work + most_lacking / chip_.link_bytes_per_cycle;
  }

  /// Costliest first, each vertex goes to the core with most of its inputs that still has room in
  /// an even share. This suits uneven costs, and graphs without a geometry.
  Spread follow_data(std::vector<Id> layer) const {
    std::ranges::sort(layer, {}, [&](Id id) { return std::pair(-weight(id), id); });
    const double share = weight(layer) / static_cast<double>(chip_.cores());
    // Only cores with work are listed, so a thin layer costs little on a large chip.
    std::map<Core, double> loads;
    std::set<std::pair<double, Core>> by_load;
    Core unused = 0;
    std::map<Id, std::set<Core>> fetched;
    Spread spread;
    for (const Id id : layer) {
      while (loads.contains(unused)) ++unused;
      const auto [least, idlest] =
          unused < chip_.cores() ? std::pair(0.0, unused) : *by_load.begin();
      const double room = std::max(share - weight(id), least);

      Holding at_hand;
      for (const Id read : flow_.works[id].reads) {
        const std::set<Core>& fetchers = fetched[read];
        // What many cores have favours none, and listing them would cost vertices times cores.
        if (fetchers.size() + holdings_[read].size() > most_holders) continue;
        for (const Core core : fetchers) at_hand[core] += flow_.pieces[read].bytes();
        for (const auto& [core, bytes] : holdings_[read]) {
          if (!fetchers.contains(core)) at_hand[core] += bytes;
        }
      }
      Core best = idlest;
      double most = at_hand[idlest];
      for (const auto& [core, bytes] : at_hand) {
        if (bytes <= most || (loads.contains(core) && loads[core] > room)) continue;
        best = core;
        most = bytes;
      }

      by_load.erase({loads[best], best});
      by_load.emplace(loads[best] += weight(id), best);
      for (const Id read : flow_.works[id].reads) fetched[read].insert(best);
      spread.push_back({id, best});
    }
    return spread;
  }

  /// The piece that says where a vertex lies, if it has any.
  const Piece* anchor(Id id) const {
    const VertexWork& work = flow_.works[id];
    return work.writes.empty() ? nullptr : &flow_.pieces[work.writes[0]];
  }

  /// By variable, and within one along the axis on which the outputs lie farthest apart.
  void sort_by_position(std::span<Id> ids) const {
    const Piece* const first = anchor(ids[0]);
    std::size_t longest = 0;
    Index farthest = 0;
    for (std::size_t axis = 0; first != nullptr && axis < first->box->size(); ++axis) {
      Index lowest = (*first->box)[axis].start;
      Index highest = lowest;
      for (const Id id : ids) {
        if (anchor(id) == nullptr || anchor(id)->variable != first->variable) continue;
        lowest = std::min(lowest, (*anchor(id)->box)[axis].start);
        highest = std::max(highest, (*anchor(id)->box)[axis].start);
      }
      if (highest - lowest > farthest) {
        farthest = highest - lowest;
        longest = axis;
      }
    }
    const auto position = [&](Id id) -> std::tuple<Id, Index, Id> {
      const Piece* const piece = anchor(id);
      if (piece == nullptr) return {nobody, 0, id};
      const Box& box = *piece->box;
      return {piece->variable->position, longest < box.size() ? box[longest].start : 0, id};
    };
    std::ranges::sort(ids, {}, position);
  }

  /// Halves the vertices and a rectangle of cores together, so that each core gets a compact block
  /// of the outputs and neighbouring blocks land on neighbouring cores.
  void bisect(std::span<Id> ids, const Box& cores, Spread& spread) const {
    if (ids.empty()) return;
    if (volume(cores) == 1) {
      const auto core = static_cast<Core>(cores[0].start * chip_.grid[1] + cores[1].start);
      for (const Id id : ids) spread.push_back({id, core});
      return;
    }
    const std::size_t axis = shape_of(cores)[0] >= shape_of(cores)[1] ? 0 : 1;
    Box lower = cores;
    Box upper = cores;
    lower[axis].stop = upper[axis].start = (cores[axis].start + cores[axis].stop) / 2;

    sort_by_position(ids);
    double wanted =
        weight(ids) * static_cast<double>(volume(lower)) / static_cast<double>(volume(cores));
    std::size_t count = 0;
    while (count < ids.size() && 2 * wanted >= weight(ids[count])) wanted -= weight(ids[count++]);
    bisect(ids.first(count), lower, spread);
    bisect(ids.subspan(count), upper, spread);
  }

  const Dataflow& flow_;
  const Chip& chip_;
  std::vector<Core> core_of_;
  std::vector<Holding> holdings_;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::vertices
