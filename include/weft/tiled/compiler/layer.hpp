#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/tiled/machine/code.hpp>
#include <weft/tiled/machine/counting.hpp>

// A graph as the tiler sees it: a list of loop nests over tensors that are flat and row-major.
namespace weft::detail::inline WEFT_ABI::manycore::tiling {

inline double aligned(double bytes) { return std::ceil(bytes / sram_alignment) * sram_alignment; }

/// How one axis of an operand follows the loops. Position p of the loop reads `taps` elements,
/// `dilation` apart, from p * stride - shift on, as far as they exist.
struct AxisAccess {
  static constexpr std::size_t whole = max_rank;

  bool follows() const { return loop != whole; }
  bool is_plain() const { return stride == 1 && taps == 1 && shift == 0; }
  /// From the first element to the last that `count` positions read.
  Index span(Index count) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }

  std::size_t loop = whole;  // Or `whole`: every tile reads all of the axis.
  Index stride = 1;
  Index shift = 0;
  Index taps = 1;
  Index dilation = 1;
};

/// An operand. Views cost nothing themselves: they become the strides of transfers.
struct Source {
  Source(Id source_tensor, const Layout& source_view)
      : tensor(source_tensor), view(source_view), axes(source_view.rank()) {}

  /// Another view of the same values, read whole.
  Source seen_as(const Layout& other) const {
    Source source(tensor, other);
    source.widened = widened;
    return source;
  }

  AxisSet loops() const {
    AxisSet set;
    for (const AxisAccess& access : axes) {
      if (access.follows()) set.insert(access.loop);
    }
    return set;
  }

  Id tensor;
  Layout view;
  std::vector<AxisAccess> axes;
  std::optional<DType> widened;  // What tasks cast the elements to as they read them.
};

/// A box in the loops.
struct Tile {
  Dims begin;
  Dims extent;
};

/// What a tile reads of a source, and how much of that is missing at the start of each axis.
struct TilePart {
  TilePart(const Source& source, const Tile& tile) : layout(source.view) {
    for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
      const AxisAccess& access = source.axes[axis];
      const Index length = layout.shape[axis];
      const Index first =
          access.follows() ? tile.begin[access.loop] * access.stride - access.shift : 0;
      const Index wanted = access.follows() ? access.span(tile.extent[access.loop]) : length;
      const Index begin = std::clamp<Index>(first, 0, length);
      layout.shape[axis] = std::clamp<Index>(first + wanted, 0, length) - begin;
      layout.offset += begin * layout.strides[axis];
      before.push_back(std::clamp<Index>(-first, 0, wanted));
    }
  }

  Layout layout;
  Dims before;
};

/// Builds a layer's main operation for one tile. It may look at the tile's extents and the parts'
/// shapes and `before`, and at the tile's position only if the layer says so.
using Head = std::function<Array(const Tile&, std::span<const TilePart>, const Arrays& operands)>;

/// How the results of two pieces of a reduction combine.
enum class Fold : unsigned char { add, multiply, maximum, minimum };

/// One map of an epilogue. Value 0 is the head's result; the layer's extras follow, then the maps.
struct MapStep {
  bool computes() const { return !inputs.empty() && !is_cast; }

  std::shared_ptr<const graph::Operator> op;
  DType dtype;
  std::vector<std::size_t> inputs;  // None for a scalar.
  bool is_cast = false;
};

/// Makes the last of a head's sources a gather, whose rows the first source picks.
struct Gather {
  AxisSet index_loops;
  Index rows;
  Index step;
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
};

/// One operation, the head, and the maps that follow it. Either may be missing.
struct Layer {
  bool reduces(std::size_t loop) const { return loop >= parallel; }
  Dims result_shape() const { return extents.part(0, parallel); }
  bool is_extra(std::size_t source) const { return source >= head_sources; }

  /// Loops that reduce must come last.
  std::size_t add_loop(Index extent, bool can_split, bool is_reduction = false) {
    if (extents.size() == max_rank)
      fail("tiled::compile: ", name, " needs more than ", max_rank, " nested loops");
    if (can_split) splittable.insert(extents.size());
    extents.push_back(extent);
    if (!is_reduction) ++parallel;
    return extents.size() - 1;
  }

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

  std::string name;
  std::vector<std::string> nodes;  // The labels of its operations.
  Index repeats = 1;               // How many steps of a scan it stands for.
  std::uint64_t origin = 0;        // Such a layer shares it with its copy in the next step.
  bool is_operation = true;        // Of the graph, and not the compiler's own.
  Id result = 0;
  Id head_result = 0;  // Another tensor only if the maps change the element type.
  Dims extents;
  std::size_t parallel = 0;  // These first loops run over the result, in row-major order.
  AxisSet splittable;
  std::vector<Source> sources;  // The head's, then the extras, which only the maps read.
  std::size_t head_sources = 0;

  Head head;
  DType head_dtype = DType::float32;
  bool head_uses_position = false;
  std::optional<Gather> gather;
  std::optional<Scatter> scatter;
  std::optional<std::size_t> put_axis;
  std::optional<StackRow> stack_row;
  Fold fold = Fold::add;
  /// For each point of the loops, the head goes through `taps` terms of `flops` operations each.
  /// With no flops it only moves data.
  double flops = 0;
  Index taps = 1;
  std::optional<std::size_t> group_loop;  // Of a convolution.
  bool is_product = false;
  bool avoids_matrix_unit = false;
  bool combines_parts = false;
  /// A row of the result, along its last axis, needs only that row of the first source.
  bool is_rowwise = false;
  bool is_softmax = false;
  std::shared_ptr<const Mask> mask;  // Of the attention that it is a part of.
  /// If there are any, the head does these one after the other, and has the loops of the last.
  std::vector<Layer> stages;
  std::vector<AxisAccess> follows;  // How each loop of a stage follows those of its chain.

  std::optional<Index> divisor;  // Turns the head's sum into a mean.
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

  /// By tensor, how many different ones it stands for. What the steps of a scan share, its first
  /// step reads too. So what only a step that stands for many reads is another in each of them.
  std::vector<Index> count_versions() const {
    std::vector<Index> versions(tensors.size());
    for (const Layer& layer : layers) {
      for (const Source& source : layer.sources) {
        Index& fewest = versions[source.tensor];
        if (fewest == 0 || layer.repeats < fewest) fewest = layer.repeats;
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
