#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <weft/core/dtype.hpp>
#include <weft/core/linkage.hpp>

namespace weft {

/// The element types of an Array.
enum class DType : unsigned char {
  boolean,
  uint8,
  int32,
  int64,
  float32,
  float64,
  int8,
  int16,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  complex64,
  complex128,
};

namespace detail {

/// The name under which an Array holds T, which differs only for such types as `long long`.
template <Element T>
using GraphType = typename Listed<T>::type;

template <class... Ts>
struct ElementList {
  static constexpr std::array infos{&dtype_of<Ts>...};
};

/// The rows of the element table that DType names, in its order.
using ArrayTypes =
    ElementList<bool, std::uint8_t, std::int32_t, std::int64_t, float, double, std::int8_t,
                std::int16_t, std::uint16_t, std::uint32_t, std::uint64_t, float16, bfloat16,
                std::complex<float>, std::complex<double>>;

constexpr const ElementInfo& info_of(DType dtype) {
  return *ArrayTypes::infos[std::min(static_cast<std::size_t>(dtype),
                                     ArrayTypes::infos.size() - 1)];
}

constexpr int category(DType dtype) { return info_of(dtype).category; }
constexpr bool is_floating(DType dtype) { return category(dtype) == floating_category; }
constexpr bool is_complex(DType dtype) { return category(dtype) == complex_category; }
constexpr bool is_inexact(DType dtype) { return category(dtype) >= floating_category; }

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

/// Something for each DType.
template <class Entry>
struct DTypeTable {
  constexpr const Entry& operator[](DType dtype) const {
    return entries[std::min(static_cast<std::size_t>(dtype), entries.size() - 1)];
  }
  std::array<Entry, ArrayTypes::infos.size()> entries;
};

/// What `f` gives for a value of each type. Unlike with `visit`, no code is generated for `f`.
template <class F, class... Ts>
constexpr auto tabulate(const F& f, ElementList<Ts...> /*types*/) {
  return DTypeTable<decltype(f(bool{}))>{{f(Ts{})...}};
}

template <class T, class F>
auto visit_as(const F& f) {
  return f(T{});
}

/// Calls `f` with a value of the type that `dtype` names.
template <class F>
auto visit(DType dtype, const F& f) {
  static constexpr auto calls = tabulate([]<class T>(T) { return &visit_as<T, F>; }, ArrayTypes{});
  return calls[dtype](f);
}

template <template <class> class Type>
inline constexpr auto dtypes_by =
    tabulate([]<class T>(T) { return dtype_for<GraphType<Type<T>>>; }, ArrayTypes{});

/// Promoted, ComputeType and ComplexFor, at run time.
WEFT_COMPILED DType promoted(DType a, DType b);
inline DType computed_type(DType dtype) { return dtypes_by<ComputeType>[dtype]; }
inline DType complex_type(DType dtype) { return dtypes_by<ComplexFor>[dtype]; }

#ifdef WEFT_DEFINE_PLANNER

template <class... Ts>
constexpr auto promotions_among(ElementList<Ts...> types) {
  return tabulate([]<class A>(A) { return DTypeTable<DType>{{dtype_for<Promoted<A, Ts>>...}}; },
                  types);
}

WEFT_COMPILED DType promoted(DType a, DType b) {
  static constexpr auto table = promotions_among(ArrayTypes{});
  return table[a][b];
}

#endif

}  // namespace detail

/// NumPy's name: "bool", "uint8", "float32" and so on.
inline std::string_view name_of(DType dtype) { return detail::info_of(dtype).name; }

}  // namespace weft
