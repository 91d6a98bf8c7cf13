#pragma once

#include <algorithm>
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

template <class... Ts>
struct ElementList {
  static constexpr std::array infos{&dtype_of<Ts>...};
};

/// The rows of the element table that DType names, in its order.
using ArrayTypes = ElementList<bool, std::uint8_t, std::int32_t, std::int64_t, float, double>;

constexpr const ElementInfo& info_of(DType dtype) {
  return *ArrayTypes::infos[std::min(static_cast<std::size_t>(dtype),
                                     ArrayTypes::infos.size() - 1)];
}

constexpr int category(DType dtype) { return info_of(dtype).category; }

}  // namespace detail

/// An element type that an Array can hold.
template <class T>
concept ArrayElement = Element<T> && std::same_as<T, detail::GraphType<T>>;

template <ArrayElement T>
inline constexpr DType dtype_for = [] {
  unsigned char position = 0;
  // By name: under the sanitizers, GCC cannot compare addresses at compile time.
  while (detail::ArrayTypes::infos[position]->name != detail::dtype_of<T>.name) ++position;
  return DType{position};
}();

namespace detail {

template <class F, class T, class... Later>
[[gnu::always_inline]] inline decltype(auto) visit_among(DType dtype, const F& f,
                                                         ElementList<T, Later...> /*types*/) {
  if constexpr (sizeof...(Later) > 0) {
    if (dtype != dtype_for<T>) return visit_among(dtype, f, ElementList<Later...>{});
  }
  return f(T{});
}

/// Calls `f` with a value of the type that `dtype` names.
template <class F>
decltype(auto) visit(DType dtype, const F& f) {
  return visit_among(dtype, f, ArrayTypes{});
}

}  // namespace detail

/// NumPy's name: "bool", "uint8", "float32" and so on.
inline std::string_view name_of(DType dtype) { return detail::info_of(dtype).name; }

}  // namespace weft
