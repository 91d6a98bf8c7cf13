#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include <weft/onnx/table.hpp>

// Operators that read or change a shape, and keep every element.
namespace weft::detail::inline WEFT_ABI::onnx {

inline OnnxValue import_shape(const Call& call) {
  const Dims shape = call[0].shape();
  const auto rank = std::ssize(shape);
  const auto bound = [&](const char* name, Index fallback) {
    const Index given = call.attributes.integer(name, fallback);
    return static_cast<std::size_t>(std::clamp<Index>(given < 0 ? given + rank : given, 0, rank));
  };
  const Dims part = shape.part(bound("start", 0), bound("end", rank));
  return OnnxValue(array_of(Integers(part.begin(), part.end())));
}

/// A reshape merges and splits runs of axes that have nothing to do with one another. Those keep
/// their stored order, so that flattening the space of an image leaves its channels last.
inline OnnxValue in_shape_of(const OnnxValue& x, const Array& result) {
  if (!x.is_reordered() || x.size() == 0) return x.moved(result);
  struct Run {
    Dims from;
    Dims to;
    Index place = max_rank;  // In the stored order.
  };
  const Dims source = x.shape();
  const Dims target = result.shape();
  std::vector<Run> runs;
  for (std::size_t i = 0, j = 0; i < source.size() || j < target.size();) {
    Run& run = runs.emplace_back();
    Index given = 1;
    Index taken = 1;
    do {
      const bool gives = given <= taken && i < source.size();
      const bool takes = taken <= given && j < target.size();
      if (gives) {
        if (given == 1 || source[i] > 1) run.place = position_in(x.order(), static_cast<Index>(i));
        run.from.push_back(static_cast<Index>(i));
        given *= source[i++];
      }
      if (takes) {
        run.to.push_back(static_cast<Index>(j));
        taken *= target[j++];
      }
    } while (given != taken);
  }
  std::sort(runs.begin(), runs.end(), [](const Run& a, const Run& b) { return a.place < b.place; });
  Dims from;
  Dims order;
  for (const Run& run : runs) {
    from.append(run.from);
    order.append(run.to);
  }
  return {with_shape(x.in_order(from), with_axes(result, order).shape()), x.type(), order};
}

inline OnnxValue import_reshape(const Call& call) {
  const Dims shape = call[0].shape();
  Dims target = call[1].dims();
  Dims example = shape;
  Dims wanted = target;
  for (std::size_t axis = 0; axis < target.size(); ++axis) {
    if (target[axis] != 0 || call.attributes.flag("allowzero")) continue;
    if (axis >= shape.size()) fail("the 0 in ", target, " has no extent to copy in shape ", shape);
    target[axis] = shape[axis];
    example[axis] = wanted[axis] = 1;
  }
  // Beside a copied extent of zero a -1 could be anything, so it is worked out without those.
  const auto unknown = static_cast<std::size_t>(position_in(target, -1));
  if (call[0].size() == 0 && unknown < target.size())
    target[unknown] = reshape(full(example, false, DType::boolean), wanted).shape()[unknown];
  return in_shape_of(call[0], with_shape(call[0].array(), target));
}

inline OnnxValue import_flatten(const Call& call) {
  const Dims shape = call[0].shape();
  const Index given = call.attributes.integer("axis", 1);
  const std::size_t axis = given == std::ssize(shape) ? shape.size() : call[0].axis(given);
  return in_shape_of(call[0], as_matrix(call[0].array(), axis));
}

inline OnnxValue import_squeeze(const Call& call) {
  Dims axes = to_shape(call.integers("axes", 1));
  const Dims shape = call[0].shape();
  if (!call.has(1) && axes.empty()) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) axes.push_back(static_cast<Index>(axis));
    }
  }
  return in_shape_of(call[0], squeeze(call[0].array(), axes));
}

inline OnnxValue import_unsqueeze(const Call& call) {
  if (!call.has(1) && !call.attributes.has("axes")) fail("its axes are missing");
  return in_shape_of(call[0], expand_dims(call[0].array(), to_shape(call.integers("axes", 1))));
}

/// Moves nothing: the same stored Array now stands for other axes.
inline OnnxValue import_transpose(const Call& call) {
  const OnnxValue& x = call[0];
  Dims moves = to_shape(call.attributes.integers("perm"));
  if (!call.attributes.has("perm")) {
    moves = axes_between(0, x.rank());
    std::ranges::reverse(moves);
  }
  if (!std::ranges::is_permutation(moves, axes_between(0, x.rank())))
    fail("perm ", moves, " is no order of the axes of shape ", x.shape());
  Dims order = x.order();
  for (Index& axis : order) axis = position_in(moves, axis);
  return {x.stored(), x.type(), order};
}

inline OnnxValue import_expand(const Call& call) {
  const Dims wanted = call[1].dims();
  checked_count("shape", wanted);
  const Dims shape = broadcast_shapes("broadcasting", call[0].shape(), wanted);
  return call[0].moved(spread_to(call[0].array(), shape));
}

inline OnnxValue import_tile(const Call& call) {
  const Dims repeats = call[1].dims();
  Array x = call[0].array();
  if (repeats.size() != x.rank()) fail("repeats ", repeats, " do not suit shape ", x.shape());
  for (std::size_t axis = 0; axis < repeats.size(); ++axis) {
    if (repeats[axis] == 1) continue;
    Dims shape = x.shape();
    Dims spread = shape;
    spread.insert(axis, repeats[axis]);
    checked_count("repeats", spread);
    shape[axis] *= repeats[axis];
    x = reshape(broadcast_to(expand_dims(x, axis), spread), shape);
  }
  return call[0].moved(x);
}

inline Index block_size(const Call& call) {
  const Index block = call.attributes.integer("blocksize");
  if (call[0].rank() != 4) fail("shape ", call[0].shape(), " is not NCHW");
  if (block < 1 || block > 1 << 16) fail("blocksize ", block, " must lie between 1 and 2^16");
  return block;
}

inline bool is_channel_major(const Call& call) {
  return call.attributes.choice("mode", {"DCR", "CRD"}) == "CRD";
}

inline OnnxValue import_depth_to_space(const Call& call) {
  const Index b = block_size(call);
  const Array x = call[0].in_order(channels_last(4));
  const auto [n, h, w, depth] = to_shape<4>(x.shape());
  const Index c = depth / (b * b);
  if (depth % (b * b) != 0) fail(depth, " channels do not divide into blocks of ", b, " by ", b);
  const Array blocks = is_channel_major(call)
                           ? transpose(reshape(x, {n, h, w, c, b, b}), {0, 1, 4, 2, 5, 3})
                           : transpose(reshape(x, {n, h, w, b, b, c}), {0, 1, 3, 2, 4, 5});
  return {reshape(blocks, {n, h * b, w * b, c}), call[0].type(), channels_last(4)};
}

inline OnnxValue import_space_to_depth(const Call& call) {
  const Index b = block_size(call);
  const Array x = call[0].in_order(channels_last(4));
  const auto [n, h, w, c] = to_shape<4>(x.shape());
  if (h % b != 0 || w % b != 0)
    fail("shape ", call[0].shape(), " does not divide into blocks of ", b);
  const Array blocks = reshape(x, {n, h / b, b, w / b, b, c});
  const Dims order = is_channel_major(call) ? Dims{0, 1, 3, 5, 2, 4} : Dims{0, 1, 3, 2, 4, 5};
  return {reshape(transpose(blocks, order), {n, h / b, w / b, b * b * c}), call[0].type(),
          channels_last(4)};
}

WEFT_COMPILED void add_shapes(Table& table) {
  table.add("Identity", 1, "", [](const Call& call) {
    const bool is_empty_optional = !call.has(0) && call.node.input(0) != omitted;
    return is_empty_optional ? OnnxValue() : call[0];
  });
  table.add("Shape", 1, "start end", import_shape);
  table.add("Size", 1, "", [](const Call& call) { return OnnxValue(Array(call[0].size())); });
  table.add("Reshape", 2, "allowzero", import_reshape);
  table.add("Flatten", 1, "axis", import_flatten);
  table.add("Squeeze", 2, "axes", import_squeeze);
  table.add("Unsqueeze", 2, "axes", import_unsqueeze);
  table.add("Transpose", 1, "perm", import_transpose);
  table.add("Expand", 2, "", import_expand);
  table.add("Tile", 2, "", import_tile);
  table.add("DepthToSpace", 1, "blocksize mode", import_depth_to_space);
  table.add("SpaceToDepth", 1, "blocksize mode", import_space_to_depth);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
