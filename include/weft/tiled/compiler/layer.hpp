#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include <weft/graph/loop_nest.hpp>
#include <weft/tiled/machine/code.hpp>
#include <weft/tiled/machine/counting.hpp>

// A graph as the tiler sees it: a list of loop nests over tensors that are flat and row-major.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

using graph::AxisAccess, graph::Head, graph::Tile, graph::TilePart;

inline double aligned(double bytes) { return std::ceil(bytes / sram_alignment) * sram_alignment; }

/// An operand. Views cost nothing themselves: they become the strides of transfers.
struct Source : graph::AccessMap {
  Source(Id source_tensor, const Layout& source_view)
      : AccessMap(source_view), tensor(source_tensor) {}

  /// Another view of the same values, read whole.
  Source seen_as(const Layout& other) const {
    Source source(tensor, other);
    source.widened = widened;
    return source;
  }

  Id tensor;
  std::optional<DType> widened;  // What tasks cast the elements to as they read them.
};

/// One map of an epilogue. Value 0 is the head's result; the layer's extras follow, then the maps.
struct MapStep {
  bool computes() const { return !inputs.empty() && !is_cast; }

  std::shared_ptr<const graph::Operator> op;
  DType dtype;
  std::vector<std::size_t> inputs;  // None for a scalar.
  bool is_cast = false;
};

/// Sends the rows of a layer's result into a tensor in DRAM, where the first source says.
struct Scatter {
  Id tensor;
  Dims shape;
  std::size_t axis;
};

/// The row of a tensor in DRAM that gets a copy of a layer's result.
struct StackRow {
  Id tensor;
  Index offset;
};

/// For each query of an attention, a range of keys outside which it sees none. The ranges only
/// ever move on.
struct Mask {
  std::vector<Index> begins;
  std::vector<Index> ends;
  double share;  // Of all the scores, that lie in the ranges.
  /// For each source of the scores, its values if it is a constant that their maps read.
  std::vector<std::optional<Array>> constants;
};

/// One operation, the head, and the maps that follow it. Either may be missing. In a gather, the
/// first source holds the indices.
struct Layer : graph::LoopNest {
  bool is_extra(std::size_t source) const { return source >= head_sources; }

  void add_node(const std::string& node) {
    if (std::ranges::count(nodes, node) == 0) nodes.push_back(node);
  }

  /// A chain with a mask skips the keys that none of a tile's queries sees.
  bool skips_keys() const { return mask && !stages.empty(); }
  Tile without_hidden_keys(Tile tile) const {
    if (!skips_keys()) return tile;
    const Index first = tile.begin[parallel - 2];
    tile.begin.back() = mask->begins[first];
    tile.extent.back() = mask->ends[first + tile.extent[parallel - 2] - 1] - tile.begin.back();
    return tile;
  }

  void leave_only_head() {
    stack_row.reset();
    sources.erase(sources.begin() + static_cast<Index>(head_sources), sources.end());
    maps.clear();
    divisor.reset();
    result = head_result;
  }

  std::vector<std::string> nodes;  // The labels of its operations.
  Index repeats = 1;               // How many steps of a scan it stands for.
  Index scan_step = 0;             // The number of that BodyCopy.
  std::uint64_t origin = 0;        // Such a layer shares it with its copies in the next steps.
  bool is_operation = true;        // Of the graph, and not the compiler's own.
  Id result = 0;
  Id head_result = 0;           // Another tensor only if the maps change the element type.
  std::vector<Source> sources;  // The head's, then the extras, which only the maps read.
  std::size_t head_sources = 0;

  DType head_dtype = DType::float32;
  std::optional<Scatter> scatter;
  std::optional<StackRow> stack_row;
  bool avoids_matrix_unit = false;
  bool combines_parts = false;
  std::shared_ptr<const Mask> mask;  // Of the attention that it is a part of.
  /// If there are any, the head does these one after the other, and has the loops of the last.
  std::vector<Layer> stages;
  std::vector<AxisAccess> follows;  // How each loop of a stage follows those of its chain.

  std::vector<MapStep> maps;
};

/// What a stage does of its loops in one tile of its chain.
inline Tile stage_tile(const Layer& stage, const Tile& tile) {
  Tile own{Dims::filled(stage.extents.size(), 0), stage.extents};
  for (std::size_t loop = 0; loop < stage.follows.size(); ++loop) {
    const AxisAccess& access = stage.follows[loop];
    if (!access.follows()) continue;
    const Index first = tile.begin[access.loop] * access.stride - access.shift;
    own.begin[loop] = std::max<Index>(first, 0);
    own.extent[loop] =
        std::min(first + access.span(tile.extent[access.loop]), own.extent[loop]) - own.begin[loop];
  }
  return own;
}

/// Its extents, for a tile that lies at no edge.
inline Dims stage_extents(const Layer& stage, const Dims& tile) {
  Dims own = stage.extents;
  for (std::size_t loop = 0; loop < stage.follows.size(); ++loop) {
    const AxisAccess& access = stage.follows[loop];
    if (access.follows()) own[loop] = std::min(own[loop], access.span(tile[access.loop]));
  }
  return own;
}

struct ModelTensor {
  TensorInfo info;
  std::optional<Array> constant = {};
  bool is_input = false;
  bool is_output = false;
  bool is_indexed = false;          // Lookups reach it, which they can only in DRAM.
  bool is_of_one_step = false;      // Each step of a long scan has its own.
  std::optional<Id> replaces = {};  // The input whose place in DRAM it takes over.

  bool is_given() const { return is_input || constant.has_value(); }
  bool needs_dram() const { return is_given() || is_output || is_indexed; }
};

struct Model {
  double bytes_of(DType dtype) const {
    return real(is_floating(dtype) && float_bytes > 0 ? float_bytes : info_of(dtype).size);
  }
  double element_bytes(Id tensor) const { return tensors[tensor].info.element_bytes; }

  /// By tensor.
  std::vector<Index> count_readers() const {
    std::vector<Index> readers(tensors.size());
    for (const Layer& layer : layers) {
      for (const Source& source : layer.sources) ++readers[source.tensor];
    }
    return readers;
  }

  /// By tensor, how many different ones it stands for.
  std::vector<Index> count_versions() const {
    std::vector<Index> versions(tensors.size(), 1);
    for (const Layer& layer : layers | std::views::reverse) {
      for (const Source& source : layer.sources) {
        if (tensors[source.tensor].is_of_one_step) versions[source.tensor] = layer.repeats;
      }
    }
    return versions;
  }

  /// Room for what the stages hand on in one tile, as elements of the widest of those tensors. Only
  /// products need a new place.
  std::pair<Id, Index> scratch(const Layer& chain, const Dims& tile) const {
    std::pair<Id, Index> room{chain.result, 0};
    for (std::size_t k = 0; k + 1 < chain.stages.size(); ++k) {
      const Layer& stage = chain.stages[k];
      if (k == 0 || element_bytes(stage.result) > element_bytes(room.first))
        room.first = stage.result;
      if (stage.is_product)
        room.second += stage_extents(stage, tile).part(0, stage.parallel).product();
    }
    return room;
  }
  double scratch_bytes(const Layer& chain, const Dims& tile) const {
    const auto [tensor, elements] = scratch(chain, tile);
    return aligned(real(elements) * element_bytes(tensor));
  }

  Id add_tensor(TensorInfo info) {
    tensors.push_back({std::move(info)});
    return static_cast<Id>(tensors.size() - 1);
  }

  Index float_bytes = 0;  // Or 0 for the real sizes.
  std::vector<ModelTensor> tensors;
  std::vector<Layer> layers;  // Each after those it reads.
  std::vector<Id> inputs;
  std::vector<Id> outputs;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
