#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/ops/slice.hpp>
#include <weft/plan/interleave.hpp>
#include <weft/plan/pieces.hpp>

namespace weft {
namespace detail::inline WEFT_ABI {
namespace ops {

/// Concatenates along an axis, or stacks along a new one.
template <bool NewAxis>
struct Join {
  static constexpr std::string_view name = NewAxis ? "stack" : "concatenate";
  static constexpr bool takes_complex = true;
  static constexpr bool only_moves = true;
  static constexpr OpKind kind = OpKind::opaque;
  static constexpr bool adds_nests = true;
  static constexpr bool has_pieces = true;

  template <std::size_t First, std::size_t... Others>
  static constexpr std::size_t rank() {
    static_assert(((Others == First) && ...),
                  "weft: concatenate and stack take operands of equal rank.");
    return First + (NewAxis ? 1 : 0);
  }

  [[gnu::noinline]] constexpr Dims shape(std::span<const Dims> parts) const {
    if (parts.empty()) fail(name, ": there is nothing to join");
    Dims joined = parts[0];
    if constexpr (NewAxis) joined.push_back(0);
    const std::size_t along = checked_axis(name, axis, joined);
    const auto others = [&](const Dims& part) { return NewAxis ? part : part.without(along); };
    Index extent = 0;
    for (const Dims& part : parts) {
      if (part.size() != parts[0].size() || others(part) != others(parts[0])) {
        fail(name, ": shapes ", parts[0], " and ", part, " cannot be joined along axis ", axis);
      }
      extent += NewAxis ? 1 : part[along];
    }
    joined = others(parts[0]);
    joined.insert(along, extent);
    return joined;
  }
  template <std::same_as<Dims>... Shapes>
  constexpr Dims shape(const Shapes&... parts) const {
    return shape(std::array{parts...});
  }

  template <std::same_as<Dims>... Shapes>
  static constexpr std::optional<Dims> known_shape(std::size_t rank, const Shapes&... parts) {
    if (rank > 1 && !(NewAxis && (parts.are_all(sizeof...(parts)) && ...))) return std::nullopt;
    return Join{0}.shape(parts...);
  }

  [[gnu::noinline]] Value plan_list(Schedule& schedule, IndexSpan shape,
                                    std::span<const Value> parts) const {
    const std::size_t along = checked_axis(name, axis, shape);
    if (along + 1 == shape.size() && Interleave::may_suit(*parts[0].dtype, shape)) {
      if (const auto joined = add_interleave(schedule, name, shape, parts)) return *joined;
    }
    Pieces joined(schedule, *parts[0].dtype, shape, name);
    const Layout whole = joined.layout();
    Index start = 0;
    for (const Value& part : parts) {
      const Index extent = NewAxis ? 1 : part.extents()[along];
      Layout piece = Pieces::part_of(whole, along, start, extent);
      if constexpr (NewAxis)
        piece = {piece.shape.without(along), piece.strides.without(along), piece.offset};
      joined.fill(piece, part);
      start += extent;
    }
    return joined.finish();
  }
  template <class, std::same_as<Value>... Values>
  Value plan(Schedule& schedule, IndexSpan shape, const Values&... parts) const {
    return plan_list(schedule, shape, std::array{parts...});
  }

  void describe_loops(auto& loops) const {
    const std::size_t along = checked_axis(name, axis, loops.extents);
    Index start = 0;
    for (std::size_t k = 0; k < loops.operands.size(); ++k) {
      if constexpr (NewAxis) loops.insert_axis(k, along);
      loops.match_all_but(k, along);
      loops.follow(k, along, {.loop = along, .shift = start});
      start += loops.shape(k)[along];
    }
    loops.head = [at = axis](auto&, auto, auto& operands) { return concatenate(operands, at); };
  }

  auto gradient(const auto& b) const {
    const std::size_t along = checked_axis(name, axis, b.grad.shape());
    const Index start =
        b.values_before / std::max<Index>(b.grad.shape().without(along).product(), 1);
    const Range part = range(start, start + (NewAxis ? 1 : b.shape()[along]));
    return b.as(make(SliceAlong{{}, axis, part}, b.grad), b.shape());
  }

  friend bool operator==(const Join&, const Join&) = default;

  Index axis;
};

}  // namespace ops

template <class Op>
struct AlongFirstAxis {
  template <std::size_t... Ranks>
  static constexpr std::size_t rank() {
    return Op::template rank<Ranks...>();
  }

  static constexpr Dims known_shape(std::size_t /*rank*/, const auto&... parts) {
    return Op{0}.shape(parts...);
  }
};

/// Operands, then optionally an axis.
template <class... Arguments>
concept JoinArguments = sizeof...(Arguments) > 0 && [] {
  std::size_t left = sizeof...(Arguments);
  return (((--left == 0 && sizeof...(Arguments) > 1 && Integer<std::remove_cvref_t<Arguments>>) ||
           Operand<Arguments>) &&
          ...);
}();

template <class Op, class... Arguments>
constexpr auto join_arguments(Arguments&&... arguments) {
  constexpr std::size_t last = sizeof...(Arguments) - 1;
  if constexpr ((Operand<Arguments> && ...)) {
    return make<AlongFirstAxis<Op>>(Op{0}, std::forward<Arguments>(arguments)...);
  } else {
    const Children<std::remove_reference_t<Arguments>*...> all{{&arguments}...};
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      return make(Op{to_index(*child<last>(all))},
                  std::forward<typename Nth<Is, std::type_identity<Arguments>...>::type>(
                      *child<Is>(all))...);
    }(std::make_index_sequence<last>{});
  }
}

template <class List>
concept OperandList = !Operand<const List&> && requires(const List& list) {
  list.size();
  { *list.begin() } -> Operand;
};

template <class Op, class List>
auto join_list(Index axis, const List& list) {
  return FactoryFor<decltype(*list.begin())>::make_from_list(Op{axis}, list);
}

template <class X>
auto split_at(const X& whole, const std::vector<Index>& cuts, Index axis) {
  std::vector<decltype(make(ops::SliceAlong{}, whole))> parts;
  parts.reserve(cuts.size() + 1);
  for (std::size_t i = 0; i <= cuts.size(); ++i) {
    const Index start = i == 0 ? 0 : cuts[i - 1];
    const Range span = i < cuts.size() ? range(start, cuts[i]) : range(start, none);
    parts.push_back(make(ops::SliceAlong{{}, axis, span}, whole));
  }
  return parts;
}

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// concatenate(a, b, ...) along axis 0, or concatenate(a, b, ..., axis).
template <class... Arguments>
  requires detail::JoinArguments<Arguments...>
constexpr auto concatenate(Arguments&&... arguments) {
  return detail::join_arguments<detail::ops::Join<false>>(std::forward<Arguments>(arguments)...);
}
/// Of a list of typed operands, whose length is no part of its type, this gives a Tensor at once.
template <detail::OperandList List>
auto concatenate(const List& parts, Index axis = 0) {
  return detail::join_list<detail::ops::Join<false>>(axis, parts);
}
template <Operand X>
auto concatenate(std::initializer_list<X> parts, Index axis = 0) {
  return detail::join_list<detail::ops::Join<false>>(axis, parts);
}

/// As concatenate, for operands of one shape and along a new axis.
template <class... Arguments>
  requires detail::JoinArguments<Arguments...>
constexpr auto stack(Arguments&&... arguments) {
  return detail::join_arguments<detail::ops::Join<true>>(std::forward<Arguments>(arguments)...);
}
template <detail::OperandList List>
auto stack(const List& parts, Index axis = 0) {
  return detail::join_list<detail::ops::Join<true>>(axis, parts);
}
template <Operand X>
auto stack(std::initializer_list<X> parts, Index axis = 0) {
  return detail::join_list<detail::ops::Join<true>>(axis, parts);
}

/// A std::vector of `sections` equal slices.
template <Operand X, detail::Integer Count>
auto split(X&& x, Count sections, Index axis = 0) {
  const auto whole = slice(std::forward<X>(x));
  const Dims shape = whole.shape();
  const Index extent = shape[detail::checked_axis("split", axis, shape)];
  const Index count = detail::to_index(sections);
  if (count < 1 || extent % count != 0) {
    detail::fail("split: axis ", axis, " of shape ", shape, " does not divide into ", count,
                 " equal sections");
  }
  std::vector<Index> cuts;
  for (Index i = 1; i < count; ++i) cuts.push_back(i * (extent / count));
  return detail::split_at(whole, cuts, axis);
}

/// A std::vector of the slices before, between and after the given positions.
template <Operand X, detail::Integer I = Index, std::size_t K = 0>
auto split(X&& x, const std::array<I, K>& positions, Index axis = 0) {
  const Shape<K> cuts = detail::to_shape(positions);
  return detail::split_at(slice(std::forward<X>(x)), {cuts.begin(), cuts.end()}, axis);
}
template <Operand X, std::size_t K>
auto split(X&& x, const detail::Braces<K>& positions, Index axis = 0) {
  return split(std::forward<X>(x), detail::to_shape(positions), axis);
}

}  // namespace WEFT_ABI
}  // namespace weft
