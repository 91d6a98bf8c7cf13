#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/ops/map.hpp>
#include <weft/ops/slice.hpp>
#include <weft/ops/views.hpp>

// What functions that are made of others need, so as to be written once for both tiers. Each rank
// that is given here as a template argument matters only to a typed result.
namespace weft::detail::inline WEFT_ABI {

template <class X>
inline constexpr std::size_t rank_of = 0;
template <Typed X>
inline constexpr std::size_t rank_of<X> = std::remove_cvref_t<X>::rank;

/// A typed operand's values in a Tensor, or an Array as it is.
template <class X>
auto settled(X&& x) {
  return FactoryFor<X>::settled(std::forward<X>(x));
}

/// `x` as a reusable operand of the tier that it shares with operands of types Others.
template <class... Others, class X>
auto beside(X&& x) {
  return FactoryFor<X, Others...>::reusable(std::forward<X>(x));
}

template <class T>
using Unchanged = T;
template <class T>
using InDouble = Promoted<T, double>;

/// `x`, cast to Type<T> for the T that it and `others` promote to.
template <template <class> class Type, class X, class... Others>
auto as_type(X&& x, const Others&... others) {
  return FactoryFor<X, Others...>::template as_type<Type>(std::forward<X>(x), others...);
}

/// `x`, cast to the element type of `model`.
template <class X, class Model>
auto cast_like(X&& x, const Model& model) {
  if constexpr (Typed<Model>) {
    return make(ops::Cast<typename Model::value_type>{}, std::forward<X>(x));
  } else {
    return cast(beside<Model>(std::forward<X>(x)), model.dtype());
  }
}

/// An operand with no axes and the element type of `x`, whose value is converted as by `cast`.
template <class X>
auto scalar_like(const X& x, double value) {
  return FactoryFor<X>::scalar_like(x, value);
}

template <class X>
const ElementInfo& element_of(const X& x) {
  return FactoryFor<X>::element_of(x);
}

/// `steps(x)`, where those of a 16-bit float run in float and only their result is rounded.
template <class X, class Steps>
constexpr auto rounded_once(X&& x, const Steps& steps) {
  if constexpr (requires { x.dtype(); }) {
    const ElementInfo* const type = &element_of(x);
    if (type == &dtype_of<float16> || type == &dtype_of<bfloat16>)
      return cast_like(steps(weft::cast<float>(x)), x);
    return steps(std::forward<X>(x));
  } else if constexpr (requires {
                         requires AnyHalf<typename std::remove_cvref_t<X>::value_type>;
                       }) {
    return weft::cast<typename std::remove_cvref_t<X>::value_type>(
        steps(weft::cast<float>(std::forward<X>(x))));
  } else {
    return steps(std::forward<X>(x));
  }
}

template <std::size_t Rank, class X>
constexpr decltype(auto) shaped(X&& x, const Dims& shape) {
  return make<FixedRank<Rank>>(ops::Reshape{{}, shape}, std::forward<X>(x));
}

template <class X>
[[gnu::always_inline]] constexpr decltype(auto) flat(X&& x) {
  if constexpr (AnyFixed<X> && rank_of<X> == 1) {
    return reusable(x);
  } else {
    const Index size = x.size();
    return shaped<1>(std::forward<X>(x), {size});
  }
}

template <std::size_t Rank, class X>
auto stretched(X&& x, const Dims& shape) {
  return make<FixedRank<Rank>>(ops::BroadcastTo{{}, shape}, std::forward<X>(x));
}

template <class X>
auto part_along(X&& x, Index axis, const Range& span) {
  return make(ops::SliceAlong{{}, axis, span}, std::forward<X>(x));
}

template <class X>
Index extent_of(std::string_view operation, const X& x, Index axis) {
  const Dims shape = x.shape();
  return shape[checked_axis(operation, axis, shape)];
}

template <class X>
void require_axes(std::string_view operation, const X& x, std::size_t count) {
  if (const Dims shape = x.shape(); shape.size() != count)
    fail(operation, ": shape ", shape, " does not have ", count, count == 1 ? " axis" : " axes");
}

/// Only a C array deduces the length of a braced list.
template <class T, std::size_t K>
using ValueList = T[K];  // NOLINT(modernize-avoid-c-arrays)

template <class T, std::size_t K>
Tensor<T, 1> listed_vector(const ValueList<T, K>& values) {
  return view(+values, {K});
}

/// 0, 1, and so on.
inline Dims first_axes(std::size_t count) {
  Dims axes;
  while (axes.size() < count) axes.push_back(static_cast<Index>(axes.size()));
  return axes;
}

template <class X>
auto with_order(X&& x, const Dims& order) {
  return make(ops::Transpose{{}, false, order}, std::forward<X>(x));
}

/// How a tier runs a search: `static auto find(search, x)` gives a vector of int64 whose length
/// depends on the values of the vector `x`. A search has a `name`, the type `Input` that it reads,
/// `Index count(values)` and `void write(values, results)`, which take spans.
template <class Tier>
struct Finder;

template <class Search, class X>
auto found_by(const Search& search, X&& x) {
  return Finder<TierOf<X>>::find(search, flat(std::forward<X>(x)));
}

}  // namespace weft::detail::inline WEFT_ABI
