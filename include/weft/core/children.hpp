#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace weft::detail {

template <std::size_t I, class T>
struct Child {
  T value;
};

template <class Indices, class... Ts>
struct IndexedChildren;

template <std::size_t... Is, class... Ts>
struct IndexedChildren<std::index_sequence<Is...>, Ts...> : Child<Is, Ts>... {};

/// The children of a tree node. Unlike a library tuple it is a plain aggregate whose access is
/// always inlined, which is what lets a whole tree live in registers.
template <class... Ts>
using Children = IndexedChildren<std::index_sequence_for<Ts...>, Ts...>;

/// A child that its parent holds by pointer.
template <class T>
concept IsBoxed = requires { typename T::Content; };

template <std::size_t I, class T>
[[gnu::always_inline]] constexpr const T& stored_child(const Child<I, T>& children) {
  return children.value;
}

template <class T>
[[gnu::always_inline]] constexpr const auto& unboxed(const T& held) {
  if constexpr (IsBoxed<T>) {
    return *held;
  } else {
    return held;
  }
}

template <std::size_t I, class T>
[[gnu::always_inline]] constexpr const auto& child(const Child<I, T>& children) {
  return unboxed(children.value);
}

template <std::size_t I, class... Ts>
using Nth = std::remove_cvref_t<decltype(child<I>(std::declval<Children<Ts...>>()))>;

/// T, spelled so that what uses it is compiled only with the template that has these parameters.
template <class T, class... Parameters>
using Dependent = typename Nth<0, std::type_identity<T>, std::type_identity<Parameters>...>::type;

}  // namespace weft::detail
