#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <weft/core/dtype.hpp>

namespace weft {

/// The element types of an Array, in the order of promotion.
enum class DType : unsigned char { boolean, uint8, int32, int64, float32, float64 };

namespace detail {

/// The narrowest element type of an Array that holds T's values; uint64 has only int64 to go to.
template <Element T>
using GraphType = std::conditional_t<
    !Integer<T>, T,
    std::conditional_t<
        sizeof(T) == 1 && std::is_unsigned_v<T>, std::uint8_t,
        std::conditional_t<(sizeof(T) < 4 || (sizeof(T) == 4 && std::is_signed_v<T>)), std::int32_t,
                           std::int64_t>>>;

/// Calls `f` with a value of the type that `dtype` names.
template <class F>
decltype(auto) visit(DType dtype, const F& f) {
  switch (dtype) {
    case DType::boolean:
      return f(bool{});
    case DType::uint8:
      return f(std::uint8_t{});
    case DType::int32:
      return f(std::int32_t{});
    case DType::int64:
      return f(std::int64_t{});
    case DType::float32:
      return f(float{});
    default:
      return f(double{});
  }
}

inline const ElementInfo& info_of(DType dtype) {
  return *visit(dtype, []<class T>(T) { return &dtype_of<T>; });
}

/// As category_of.
constexpr int category(DType dtype) {
  return dtype >= DType::float32 ? 2 : static_cast<int>(dtype != DType::boolean);
}

}  // namespace detail

/// An element type that an Array can hold.
template <class T>
concept ArrayElement = Element<T> && std::same_as<T, detail::GraphType<T>>;

template <ArrayElement T>
inline constexpr DType dtype_for = std::same_as<T, bool>     ? DType::boolean
                                   : std::same_as<T, float>  ? DType::float32
                                   : std::same_as<T, double> ? DType::float64
                                   : sizeof(T) == 1          ? DType::uint8
                                   : sizeof(T) == 4          ? DType::int32
                                                             : DType::int64;

/// NumPy's name: "bool", "uint8", "float32" and so on.
inline std::string_view name_of(DType dtype) { return detail::info_of(dtype).name; }

}  // namespace weft
