#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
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
  static constexpr std::size_t unwritten = static_cast<std::size_t>(-1);

  const ElementInfo* dtype;
  IndexSpan shape;
  Index bytes;
  Reason reason;
  std::byte* memory = nullptr;

  // The positions of stages. A pass that removes or moves stages outdates those after them.
  std::size_t first_write = unwritten;
  std::size_t last_write = 0;
  std::size_t last_use = 0;

  std::uint32_t reads = 0;            // By the stages so far.
  std::uint32_t unplanned_reads = 0;  // Not zero while more may be added.

  /// Set if only one shared pass uses it. It then holds a block of rows, in each thread's
  /// PassBlock.
  std::uint32_t bytes_per_row = 0;
  std::uint32_t place_in_block = 0;

  bool pinned = false;       // It may be neither merged away nor overwritten.
  bool has_pieces = false;   // See Pieces.
  bool is_temporary = true;  // False for a graph's inputs and results, which are buffers too.

  bool needs_memory() const { return bytes_per_row == 0; }

  void forget_stages() {
    first_write = unwritten;
    last_write = 0;
    reads = 0;
  }

  /// Makes it a result, in the caller's memory.
  void lend(void* home) {
    memory = static_cast<std::byte*>(home);
    is_temporary = false;
  }
};

/// The rows of a shared pass that a thread is working on.
struct PassBlock {
  std::byte* memory = nullptr;
  Index first_row = 0;
};

/// A tensor as a schedule sees it: an affine map from indices into a temporary or into existing
/// memory. It is cheap to copy, since its extents and strides lie in the schedule's arena.
struct Value {
  const ElementInfo* dtype;
  Buffer* buffer;
  // Addresses; or with a buffer, distances from its start.
  Index origin;  // Of the element whose indices are all zero.
  Index low;     // Of the memory that holds it.
  Index high;
  const Index* axes;  // The extents, then the strides.
  Index count;
  std::uint32_t rank;
  bool is_row_major;

  /// One value of the user's.
  template <class T>
  [[gnu::always_inline]] static Value scalar(const T& value) {
    const auto at = reinterpret_cast<Index>(&value);
    return {&dtype_of<T>, nullptr, at, at, at + size_of<T>, nullptr, 1, 0, true};
  }

  IndexSpan extents() const { return {axes, rank}; }
  IndexSpan strides() const { return {axes + rank, rank}; }
  Index size() const { return count; }
  [[gnu::noinline]] Dims shape() const { return Dims(extents()); }
  /// Its offset counts from `low`.
  [[gnu::noinline]] Layout layout() const {
    return {shape(), Dims(strides()), (origin - low) / dtype->size};
  }

  /// The extent and the stride along an axis counted from the last, as broadcasting does.
  Index extent_from_end(std::size_t back) const { return back < rank ? axes[rank - 1 - back] : 1; }
  Index stride_from_end(std::size_t back) const {
    return extent_from_end(back) != 1 ? axes[2 * rank - 1 - back] : 0;
  }

  /// Whether it is all of its buffer, in order.
  bool fills_buffer() const { return is_row_major && count * dtype->size == buffer->bytes; }

  /// Null for a temporary that has no memory yet.
  [[gnu::always_inline]] std::byte* address() const {
    if (buffer == nullptr) return std::bit_cast<std::byte*>(origin);
    return buffer->memory == nullptr ? nullptr : buffer->memory + origin;
  }
  /// In a block of a pass, where the first row would be. That may lie outside the block's memory.
  [[gnu::always_inline]] std::byte* address(const PassBlock& block) const {
    if (buffer == nullptr || buffer->needs_memory()) return address();
    return std::bit_cast<std::byte*>(reinterpret_cast<Index>(block.memory) + origin +
                                     buffer->place_in_block -
                                     block.first_row * buffer->bytes_per_row);
  }

  Region region() const { return {origin, dtype->size, extents(), strides()}; }

  template <class T>
  Strided<T> as() const {
    return {reinterpret_cast<T*>(address()), shape(), Dims(strides())};
  }
};

/// An input that its loop's body will not read. Its elements have no size, so it is never moved.
inline Value absent_value() {
  static constexpr ElementInfo nothing{"", 0, 0};
  static constexpr double zero = 0;
  Value value = Value::scalar(zero);
  value.dtype = &nothing;
  return value;
}
inline bool is_absent(const Value& value) { return value.dtype->size == 0; }

/// The quick test that tells most values apart.
[[gnu::always_inline]] inline bool may_share_memory(const Value& a, const Value& b) {
  return a.low < b.high && b.low < a.high && a.buffer == b.buffer;
}

[[gnu::noinline]] inline bool may_overlap_within(const Value& a, const Value& b) {
  if (a.count == 0 || b.count == 0) return false;
  if (!a.is_row_major || !b.is_row_major) return may_overlap(a.region(), b.region());
  return a.origin < b.origin + b.count * b.dtype->size &&
         b.origin < a.origin + a.count * a.dtype->size;
}

[[gnu::always_inline]] inline bool may_overlap(const Value& a, const Value& b) {
  return may_share_memory(a, b) && may_overlap_within(a, b);
}

[[gnu::always_inline]] inline bool may_overlap(const Value& value, std::span<const Value> others) {
  for (const Value& other : others) {
    if (may_overlap(value, other)) return true;
  }
  return false;
}

[[gnu::always_inline]] inline bool have_same_extents(const Value& a, const Value& b) {
  if (a.rank != b.rank || a.count != b.count) return false;
  for (std::size_t axis = a.count > 0 ? 1 : 0; axis < a.rank; ++axis) {
    if (a.axes[axis] != b.axes[axis]) return false;
  }
  return true;
}

[[gnu::noinline]] inline bool step_alike(const Value& a, const Value& b) {
  for (std::size_t back = 0; back < a.rank || back < b.rank; ++back) {
    if (a.extent_from_end(back) != b.extent_from_end(back) ||
        a.stride_from_end(back) != b.stride_from_end(back)) {
      return false;
    }
  }
  return true;
}

/// Whether every index names the same element in both, apart from leading axes of extent one.
[[gnu::always_inline]] inline bool coincide(const Value& a, const Value& b) {
  return a.origin == b.origin && a.buffer == b.buffer && a.dtype == b.dtype &&
         ((a.is_row_major && b.is_row_major && have_same_extents(a, b)) || step_alike(a, b));
}

/// Whether both, each read in its own row-major order, visit the same memory in the same order.
[[gnu::noinline]] inline bool coincide_flat(const Value& a, const Value& b) {
  if (a.origin != b.origin || a.buffer != b.buffer || a.count != b.count || a.dtype != b.dtype)
    return false;
  if (a.is_row_major || b.is_row_major) return a.is_row_major == b.is_row_major;
  Layout layout = a.layout();
  if (!try_reshape(layout, b.shape())) return false;
  for (std::size_t axis = 0; axis < b.rank; ++axis) {
    if (layout.shape[axis] != 1 && layout.strides[axis] != b.strides()[axis]) return false;
  }
  return true;
}

}  // namespace weft::detail
