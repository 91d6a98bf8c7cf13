#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include <weft/core/axis_list.hpp>
#include <weft/ops/factory.hpp>
#include <weft/ops/tags.hpp>

// What all reductions share. Each takes (x), (x, axis) or (x, {axes}), then keepdims if wanted.
namespace weft::detail::inline WEFT_ABI {

template <class A>
concept ReduceOption = std::same_as<A, KeepDims> || std::same_as<A, Ddof>;

template <class A>
concept AxesOrOption = IndexArray<A> || std::same_as<A, None> || ReduceOption<A>;

template <class... Arguments>
inline constexpr bool keeps_dims = (std::same_as<Arguments, KeepDims> || ...);

namespace ops {

struct Reduce {
  static constexpr OpKind kind = OpKind::reduce;
  static constexpr bool has_identity = true;
  static constexpr bool takes_ddof = false;

  AxisSet reduced(const Dims& input) const {
    return every_axis ? AxisSet::first(input.size()) : checked_axes(label, axes, input);
  }

  /// The same among N axes, without the checks: an axis out of range, or past the Nth, adds none.
  template <std::size_t N>
  [[gnu::always_inline]] constexpr AxisSet reduced_among() const {
    if (every_axis) return AxisSet::first(N);
    AxisSet set;
#pragma GCC unroll 16
    for (std::size_t i = 0; i != N; ++i) {
      if (i == axes.size()) break;
      const Index axis = axes[i];
      const std::size_t resolved = static_cast<std::size_t>(axis) + (axis < 0 ? N : 0);
      if (resolved < N) set.insert(resolved);
    }
    return set;
  }

  /// `shape` in nanoseconds, or false for anything unusual.
  template <std::size_t N, std::size_t M>
  [[gnu::always_inline]] constexpr bool fixed_shape(Shape<M>& result, const Shape<N>& input) const {
    const AxisSet set = reduced_among<N>();
    std::size_t next = 0;
    std::size_t count = 0;
#pragma GCC unroll 16
    for (std::size_t axis = 0; axis != N; ++axis) {
      count += set.contains(axis) ? 1 : 0;
      if (input[axis] == 0) return false;
      if (next < M && (keep || !set.contains(axis)))
        result[next++] = set.contains(axis) ? 1 : input[axis];
    }
    return every_axis || count == axes.size();
  }

  /// The shape where `rank` and the operand's tell it, whatever the arguments are.
  static constexpr std::optional<Dims> known_shape(std::size_t rank, const Dims& input) {
    if (rank == input.size() || !input.are_all(input[0])) return std::nullopt;
    return Dims::filled(rank, input[0]);
  }

  /// The result's shape with the reduced axes kept.
  Dims kept_shape(Dims input) const {
    const AxisSet set = reduced(input);
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
      if (set.contains(axis)) input[axis] = 1;
    }
    return input;
  }

  [[gnu::noinline]] Dims shape(const Dims& input) const {
    const AxisSet set = reduced(input);
    Dims result;
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
      if (!set.contains(axis)) {
        result.push_back(input[axis]);
        continue;
      }
      if (needs_values && input[axis] == 0) {
        fail(label, ": axis ", axis, " of shape ", input, " is empty, so there is no answer");
      }
      if (keep) result.push_back(1);
    }
    return result;
  }

  /// A value of the result's shape, ready to broadcast against the operand.
  auto kept(const auto& b, const auto& value) const { return b.as(value, kept_shape(b.shape())); }

  /// How many values make one result, less ddof, and never negative.
  Index divisor(const Dims& input) const {
    Index count = 1;
    for (const Index axis : resolved_axes(input)) count *= input[axis];
    return std::max<Index>(count - ddof, 0);
  }

  Dims resolved_axes(const Dims& input) const {
    const AxisSet set = reduced(input);
    Dims list;
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
      if (set.contains(axis)) list.push_back(static_cast<Index>(axis));
    }
    return list;
  }

  void describe_loops(auto& loops, Combiner combiner = Combiner::none) const {
    loops.reduce(reduced(loops.shape(0)), combiner);
  }

  friend bool operator==(const Reduce&, const Reduce&) = default;

  std::string_view label;
  bool needs_values = false;
  bool every_axis = true;
  bool keep = false;
  Index ddof = 0;
  AxisList axes;
};

}  // namespace ops

struct AllAxesKept : ChangedRank<0, 0> {
  static constexpr Dims known_shape(std::size_t rank, const Dims& /*input*/) {
    return Dims::filled(rank, 1);
  }
};

template <bool Allowed, class... Arguments>
constexpr void check_ddof() {
  static_assert(Allowed || !(std::same_as<Arguments, Ddof> || ...),
                "weft: only var and stddev take ddof.");
}

template <class Op, class... Arguments>
[[gnu::always_inline]] constexpr Op reduction(const Arguments&... arguments) {
  check_ddof<Op::takes_ddof, Arguments...>();
  Op op{};
  op.label = Op::name;
  op.needs_values = !Op::has_identity;
  op.keep = keeps_dims<Arguments...>;
  const auto read = [&]<class A>(const A& argument) __attribute__((always_inline)) {
    if constexpr (std::same_as<A, Ddof>) {
      op.ddof = argument.value;
    } else if constexpr (IndexArray<A>) {
      op.every_axis = false;
      op.axes = to_shape(argument);
    }
  };
  (read(arguments), ...);
  return op;
}

template <class Op, class X, class A, class... Options>
[[gnu::always_inline]] constexpr auto reduce(X&& x, const A& axes, Options... options) {
  constexpr bool keep = keeps_dims<A, Options...>;
  if constexpr (IndexArray<A>) {
    using Ranks = ChangedRank<length_of<A>, keep ? 0 : length_of<A>>;
    return make<Ranks>(reduction<Op>(axes, options...), std::forward<X>(x));
  } else {
    using Ranks = std::conditional_t<keep, AllAxesKept, FixedRank<0>>;
    return make<Ranks>(reduction<Op>(axes, options...), std::forward<X>(x));
  }
}

/// A reduction to broadcast back against `x`. An option in place of the axes is not applied.
template <class Op, class X, class A>
constexpr auto reduce_keeping(X&& x, const A& axes) {
  if constexpr (ReduceOption<A>) {
    return reduce<Op>(std::forward<X>(x), keepdims);
  } else {
    return reduce<Op>(std::forward<X>(x), axes, keepdims);
  }
}

}  // namespace weft::detail::inline WEFT_ABI
