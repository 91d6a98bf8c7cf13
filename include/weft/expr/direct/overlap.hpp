#pragma once

#include <cstddef>
#include <utility>

#include <weft/expr/direct/loop.hpp>

// Whether a result can be written without touching what an expression reads.
namespace weft::detail::inline WEFT_ISA::direct {

template <class X>
inline constexpr bool reads_only_tensors = !AnyView<X>;
template <class Op, class T, std::size_t N, class... Args>
inline constexpr bool reads_only_tensors<Expression<Op, T, N, Args...>> =
    (reads_only_tensors<Args> && ...);

/// All that a tensor holds, or that a view and others made from it may reach.
template <class X>
[[gnu::always_inline]] inline ByteRange reach_of(const X& x) {
  constexpr Index size = size_of<typename X::value_type>;
  if constexpr (AnyView<X>) {
    return {Access::backing(x).begin, Access::backing(x).size * size};
  } else {
    return {x.data(), x.size() * size};
  }
}

/// With `Exactly`, a view counts only from its first element to its last, which takes longer.
template <bool Exactly, class X>
bool lies_apart(const X& x, const ByteRange& written) {
  if constexpr (Node<X>) {
    return [&]<std::size_t... Is>(std::index_sequence<Is...>) {
      return (lies_apart<Exactly>(child<Is>(x.args), written) && ...);
    }(std::make_index_sequence<X::arity>{});
  } else if constexpr (NumberLeaf<X>) {
    return true;
  } else if constexpr (AnyView<X> && Exactly) {
    constexpr Index size = size_of<typename X::value_type>;
    ByteRange read(x.data(), size);
    for (std::size_t axis = 0; axis != X::rank; ++axis)
      read.stretch(x.shape()[axis], x.strides()[axis] * size);
    return read.is_apart_from(written);
  } else {
    return reach_of(x).is_apart_from(written);
  }
}

/// Whether a kernel that is no map can write its values straight into `result`.
template <class X, class T, std::size_t N>
[[gnu::always_inline]] inline bool can_receive(const Memory<T, N>& result, const X& x) {
  if constexpr (N != X::rank) {
    return false;
  } else {
    return same_shape(result.shape, x.shape()) && is_row_major(result.shape, result.strides) &&
           lies_apart<true>(x, ByteRange(result.data, x.size() * size_of<T>));
  }
}

}  // namespace weft::detail::inline WEFT_ISA::direct
