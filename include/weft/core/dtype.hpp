#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <weft/core/half.hpp>

namespace weft {
namespace detail {

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

template <class T>
concept AnyHalf = std::same_as<T, float16> || std::same_as<T, bfloat16>;

template <class T>
concept Complex = std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

/// A float of any width, or a pair of them.
template <class T>
concept Inexact = std::floating_point<T> || AnyHalf<T> || Complex<T>;

template <class T>
struct RealTrait : std::type_identity<T> {};
template <class T>
struct RealTrait<std::complex<T>> : std::type_identity<T> {};

/// The type of a complex number's parts; any other type itself.
template <class T>
using RealOf = typename RealTrait<T>::type;

template <std::size_t Bytes>
using SignedOfSize = std::conditional_t<
    Bytes == 1, std::int8_t,
    std::conditional_t<Bytes == 2, std::int16_t,
                       std::conditional_t<Bytes == 4, std::int32_t, std::int64_t>>>;

/// Assignment never goes down this order without a cast.
enum Category : int { boolean_category, integer_category, floating_category, complex_category };

/// An element type as a run-time value. There is one for each row, so addresses identify types.
struct ElementInfo {
  std::string_view name;
  std::ptrdiff_t size;
  int category;
};

/// Tensors hold `Stored`. Kernels that were compiled before the type was known compute in
/// `Computed`, as do all kernels on 16-bit floats.
template <class Stored, class Computed = Stored>
struct ElementRow {
  using computed = Computed;
  constexpr ElementRow(std::string_view name, Category category)
      : info{name, sizeof(Stored), category} {}
  ElementInfo info;
};

template <class... Rows>
struct ElementTable : Rows... {
  constexpr explicit ElementTable(const Rows&... rows) : Rows(rows)... {}
};

inline constexpr ElementTable element_table{
    ElementRow<bool>{"bool", boolean_category},
    ElementRow<std::int8_t, std::int32_t>{"int8", integer_category},
    ElementRow<std::int16_t, std::int32_t>{"int16", integer_category},
    ElementRow<std::int32_t>{"int32", integer_category},
    ElementRow<std::int64_t>{"int64", integer_category},
    ElementRow<std::uint8_t>{"uint8", integer_category},
    ElementRow<std::uint16_t, std::int32_t>{"uint16", integer_category},
    ElementRow<std::uint32_t, std::int64_t>{"uint32", integer_category},
    ElementRow<std::uint64_t>{"uint64", integer_category},
    ElementRow<float16, float>{"float16", floating_category},
    ElementRow<bfloat16, float>{"bfloat16", floating_category},
    ElementRow<float>{"float32", floating_category},
    ElementRow<double>{"float64", floating_category},
    ElementRow<std::complex<float>>{"complex64", complex_category},
    ElementRow<std::complex<double>>{"complex128", complex_category},
};

/// Finds a row as the one base of the table that stores this type.
template <class Stored, class Computed>
constexpr auto find_element_row(const ElementRow<Stored, Computed>* row) {
  return row;
}

/// The type under which the table lists T: `long` and `long long`, say, share a row.
template <class T>
struct Listed {
  using type = T;
};
template <Integer T>
  requires(sizeof(T) <= sizeof(std::int64_t))
struct Listed<T> {
  using Signed = SignedOfSize<sizeof(T)>;
  using type = std::conditional_t<std::is_signed_v<T>, Signed, std::make_unsigned_t<Signed>>;
};

}  // namespace detail

/// What a tensor can hold: bool, an integer of 8 to 64 bits, a float of 16 to 64 bits, or a
/// std::complex of float or double.
template <class T>
concept Element = std::same_as<T, std::remove_cv_t<T>> && requires {
  detail::find_element_row<typename detail::Listed<T>::type>(&detail::element_table);
};

namespace detail {

template <Element T>
inline constexpr const auto& element_row =
    *find_element_row<typename Listed<T>::type>(&element_table);

template <Element T>
inline constexpr const ElementInfo& dtype_of = element_row<T>.info;

template <Element T>
using ComputeType = typename std::remove_cvref_t<decltype(element_row<T>)>::computed;

template <Element T>
constexpr std::string_view dtype_name() {
  return dtype_of<T>.name;
}

/// Scalars too have a category, though they may be of types that no tensor holds.
template <class T>
inline constexpr int category_of = std::floating_point<T> ? floating_category
                                   : Integer<T>           ? integer_category
                                                          : boolean_category;
template <Element T>
inline constexpr int category_of<T> = dtype_of<T>.category;

/// float for a 16-bit float, and any other type itself.
template <class T>
using Unpacked = std::conditional_t<AnyHalf<T>, float, T>;

/// NumPy's promotion, except that a float mixed with an integer keeps its width.
template <class A, class B>
constexpr auto promote_pair() {
  if constexpr (std::same_as<A, B> || std::same_as<B, bool>) {
    return A{};
  } else if constexpr (std::same_as<A, bool>) {
    return B{};
  } else if constexpr (Inexact<A> != Inexact<B>) {
    return std::conditional_t<Inexact<A>, A, B>{};
  } else if constexpr (Inexact<A>) {
    using Real = std::common_type_t<Unpacked<RealOf<A>>, Unpacked<RealOf<B>>>;
    return std::conditional_t<Complex<A> || Complex<B>, std::complex<Real>, Real>{};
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

/// The type in which NumPy evaluates exp, sqrt and the like, but float for the narrowest integers.
template <class T>
using FloatFor =
    std::conditional_t<Inexact<T>, T, std::conditional_t<(sizeof(T) <= 2), float, double>>;

/// The type of a quotient or a mean.
template <class T>
using QuotientOf = std::conditional_t<Inexact<T>, T, double>;

/// The complex type that holds values of T.
template <class T>
using ComplexFor = std::complex<Unpacked<RealOf<QuotientOf<T>>>>;

/// The type of a sum or a product of many values.
template <class T>
using TotalOf = std::conditional_t<
    Inexact<T>, T,
    std::conditional_t<Integer<T> && std::is_unsigned_v<T>, std::uint64_t, std::int64_t>>;

}  // namespace detail

/// The element type of an arithmetic result on tensors of these element types.
template <Element... Ts>
using Promoted = typename detail::Promotion<Ts...>::type;

}  // namespace weft
