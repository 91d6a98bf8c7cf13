#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include <weft/core/element_access.hpp>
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
concept RangeEnd = Position<E> || std::same_as<E, None>;

template <class S>
concept Subscript = Position<S> || std::same_as<S, Ellipsis> || std::same_as<S, Range> ||
                    std::same_as<S, NewAxis> || std::derived_from<S, WholeAxis>;

/// Ends are clamped to the axis, so an open end is one beyond any axis.
template <RangeEnd E>
constexpr Index range_end(E end, bool high) {
  if constexpr (Position<E>) {
    return index_from(end);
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

namespace detail::inline WEFT_ABI::ops {

struct SliceEntry {
  enum class Type : unsigned char { range, index, new_axis, ellipsis };

  constexpr SliceEntry() = default;
  constexpr SliceEntry(const Range& given) : span(given) {}
  constexpr SliceEntry(WholeAxis /*tag*/) {}
  constexpr SliceEntry(NewAxis /*tag*/) : type(Type::new_axis) {}
  constexpr SliceEntry(Ellipsis /*tag*/) : type(Type::ellipsis) {}
  template <Position I>
  constexpr SliceEntry(const I& index) : type(Type::index), span{index_from(index), 0, 0} {}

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
    if (entry->type == SliceEntry::Type::ellipsis) {
      std::size_t later = 0;
      for (const SliceEntry& next : std::span(entry + 1, entries + count)) {
        if (next.type == SliceEntry::Type::ellipsis) fail("slice: there is more than one ellipsis");
        later += next.type == SliceEntry::Type::new_axis ? 0 : 1;
      }
      for (; axis + later < layout.rank(); ++axis)
        result.add_axis(layout.shape[axis], layout.strides[axis]);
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
struct BasicIndexing : ViewOp {
  static constexpr std::string_view name = "slice";
  static constexpr bool keeps_storage = true;
  static constexpr bool takes_part = true;  // It reads no value twice, and is often assigned to.

  bool apply(Layout& layout) const {
    apply_slice(layout, entries.data(), Count);
    return true;
  }
  template <std::size_t N, std::size_t M>
    requires(N > 0)
  [[gnu::always_inline]] constexpr bool apply_fixed(const FixedLayout<N>& from,
                                                    FixedLayout<M>& to) const {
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
  friend bool operator==(const BasicIndexing&, const BasicIndexing&) = default;

  std::array<SliceEntry, Count> entries;
};

/// A range along one axis that is chosen at run time.
struct SliceAlong : ViewOp {
  static constexpr std::string_view name = "slice";
  static constexpr bool keeps_storage = true;

  bool apply(Layout& layout) const {
    narrow(layout, checked_axis(name, axis, layout.shape), span);
    return true;
  }
  friend bool operator==(const SliceAlong&, const SliceAlong&) = default;

  Index axis;
  Range span;
};

template <class Kind, class... Subscripts>
inline constexpr std::size_t count_of = (std::size_t{0} + ... + std::same_as<Subscripts, Kind>);

template <class... Subscripts>
inline constexpr std::size_t axes_named_by =
    sizeof...(Subscripts) - count_of<NewAxis, Subscripts...> - count_of<Ellipsis, Subscripts...>;

template <class... Subscripts>
struct SlicedRank
    : ChangedRank<axes_named_by<Subscripts...>, (std::size_t{0} + ... + Position<Subscripts>),
                  count_of<NewAxis, Subscripts...>> {
  static constexpr std::optional<Dims> known_shape(std::size_t /*rank*/, const Dims& x) {
    if (count_of<Range, Subscripts...> > 0 || axes_named_by<Subscripts...> > x.size())
      return std::nullopt;
    Dims result;
    std::size_t axis = 0;
    [[maybe_unused]] const auto add = [&](bool is_new, bool is_index) {
      if (!is_index) result.push_back(is_new ? 1 : x[axis]);
      axis += is_new ? 0 : 1;
    };
    (add(std::same_as<Subscripts, NewAxis>, Position<Subscripts>), ...);
    result.append(x.part(axis, x.size()));
    return result;
  }
};

template <class X, class... Subscripts>
[[gnu::always_inline]] constexpr decltype(auto) sliced(X&& x, const Subscripts&... subscripts) {
  static_assert(count_of<Ellipsis, Subscripts...> <= 1, "weft: slice takes at most one ellipsis.");
  if constexpr (Typed<X> && count_of<Ellipsis, Subscripts...> == 1) {
    // The rank is known, so the ellipsis is spelled out.
    constexpr std::size_t rank = std::remove_cvref_t<X>::rank;
    constexpr std::size_t whole = rank - std::min(rank, axes_named_by<Subscripts...>);
    constexpr std::size_t place = [] {
      std::size_t before = 0;
      static_cast<void>(((!std::same_as<Subscripts, Ellipsis> && ++before) && ...));
      return before;
    }();
    const Children<Subscripts..., WholeAxis> given{{subscripts}..., {}};
    return [&]<std::size_t... Is>(
               std::index_sequence<Is...>) __attribute__((always_inline)) -> decltype(auto) {
      return sliced(std::forward<X>(x), child<(Is < place           ? Is
                                               : Is < place + whole ? sizeof...(Subscripts)
                                                                    : Is + 1 - whole)>(given)...);
    }(std::make_index_sequence<sizeof...(Subscripts) - 1 + whole>{});
  } else {
    return make<SlicedRank<Subscripts...>>(
        BasicIndexing<sizeof...(Subscripts)>{{}, {SliceEntry(subscripts)...}}, std::forward<X>(x));
  }
}

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

/// NumPy's basic indexing: each subscript is an index, a range, `all`, `newaxis` or `ellipsis`.
/// Axes that are left out stay whole.
template <Operand X, detail::Subscript... Subscripts>
  requires(!detail::AnyFixed<X>)
[[gnu::noinline]] constexpr auto slice(X&& x, Subscripts... subscripts) {
  return detail::ops::sliced(std::forward<X>(x), subscripts...);
}

template <Operand X, detail::Subscript... Subscripts>
  requires detail::AnyFixed<X>
[[gnu::always_inline]] constexpr decltype(auto) slice(X&& x, Subscripts... subscripts) {
  return detail::ops::sliced(std::forward<X>(x), subscripts...);
}

}  // namespace WEFT_ABI
}  // namespace weft
