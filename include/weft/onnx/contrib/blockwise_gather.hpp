#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/onnx/contrib/expansion.hpp>
#include <weft/onnx/narrow/stored_width.hpp>

// GatherBlockQuantized, the embedding of a quantized decoder. Only what is taken gets dequantized.
namespace weft::detail::inline WEFT_ABI::onnx {

/// The levels that were taken from `data`. Bytes hold several along the last axis, low bits first.
inline Array levels_in(const OnnxValue& data, const Array& rows, Index bits) {
  if (data.type() != ElementType::uint8) return cast<std::int32_t>(rows);
  Dims shape = rows.shape();
  shape.back() *= 8 / bits;
  return cast<std::int32_t>(
      reshape(bit_fields(as_matrix(rows, rows.rank() - 1), shape.back(), bits), shape));
}

/// Of the data, the indices, and a scale and a zero point for each block.
inline OnnxValue gathered_blocks(const Call& call) {
  const OnnxValue& data = call[0];
  const OnnxValue& scales = call[2];
  const Index bits = call.attributes.integer("bits", 4);
  const Index block = call.attributes.integer("block_size", 128);
  if (bits != 2 && bits != 4 && bits != 8) unsupported("bits = ", bits);
  if (block < 1 || block > longest_table) fail("block_size must lie between 1 and 2^28");
  if (!info(data.type()).is_integer()) unsupported("data of type ", info(data.type()).name);
  if (data.rank() < 2 || data.axis(call.attributes.integer("gather_axis", 0)) != 0 ||
      data.axis(call.attributes.integer("quantize_axis", 1)) != data.rank() - 1) {
    unsupported("other axes than the first to gather along, and the last for the blocks");
  }
  const auto rows = [&](const OnnxValue& table) { return taken(table, call[1].array(), 0); };
  const Array levels = levels_in(data, rows(data), bits);
  const Index width = extent_along(levels, -1), blocks = ceil_div(width, block);
  const Dims leading = data.shape().part(0, data.rank() - 1);
  if (scales.shape() != joined(leading, {blocks}))
    fail("scales of shape ", scales.shape(), " do not suit data of shape ", data.shape());

  const Array block_of = floor_divide(positions(width), block);
  Array zero = full({}, data.type() == ElementType::uint8 ? 1 << (bits - 1) : 0, DType::int32);
  if (call.has(3)) {
    check_same_type(data, call[3]);
    const Index per_entry = data.type() == ElementType::uint8 ? 8 / bits : 1;
    if (call[3].shape() != joined(leading, {ceil_div(blocks, per_entry)}))
      fail("zero points of shape ", call[3].shape(), " do not suit scales of ", scales.shape());
    zero = take(levels_in(data, rows(call[3]), bits), block_of, -1);
  }
  return scales.computed(cast(levels - zero, scales.dtype()) * take(rows(scales), block_of, -1));
}

inline void expand_blockwise_gather(Expansion& e) {
  e.give({e.computed({e[0], e[1], e[2], e.node.input(3)}, gathered_blocks)});
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
