#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/expr/body.hpp>

namespace weft::detail::inline WEFT_ISA::dense {

/// Whether X is maps alone, which no rule rewrites, over scalars and memory. Unless N is any_rank,
/// all that memory has rank N.
template <class X, std::size_t N = any_rank>
inline constexpr bool is_plain_map =
    NumberLeaf<X> || (!IsBoxed<X> && (N == any_rank || X::rank == N));
template <class Op, class T, std::size_t M, class... Args, std::size_t N>
inline constexpr bool is_plain_map<Expression<Op, T, M, Args...>, N> = requires {
  requires Op::kind == OpKind::map && (is_plain_map<Args, N> && ...);
  requires next_rewrite<StandardRules, Expression<Op, T, M, Args...>>() == StandardRules::size;
};

template <class X>
inline constexpr bool reads_views = AnyView<X>;
template <class Op, class T, std::size_t N, class... Args>
inline constexpr bool reads_views<Expression<Op, T, N, Args...>> = (reads_views<Args> || ...);

/// The addresses from the lowest byte of a tensor, a view or a leaf to just past its highest.
template <class X>
Footprint bytes_of(const X& x) {
  constexpr Index size = size_of<typename X::value_type>;
  Footprint reach{0, x.size()};
  if constexpr (AnyView<X>) {
    reach.end = 1;
#pragma GCC unroll 2
    for (std::size_t axis = 0; axis != X::rank; ++axis) {
      const Index span = (x.shape()[axis] - 1) * x.strides()[axis];
      reach = {reach.begin + std::min<Index>(span, 0), reach.end + std::max<Index>(span, 0)};
    }
  }
  const auto origin = reinterpret_cast<Index>(x.data());
  return {origin + reach.begin * size, origin + reach.end * size};
}

[[gnu::always_inline]] inline bool lie_apart(const Footprint& a, const Footprint& b) {
  return a.end <= b.begin || b.end <= a.begin;
}

/// As two columns of a matrix do. A call that took the cursors' addresses would keep them in
/// memory.
[[gnu::always_inline]] inline bool interleave(const TileCursor& a, Index a_size,
                                              const TileCursor& b, Index b_size) {
  const Index distance = reinterpret_cast<Index>(b.data) - reinterpret_cast<Index>(a.data);
  return a.column_step == b.column_step && a.row_step == b.row_step &&
         detail::interleave(a.column_step, a.row_step, distance, a_size, b_size);
}

template <class X>
TileCursor cursor_of(const X& x) {
  using T = typename X::value_type;
  const auto step = [&](std::size_t back) {
    if constexpr (X::rank > 0) {
      const std::size_t axis = X::rank - 1 - back;
      if (back < X::rank && x.shape()[axis] != 1) return x.strides()[axis] * size_of<T>;
    }
    return Index{0};
  };
  return {reinterpret_cast<std::byte*>(const_cast<T*>(x.data())), step(1), step(0)};
}

/// How many nodes of `root` are equal to `node`.
template <class X, class Root>
[[gnu::always_inline]] inline int count_equal(const X& node, const Root& root) {
  if constexpr (std::same_as<X, Root>) {
    return same_value(node, root) ? 1 : 0;
  } else if constexpr (occurrences<X, Root> == 0) {
    return 0;
  } else {
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      return (count_equal(node, child<Is>(root.args)) + ...);
    }(std::make_index_sequence<Root::arity>{});
  }
}

/// Aims a cursor at each input of a body, and finds out whether the plan is that loop alone. With
/// `Flat`, the inputs must be row-major and of the domain's shape.
/// Otherwise the domain is a block, and each input must be the result or share no byte with it.
template <class Source, std::size_t N, bool Flat>
struct Inputs {
  using Result = typename Source::value_type;

  template <class X>
  [[gnu::always_inline]] void read(const X& x, std::string_view /*reader*/) {
    using T = typename X::value_type;
    if constexpr (BorrowedLeaf<X>) x.lease.check();
    if constexpr (Flat) {
      fits = fits && same_shape(x.shape(), domain) &&
             (!AnyView<X> || is_row_major(domain, x.strides()));
      *next++ = {reinterpret_cast<std::byte*>(const_cast<T*>(x.data())), 0, size_of<T>};
    } else {
      const TileCursor cursor = *next++ = cursor_of(x);
      fits = fits &&
             (lie_apart(bytes_of(x), written) ||
              (std::same_as<T, Result> && cursor.data == result.data &&
               cursor.row_step == result.row_step && cursor.column_step == result.column_step) ||
              (AnyView<X> && interleave(cursor, size_of<T>, result, size_of<Result>)));
    }
  }

  template <class X>
  [[gnu::always_inline]] bool begin_hoistable(const X& x, const X& /*same*/) {
    if constexpr (!Flat) fits = fits && x.size() == element_count(domain);
    if constexpr (may_repeat<X, Source>())
      fits = fits && !(repays_sharing(x) && count_equal(x, source) > 1);
    *next++ = {absent_value().address(), 0, 0};
    return false;
  }
  void end_hoistable(bool /*is_hoisted*/) const {}
  template <class X>
  void meet() const {}

  /// The planner's own program for `source`, so that both share its compiled loop.
  [[gnu::always_inline]] auto program() {
    return BodyBuilder<StandardRules, RootFor<Source>, Inputs>{*this}.template of<false>(source);
  }

  const Source& source;
  Shape<N> domain;
  TileCursor result = {nullptr, 0, 0};
  Footprint written = {};
  TileCursor* next = nullptr;
  bool fits = true;
};

}  // namespace weft::detail::inline WEFT_ISA::dense
