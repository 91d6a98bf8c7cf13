#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/ops/map.hpp>
#include <weft/ops/slice.hpp>
#include <weft/plan/interleave.hpp>
#include <weft/plan/pieces.hpp>

// Filling part of a result with a constant: around the operand, or off a diagonal.
namespace weft {
namespace detail::inline WEFT_ABI::ops {

struct Pad {
  static constexpr std::string_view name = "pad";
  static constexpr bool takes_complex = true;
  static constexpr bool only_moves = true;
  static constexpr OpKind kind = OpKind::opaque;
  static constexpr bool adds_nests = true;
  static constexpr bool has_pieces = true;
  static constexpr bool keeps_first_type = true;

  template <std::size_t, class T, class>
  using input = T;
  template <class T, class Fill>
  static constexpr TypeFault fault =
      fault_if(category_of<Fill> > category_of<T>, TypeFault::narrowing);

  template <std::size_t Pairs>
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  static Pad by(const Braces<2> (&widths)[Pairs]) {
    Pad op;
    for (const auto& pair : widths) {
      op.before.push_back(pair[0].value);
      op.after.push_back(pair[1].value);
    }
    return op;
  }

  /// A single pair of widths serves every axis.
  static Index width(const Dims& widths, std::size_t axis) {
    return widths[widths.size() == 1 ? 0 : axis];
  }

  Dims shape(Dims x, const Dims& /*fill*/) const {
    if (before.size() != 1 && before.size() != x.size()) {
      fail(name, ": ", before.size(), " pairs of widths do not suit shape ", x);
    }
    for (std::size_t axis = 0; axis < x.size(); ++axis) {
      const auto [least, most] = std::minmax({width(before, axis), width(after, axis)});
      if (least < 0 || most > max_elements) {
        fail(name, ": widths ", before, " before and ", after, " after must lie in [0, 2^56]");
      }
      x[axis] += width(before, axis) + width(after, axis);
    }
    return x;
  }

  /// `x` with the borders of its last axis, if an Interleave suits that.
  std::optional<Value> pad_short_rows(Schedule& schedule, const Value& x, const Value& fill) const {
    if (x.rank == 0) return {};
    const std::size_t last = x.rank - 1;
    Dims shape = x.shape();
    shape[last] += width(before, last) + width(after, last);
    if (!Interleave::may_suit(*x.dtype, shape)) return {};
    const auto border = [&](const Dims& widths) {
      Layout layout{shape, Dims::filled(x.rank, 0), fill.layout().offset};
      layout.shape[last] = width(widths, last);
      return schedule.restrided(fill, layout);
    };
    return add_interleave(schedule, name, shape, std::array{border(before), x, border(after)});
  }

  /// The pieces are the two borders of each axis in turn, and then what is left.
  template <class>
  Value plan(Schedule& schedule, IndexSpan shape, const Value& x, const Value& fill) const {
    const std::optional<Value> rows = pad_short_rows(schedule, x, fill);
    if (rows && rows->size() == element_count(shape)) return *rows;
    Pieces padded(schedule, *x.dtype, shape, name);
    Layout rest = padded.layout();
    for (std::size_t axis = 0; axis < x.rank - (rows ? 1 : 0); ++axis) {
      const Index start = width(before, axis);
      const Index extent = x.extents()[axis];
      padded.fill(Pieces::part_of(rest, axis, 0, start), fill);
      padded.fill(Pieces::part_of(rest, axis, start + extent, width(after, axis)), fill);
      rest = Pieces::part_of(rest, axis, start, extent);
    }
    padded.fill(rest, rows.value_or(x));
    return padded.finish();
  }

  void describe_loops(auto& loops) const {
    for (std::size_t axis = 0; axis < loops.parallel; ++axis)
      loops.follow(0, axis, {.loop = axis, .shift = width(before, axis)});
    loops.head = [](auto&, auto parts, auto& operands) {
      return make(Pad{parts[0].before, parts[0].after}, operands[0], operands[1]);
    };
  }

  auto gradient(const auto& b) const {
    auto inside = b.grad;
    for (std::size_t axis = 0; axis < b.shape().size(); ++axis) {
      const Range part = range(width(before, axis), width(before, axis) + b.shape()[axis]);
      inside = make(SliceAlong{{}, static_cast<Index>(axis), part}, inside);
    }
    return inside;
  }

  friend bool operator==(const Pad&, const Pad&) = default;

  Dims before;
  Dims after;
};

template <std::size_t Pairs>
struct PaddedRank {
  template <std::size_t N, std::size_t>
  static constexpr std::size_t rank() {
    static_assert(Pairs == 1 || Pairs == N, "weft: pad takes one pair of widths, or one per axis.");
    return N;
  }
};

template <bool Lower>
struct Triangle {
  static constexpr std::string_view name = Lower ? "tril" : "triu";
  static constexpr bool takes_complex = true;
  static constexpr OpKind kind = OpKind::opaque;
  static constexpr bool adds_nests = true;

  /// As in NumPy, a vector stands for the square matrix with that vector in every row.
  template <std::size_t N>
  static constexpr std::size_t rank() {
    static_assert(N > 0, "weft: tril and triu need an operand with at least one axis.");
    return std::max<std::size_t>(N, 2);
  }

  static constexpr Dims known_shape(std::size_t /*rank*/, const Dims& x) { return shape(x); }

  static constexpr Dims shape(const Dims& x) {
    if (x.empty()) fail(name, ": shape () has no axis");
    return x.size() == 1 ? Dims{x[0], x[0]} : x;
  }

  /// Whether an element is kept depends on its diagonal alone, so the mask is a view of one line.
  Value mask(Schedule& schedule, const Value& result) const {
    const Index height = result.size() == 0 ? 1 : result.extent_from_end(1);
    const Index width = result.size() == 0 ? 1 : result.extent_from_end(0);
    const Index count = height + width - 1;
    const Index edge = std::clamp<Index>(
        std::clamp(diagonal, -height, width) + height - (Lower ? 0 : 1), 0, count);
    bool* const line = schedule.arena.room_for<bool>(static_cast<std::size_t>(count));
    std::fill_n(std::fill_n(line, edge, Lower), count - edge, !Lower);
    Value memory = Value::scalar(*line);
    memory.high = memory.low + count;
    return schedule.restrided(memory, {{height, width}, {-1, 1}, height - 1});
  }

  template <class T>
  Value plan(Schedule& schedule, IndexSpan shape, const Value& x) const {
    static constexpr Apply<Where, BodyInput<bool>, BodyInput<T>, Constant<T>> program{Where{}, {}};
    const Value kept = schedule.temporary(dtype_of<T>, shape, {"result of ", name});
    schedule.add_loop(erase(program), schedule.values({kept, mask(schedule, kept), x}));
    return kept;
  }
  void describe_loops(auto& loops) const {
    loops.restride(0, loops.spread(0, loops.extents));
    loops.batch(loops.parallel);
    loops.flops = 0;
    loops.head_uses_position = true;
    loops.head = [k = std::clamp(diagonal, -max_elements, max_elements)](auto& tile, auto,
                                                                         auto& operands) {
      return make(Triangle{k + tile.begin[tile.begin.size() - 2] - tile.begin.back()}, operands[0]);
    };
  }
  auto gradient(const auto& b) const { return make(*this, b.grad); }

  friend bool operator==(const Triangle&, const Triangle&) = default;

  Index diagonal;
};

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

/// pad(x, {{before, after}, ...}) with one pair for each axis, or one pair for all.
template <Operand X, std::size_t Pairs, Scalar Fill = bool>
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
auto pad(X&& x, const detail::Braces<2> (&widths)[Pairs], Fill fill = {}) {
  return detail::make<detail::ops::PaddedRank<Pairs>>(detail::ops::Pad::by(widths),
                                                      std::forward<X>(x), fill);
}

/// The same width on both sides of every axis.
template <Operand X, detail::Integer Width, Scalar Fill = bool>
auto pad(X&& x, Width width, Fill fill = {}) {
  return pad(std::forward<X>(x), {{width, width}}, fill);
}

/// Zeros above the `k`-th diagonal of the last two axes.
template <Operand X>
constexpr auto tril(X&& x, Index k = 0) {
  return detail::make(detail::ops::Triangle<true>{k}, std::forward<X>(x));
}

/// Zeros below the `k`-th diagonal of the last two axes.
template <Operand X>
constexpr auto triu(X&& x, Index k = 0) {
  return detail::make(detail::ops::Triangle<false>{k}, std::forward<X>(x));
}

}  // namespace WEFT_ABI
}  // namespace weft
