#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <limits>
#include <string_view>
#include <utility>

#include <weft/ops/tags.hpp>
#include <weft/ops/views.hpp>

namespace weft {

/// Python's start:stop:step. Make one with range().
struct Range {
  Index start;
  Index stop;
  Index step;

  friend bool operator==(const Range&, const Range&) = default;
};

namespace detail {

template <class E>
concept RangeEnd = Integer<E> || std::same_as<E, None>;

template <class S>
concept Subscript = Integer<S> || std::same_as<S, Range> || std::same_as<S, NewAxis> ||
                    std::derived_from<S, WholeAxis>;

/// Ends are clamped to the axis, so an open end is one beyond any axis.
template <RangeEnd E>
constexpr Index range_end(E end, bool high) {
  if constexpr (Integer<E>) {
    return to_index(end);
  } else {
    return high ? std::numeric_limits<Index>::max() : -std::numeric_limits<Index>::max();
  }
}

}  // namespace detail

/// Negative ends count from the end of the axis, ends beyond it are clamped, `none` is open.
template <detail::RangeEnd Start, detail::RangeEnd Stop, detail::Integer Step = Index>
constexpr Range range(Start start, Stop stop, Step step = 1) {
  const Index by = detail::to_index(step);
  return {detail::range_end(start, by < 0), detail::range_end(stop, by > 0), by};
}

namespace detail::inline WEFT_ISA::ops {

struct SliceEntry {
  enum class Type : unsigned char { range, index, new_axis };

  constexpr SliceEntry() = default;
  constexpr SliceEntry(const Range& given) : span(given) {}
  constexpr SliceEntry(WholeAxis /*tag*/) {}
  constexpr SliceEntry(NewAxis /*tag*/) : type(Type::new_axis) {}
  template <Integer I>
  constexpr SliceEntry(I index) : type(Type::index), span{to_index(index), 0, 0} {}

  friend bool operator==(const SliceEntry&, const SliceEntry&) = default;

  Type type = Type::range;
  Range span = range(none, none);
};

/// Narrows one axis to a range, as Python's slice.indices does.
inline void narrow(Layout& layout, std::size_t axis, const Range& span) {
  if (span.step == 0) fail("slice: the step along axis ", axis, " is zero");
  const Index extent = layout.shape[axis];
  const Index lowest = span.step > 0 ? 0 : -1;
  const auto resolve = [&](Index end) {
    return std::clamp(end < 0 ? end + extent : end, lowest, extent + lowest);
  };
  const Index start = resolve(span.start);
  const Index step = std::clamp(span.step, -extent - 1, extent + 1);
  const Index distance = (resolve(span.stop) - start) * (step > 0 ? 1 : -1);
  layout.shape[axis] = distance > 0 ? ceil_div(distance, magnitude(step)) : 0;
  if (distance > 0) layout.offset += start * layout.strides[axis];
  if (layout.shape[axis] > 1) layout.strides[axis] *= step;
}

[[gnu::noinline]] inline void apply_slice(Layout& layout, const SliceEntry* entries,
                                          std::size_t count) {
  Layout result;
  std::size_t axis = 0;
  for (const SliceEntry* entry = entries; entry != entries + count; ++entry) {
    if (entry->type == SliceEntry::Type::new_axis) {
      result.add_axis(1, 0);
      continue;
    }
    if (axis == layout.rank()) fail("slice: too many indices for rank ", layout.rank());
    const Index extent = layout.shape[axis];
    if (entry->type == SliceEntry::Type::range) {
      narrow(layout, axis, entry->span);
      // The extent goes back, so that a later error names the shape that the user knows.
      result.add_axis(std::exchange(layout.shape[axis], extent), layout.strides[axis]);
    } else if (const Index index = entry->span.start; index >= -extent && index < extent) {
      layout.offset += (index < 0 ? index + extent : index) * layout.strides[axis];
    } else {
      fail("slice: index ", index, " is out of range for axis ", axis, " of shape ", layout.shape);
    }
    ++axis;
  }
  for (; axis < layout.rank(); ++axis) result.add_axis(layout.shape[axis], layout.strides[axis]);
  layout.shape = result.shape;
  layout.strides = result.strides;
}

template <std::size_t Count>
struct Slice : ViewOp {
  static constexpr std::string_view name = "slice";

  bool apply(Layout& layout) const {
    apply_slice(layout, entries.data(), Count);
    return true;
  }
  template <std::size_t N, std::size_t M>
    requires(N > 0)
  [[gnu::always_inline]] bool apply_fixed(const FixedLayout<N>& from, FixedLayout<M>& to) const {
    constexpr std::size_t steps = Count + N;
    std::size_t axis = 0;
    std::size_t next = 0;
#pragma GCC unroll 16
    for (std::size_t k = 0; k != steps; ++k) {
      const SliceEntry entry = k < Count ? entries[k] : SliceEntry{};
      if constexpr (M > 0) {
        if (entry.type == SliceEntry::Type::new_axis) {
          if (next == M) return false;
          to.shape[next] = 1;
          to.strides[next++] = 0;
          continue;
        }
      }
      if (axis == N) continue;
      const Index extent = from.shape[axis];
      const Index stride = from.strides[axis++];
      const Index start = entry.span.start < 0 ? entry.span.start + extent : entry.span.start;
      if (entry.type == SliceEntry::Type::index) {
        if (start < 0 || start >= extent) return false;
        to.offset += start * stride;
        continue;
      }
      const Index first = std::max<Index>(start, 0);
      const Index stop = entry.span.stop;
      const Index last = stop < 0 ? stop + extent : (stop >= extent ? extent : stop);
      if (entry.span.step != 1 || first >= last || next == M) return false;
      to.offset += first * stride;
      if constexpr (M > 0) {
        to.shape[next] = last - first;
        to.strides[next++] = stride;
      }
    }
    return element_count(from.shape) > 0;
  }
  friend bool operator==(const Slice&, const Slice&) = default;

  std::array<SliceEntry, Count> entries;
};

/// A range along one axis that is chosen at run time.
struct SliceAlong : ViewOp {
  static constexpr std::string_view name = "slice";

  bool apply(Layout& layout) const {
    narrow(layout, checked_axis(name, axis, layout.shape), span);
    return true;
  }
  friend bool operator==(const SliceAlong&, const SliceAlong&) = default;

  Index axis;
  Range span;
};

}  // namespace detail::inline WEFT_ISA::ops

inline namespace WEFT_ISA {

/// NumPy's basic indexing: each subscript is an index, a range, `all` or `newaxis`. Axes that are
/// left out stay whole.
template <Operand X, detail::Subscript... Subscripts>
[[gnu::noinline]] constexpr auto slice(X&& x, Subscripts... subscripts) {
  constexpr auto added = (std::size_t{0} + ... + std::same_as<Subscripts, detail::NewAxis>);
  constexpr auto removed = (std::size_t{0} + ... + detail::Integer<Subscripts>);
  return detail::make<detail::ChangedRank<sizeof...(Subscripts) - added, removed, added>>(
      detail::ops::Slice<sizeof...(Subscripts)>{{}, {detail::ops::SliceEntry(subscripts)...}},
      std::forward<X>(x));
}

}  // namespace WEFT_ISA
}  // namespace weft
