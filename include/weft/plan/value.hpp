#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include <weft/core/dtype.hpp>
#include <weft/core/overlap.hpp>
#include <weft/core/strided.hpp>

namespace weft::detail {

/// Why a temporary exists: `text`, then the name of an operation if there is one.
struct Reason {
  std::string_view text;
  std::string_view operation = {};
};

/// A row-major temporary. It gets memory only while a schedule runs, and none at all if the
/// planner finds its contents another home.
struct Buffer {
  const ElementInfo* dtype;
  Dims shape;
  Reason reason;
  bool pinned = false;       // It may be neither merged away nor overwritten.
  bool is_temporary = true;  // False for a graph's inputs and results, which are buffers too.
  std::byte* memory = nullptr;
  std::size_t last_use = 0;
  std::size_t unplanned_reads = 0;  // While a graph is lowered.

  Index bytes() const { return shape.product() * dtype->size; }
};

/// A tensor as a schedule sees it: a layout over a temporary or over existing memory.
struct Value {
  const ElementInfo* dtype;
  Buffer* buffer;
  std::byte* base;  // When there is no buffer.
  Layout layout;

  const Dims& shape() const { return layout.shape; }
  Region region() const { return {base, dtype->size, layout}; }
  Index step(std::size_t axis) const { return layout.strides[axis] * dtype->size; }

  /// Null for a temporary that has no memory yet.
  std::byte* address() const {
    std::byte* const start = buffer != nullptr ? buffer->memory : base;
    return start == nullptr ? start : start + layout.offset * dtype->size;
  }

  template <class T>
  Strided<T> as() const {
    return {reinterpret_cast<T*>(address()), layout.shape, layout.strides};
  }
};

inline bool may_overlap(const Value& a, const Value& b) {
  return a.buffer == b.buffer && may_overlap(a.region(), b.region());
}

inline bool may_overlap(const Value& value, std::span<const Value> others) {
  for (const Value& other : others) {
    if (may_overlap(value, other)) return true;
  }
  return false;
}

inline bool coincide(const Value& a, const Value& b) {
  return a.buffer == b.buffer && a.dtype->name == b.dtype->name && coincide(a.region(), b.region());
}

/// Whether both, each read in its own row-major order, visit the same memory in the same order.
inline bool coincide_flat(Value a, const Value& b) {
  return a.layout.size() == b.layout.size() && try_reshape(a.layout, b.shape()) && coincide(a, b);
}

}  // namespace weft::detail
