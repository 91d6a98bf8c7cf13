#pragma once

#include <algorithm>
#include <set>
#include <span>
#include <vector>

#include <weft/tiled/vertices/dataflow.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::vertices {

/// How sparingly SRAM is used.
struct Thrift {
  /// What stays in SRAM through supersteps that do not use it. Other results wait in DRAM.
  enum class Keep : unsigned char { everything, results, nothing };

  Keep keep;
  /// The share of SRAM that one superstep's slices may fill.
  double share;

  /// Whether each vertex starts on an empty core, with a superstep after it in which its outputs
  /// leave. Then a graph fits if each of its vertices does.
  bool isolates() const { return share == 0; }
};

/// Gives each vertex a superstep. A layer joins the superstep before it if it needs no exchange
/// with that, and takes several if a core's part of it does not fit at once.
inline std::vector<Index> assign_steps(const Dataflow& flow, std::span<const Core> core_of,
                                       const Chip& chip, const Thrift& thrift) {
  struct Filling {
    Index step = -1;
    double bytes = 0;
    std::set<Id> pieces = {};
  };
  std::vector<Filling> fillings(chip.cores());
  std::vector<Index> step_of_vertex(flow.works.size());
  const double budget = thrift.share * static_cast<double>(chip.sram_bytes);
  const Index stride = thrift.isolates() ? 2 : 1;
  Index last = 0;

  const auto needs_exchange = [&](Id id) {
    return std::ranges::any_of(flow.works[id].reads, [&](Id read) {
      return std::ranges::any_of(flow.pieces[read].sources, [&](Id source) {
        const Id writer = flow.pieces[source].writer;
        return step_of_vertex[writer] == last && (source != read || core_of[writer] != core_of[id]);
      });
    });
  };
  const auto fill = [&](Filling& filling, const VertexWork& work) {
    for (const std::vector<Id>* ports : {&work.reads, &work.writes}) {
      for (const Id id : *ports) {
        if (filling.pieces.insert(id).second) filling.bytes += flow.pieces[id].bytes();
      }
    }
  };

  for (const std::vector<Id>& layer : flow.layers) {
    const Index first = std::ranges::any_of(layer, needs_exchange) ? last + stride : last;
    for (const Id id : layer) {
      Filling& filling = fillings[core_of[id]];
      const bool has_company = filling.step >= first;
      if (has_company) fill(filling, flow.works[id]);
      if (!has_company || filling.bytes > budget) {
        filling = {has_company ? filling.step + stride : first};
        fill(filling, flow.works[id]);
      }
      step_of_vertex[id] = filling.step;
      last = std::max(last, filling.step);
    }
  }
  return step_of_vertex;
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::vertices
