#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace weft {

/// What a tensor can hold: bool, an integer of 8 to 64 bits, float or double.
template <class T>
concept Element =
    std::same_as<T, std::remove_cv_t<T>> &&
    ((std::integral<T> && sizeof(T) <= 8) || std::same_as<T, float> || std::same_as<T, double>);

namespace detail {

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

template <std::size_t Bytes>
using SignedOfSize = std::conditional_t<
    Bytes == 1, std::int8_t,
    std::conditional_t<Bytes == 2, std::int16_t,
                       std::conditional_t<Bytes == 4, std::int32_t, std::int64_t>>>;

/// NumPy's promotion, except that a float mixed with an integer keeps its width.
template <class A, class B>
constexpr auto promote_pair() {
  if constexpr (std::same_as<A, B> || std::same_as<B, bool>) {
    return A{};
  } else if constexpr (std::same_as<A, bool>) {
    return B{};
  } else if constexpr (std::floating_point<A> != std::floating_point<B>) {
    return std::conditional_t<std::floating_point<A>, A, B>{};
  } else if constexpr (std::is_signed_v<A> == std::is_signed_v<B>) {
    return std::conditional_t<(sizeof(A) >= sizeof(B)), A, B>{};
  } else {
    using Signed = std::conditional_t<std::is_signed_v<A>, A, B>;
    using Unsigned = std::conditional_t<std::is_signed_v<A>, B, A>;
    if constexpr (sizeof(Unsigned) == 8) {
      return double{};
    } else {
      return SignedOfSize<std::max(sizeof(Signed), 2 * sizeof(Unsigned))>{};
    }
  }
}

template <class First, class... Rest>
struct Promotion {
  using type = First;
};
template <class A, class B, class... Rest>
struct Promotion<A, B, Rest...> : Promotion<decltype(promote_pair<A, B>()), Rest...> {};

/// The type in which NumPy evaluates exp, sqrt and the like; float stands in for float16.
template <class T>
using FloatFor = std::conditional_t<std::floating_point<T>, T,
                                    std::conditional_t<(sizeof(T) <= 2), float, double>>;

/// The type of a quotient or a mean.
template <class T>
using QuotientOf = std::conditional_t<std::floating_point<T>, T, double>;

/// The type of a sum or a product of many values.
template <class T>
using TotalOf = std::conditional_t<
    std::floating_point<T>, T,
    std::conditional_t<Integer<T> && std::is_unsigned_v<T>, std::uint64_t, std::int64_t>>;

/// Orders bool below the integers below the floats. Assignment never goes down without a cast.
template <class T>
inline constexpr int category_of = std::floating_point<T> ? 2 : static_cast<int>(Integer<T>);

template <Element T>
constexpr std::string_view dtype_name() {
  constexpr std::array signed_names{"int8", "int16", "int32", "int64"};
  constexpr std::array unsigned_names{"uint8", "uint16", "uint32", "uint64"};
  if constexpr (std::same_as<T, bool>) {
    return "bool";
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? "float32" : "float64";
  } else {
    return (std::is_signed_v<T> ? signed_names : unsigned_names)[std::countr_zero(sizeof(T))];
  }
}

/// An element type as a run-time value.
struct ElementInfo {
  std::string_view name;
  std::ptrdiff_t size;
};

template <Element T>
inline constexpr ElementInfo dtype_of{dtype_name<T>(), sizeof(T)};

}  // namespace detail

/// The element type of an arithmetic result on tensors of these element types.
template <Element... Ts>
using Promoted = typename detail::Promotion<Ts...>::type;

}  // namespace weft
