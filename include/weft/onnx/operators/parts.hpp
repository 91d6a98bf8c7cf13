#pragma once

#include <algorithm>
#include <cstddef>

#include <weft/onnx/value.hpp>

// Cutting tensors into parts and joining them, which sequences do too.
namespace weft::detail::inline WEFT_ABI::onnx {

inline OnnxValue concatenated(const Values& parts, Index axis) {
  if (parts.empty()) fail("there is nothing to join");
  const OnnxValue& first = parts[0];
  const OnnxValue& leader = leader_of(parts);
  for (const OnnxValue& part : parts) {
    check_same_type(first, part);
    const std::size_t along = first.axis(axis);
    if (part.rank() != first.rank() || part.shape().without(along) != first.shape().without(along))
      fail("shapes ", first.shape(), " and ", part.shape(), " cannot be joined along axis ", axis);
  }
  if (parts.size() == 1) return first;
  Arrays arrays;
  for (const OnnxValue& part : parts) arrays.push_back(part.in_order(leader.order()));
  return leader.moved_in_order(concatenate(arrays, leader.stored_axis(axis)));
}

inline OnnxValue stacked(const Values& parts, Index axis) {
  Values slabs;
  for (const OnnxValue& part : parts) slabs.push_back(part.moved(expand_dims(part.array(), axis)));
  return concatenated(slabs, axis);
}

inline Values split_into(const OnnxValue& x, Index axis, const Integers& lengths) {
  const Index extent = x.shape()[x.axis(axis)];
  Values parts;
  Index start = 0;
  for (const Index length : lengths) {
    if (length < 0 || length > extent - start) break;
    parts.push_back(x.moved_in_order(
        slice_along(x.stored(), x.stored_axis(axis), range(start, start + length))));
    start += length;
  }
  if (parts.size() != lengths.size() || start != extent)
    fail("the lengths of its parts do not add up to axis ", axis, " of shape ", x.shape());
  return parts;
}

/// `count` parts of `length`, of which the last are shorter where `extent` runs out.
inline Integers even_lengths(Index extent, Index length, Index count) {
  if (count > 1 << 16) unsupported("more than 2^16 parts");
  Integers lengths;
  for (; count > 0; --count) {
    lengths.push_back(std::min(length, extent));
    extent -= lengths.back();
  }
  return lengths;
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
