#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weft/tiled/vertices/box_index.hpp>
#include <weft/tiled/vertices/internals.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::vertices {

inline constexpr Id nobody = std::numeric_limits<Id>::max();

/// A slice, once however many ports name it.
struct Piece {
  const VariableInfo* variable;
  const Box* box;
  Id writer = nobody;
  std::vector<Id> readers = {};
  /// If it is read: the written pieces that it overlaps, which may be just itself.
  std::vector<Id> sources = {};

  double bytes(const Box& part) const {
    return static_cast<double>(volume(part)) * variable->tensor.element_bytes;
  }
  double bytes() const { return bytes(*box); }
  std::string name() const { return variable->tensor.name + text_of(*box); }
};

struct VertexWork {
  const tiled::Vertex* vertex;
  std::vector<Id> reads = {};  // The piece at each port.
  std::vector<Id> writes = {};
};

/// Who waits for whom. Edges pass through pieces, so that n vertices which all read what n others
/// wrote make 2n edges and not n². It borrows from the graph.
class Dataflow {
 public:
  explicit Dataflow(const tiled::VertexGraph& graph) {
    collect_pieces(graph);
    std::vector<std::vector<Id>> by_variable(Internals::variables(graph).size());
    for (Id id = 0; id < pieces.size(); ++id) {
      if (volume(*pieces[id].box) > 0) by_variable[pieces[id].variable->position].push_back(id);
    }
    for (const auto& variable : Internals::variables(graph)) {
      const std::vector<Id>& own = by_variable[variable->position];
      if (variable->is_given()) {
        count_needed_bytes(own);
      } else {
        connect(*variable, own);
      }
    }
    sort_into_layers();
  }

  std::vector<Piece> pieces;
  std::vector<VertexWork> works;
  /// Each vertex is in the layer after the last of those that it waits for.
  std::vector<std::vector<Id>> layers;
  Index critical_path = 0;
  /// What any schedule moves from and to DRAM, at least.
  double needed_bytes = 0;
  double output_bytes = 0;

 private:
  void collect_pieces(const tiled::VertexGraph& graph) {
    std::map<std::pair<Id, Box>, Id> known;
    const auto piece_at = [&](const tiled::Port& port) {
      const VariableInfo& variable = Internals::variable(port.slice);
      const auto [entry, is_new] = known.try_emplace(
          {variable.position, Internals::box(port.slice)}, static_cast<Id>(pieces.size()));
      if (is_new) pieces.push_back({&variable, &Internals::box(port.slice)});
      return entry->second;
    };
    for (const auto& vertex : Internals::vertices(graph)) {
      const auto id = static_cast<Id>(works.size());
      VertexWork& work = works.emplace_back(VertexWork{vertex.get()});
      for (const tiled::Port& port : vertex->inputs) {
        work.reads.push_back(piece_at(port));
        pieces[work.reads.back()].readers.push_back(id);
      }
      for (const tiled::Port& port : vertex->outputs) {
        work.writes.push_back(piece_at(port));
        Piece& piece = pieces[work.writes.back()];
        if (piece.writer != nobody && piece.bytes() > 0) refuse_overlap(piece, id, *piece.box);
        piece.writer = id;
      }
    }
  }

  std::string name_of_vertex(Id id) const {
    return join("vertex ", id, " (", works[id].vertex->name, ")");
  }

  [[noreturn]] void refuse_overlap(const Piece& piece, Id other_writer, const Box& other) const {
    fail("compile: ", name_of_vertex(piece.writer), " and ", name_of_vertex(other_writer),
         " both write ", piece.variable->tensor.name, text_of(intersection(*piece.box, other)));
  }

  BoxIndex index_of(const std::vector<Id>& ids) const {
    std::vector<BoxIndex::Entry> entries;
    entries.reserve(ids.size());
    for (const Id id : ids) entries.push_back({pieces[id].box, id});
    return BoxIndex(std::move(entries));
  }

  /// Counts slices that do not overlap, largest first: never more than their union.
  void count_needed_bytes(std::vector<Id> ids) {
    std::ranges::sort(ids, {}, [&](Id id) { return std::pair(-pieces[id].bytes(), id); });
    const BoxIndex index = index_of(ids);
    overlaps_counted_.resize(pieces.size());
    for (const Id id : ids) {
      if (overlaps_counted_[id]) continue;
      needed_bytes += pieces[id].bytes();
      index.for_each_meeting(*pieces[id].box, [&](Id other) { overlaps_counted_[other] = true; });
    }
  }

  void connect(const VariableInfo& variable, const std::vector<Id>& ids) {
    std::vector<Id> written = ids;
    std::erase_if(written, [&](Id id) { return pieces[id].writer == nobody; });
    const BoxIndex index = index_of(written);
    Index unwritten = variable.tensor.shape.product();
    for (const Id id : written) {
      index.for_each_meeting(*pieces[id].box, [&](Id other) {
        if (other != id) refuse_overlap(pieces[id], pieces[other].writer, *pieces[other].box);
      });
      unwritten -= volume(*pieces[id].box);
    }
    if (variable.role == Role::output) {
      if (unwritten > 0) {
        fail("compile: no vertex writes ", unwritten, " elements of output ", variable.tensor.name);
      }
      output_bytes +=
          static_cast<double>(variable.tensor.shape.product()) * variable.tensor.element_bytes;
    }
    for (const Id id : ids) {
      if (!pieces[id].readers.empty()) find_sources(pieces[id], index);
    }
  }

  void find_sources(Piece& piece, const BoxIndex& written) {
    // Written pieces are disjoint, so their shares add up to the whole only if they cover it.
    Index missing = volume(*piece.box);
    written.for_each_meeting(*piece.box, [&](Id source) {
      piece.sources.push_back(source);
      missing -= volume(intersection(*piece.box, *pieces[source].box));
    });
    if (missing > 0) {
      fail("compile: ", name_of_vertex(piece.readers[0]), " reads ", piece.name(),
           ", but no vertex writes ", missing, " of its elements");
    }
    std::ranges::sort(piece.sources);
    overlap_count_ += std::ssize(piece.sources);
    if (overlap_count_ > Index{1} << 24) fail("compile: more than 2^24 pairs of slices overlap");
  }

  void sort_into_layers() {
    std::vector<std::vector<Id>> feeds(pieces.size());  // The inverse of `sources`.
    std::vector<std::size_t> missing_sources(pieces.size());
    std::vector<std::size_t> missing_reads(works.size());
    for (Id id = 0; id < pieces.size(); ++id) {
      missing_sources[id] = pieces[id].sources.size();
      for (const Id source : pieces[id].sources) feeds[source].push_back(id);
      if (pieces[id].sources.empty()) continue;
      for (const Id reader : pieces[id].readers) ++missing_reads[reader];
    }
    std::vector<Id> ready;
    for (Id id = 0; id < works.size(); ++id) {
      if (missing_reads[id] == 0) ready.push_back(id);
    }

    std::vector<Index> complete_at(pieces.size());
    while (!ready.empty()) {
      std::ranges::sort(ready);
      layers.push_back(std::exchange(ready, {}));
      for (const Id id : layers.back()) {
        Index end = 0;
        for (const Id read : works[id].reads) end = std::max(end, complete_at[read]);
        end += works[id].vertex->cycles;
        critical_path = std::max(critical_path, end);
        for (const Id write : works[id].writes) {
          for (const Id fed : feeds[write]) {
            complete_at[fed] = std::max(complete_at[fed], end);
            if (--missing_sources[fed] > 0) continue;
            for (const Id reader : pieces[fed].readers) {
              if (--missing_reads[reader] == 0) ready.push_back(reader);
            }
          }
        }
      }
    }
    const auto stuck = std::ranges::find_if(missing_reads, [](std::size_t n) { return n > 0; });
    if (stuck != missing_reads.end()) {
      refuse_cycle(static_cast<Id>(stuck - missing_reads.begin()), missing_reads);
    }
  }

  /// A stuck vertex may only be downstream of the cycle, so this walks back until it meets itself.
  [[noreturn]] void refuse_cycle(Id id, const std::vector<std::size_t>& missing_reads) const {
    std::vector<Id> waits_at(works.size(), nobody);
    while (waits_at[id] == nobody) {
      const Id waiter = id;
      for (const Id read : works[waiter].reads) {
        for (const Id source : pieces[read].sources) {
          if (missing_reads[pieces[source].writer] == 0) continue;
          waits_at[waiter] = read;
          id = pieces[source].writer;
        }
      }
    }
    fail("compile: the vertices form a cycle: ", name_of_vertex(id), " reads ",
         pieces[waits_at[id]].name(), ", which depends on its own output");
  }

  std::vector<bool> overlaps_counted_;
  Index overlap_count_ = 0;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::vertices
