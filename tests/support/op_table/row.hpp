#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include <weft/weft.hpp>

#include "support/naive.hpp"

// The table of operations. Each header beside this one has a function `for_each_...(visit)` that
// calls `visit(row)` on its rows. Nothing here runs an operation: that is left to a driver.
namespace weft::table {

using naive::Inputs;
using naive::Line;
using naive::Values;
using std::int16_t, std::int32_t, std::int64_t, std::int8_t, std::uint8_t;

/// Where an input's values are drawn from: [low, high), rounded down to multiples of a step if
/// there is one, and always for integers. Bools are true where the value is positive.
struct Domain {
  double low = -2;
  double high = 2;
  double step = 0;
};

inline constexpr Domain reals{};
inline constexpr Domain wide{-9, 9};
inline constexpr Domain positive{1, 9};
inline constexpr Domain with_ties{-3, 3, 0.5};

/// One shape per input.
using Case = std::vector<Dims>;
using Cases = std::vector<Case>;

/// The part of a row that does not depend on types.
struct Spec {
  std::string_view name;
  Cases cases;
  std::vector<Domain> domains;  // One per input.
  std::function<Values(const Inputs&)> reference;
};

/// The element types that a row is run with.
template <class... Ts>
struct Types {};

/// An input's rank, and its element type where that is not the row's, as for indices.
template <std::size_t Rank, class Own = void>
struct Arg {
  static constexpr std::size_t rank = Rank;
  static constexpr auto fixed_shape = detail::to_shape<Rank>(Dims::filled(Rank, 3));
  template <class T>
  using Type = std::conditional_t<std::is_void_v<Own>, T, Own>;
};

/// An input that has these extents when it is a Fixed.
template <Index... Extents>
struct Sized : Arg<sizeof...(Extents)> {
  static constexpr Shape<sizeof...(Extents)> fixed_shape{Extents...};
};

/// `call` is a generic lambda over the inputs that uses public functions only.
template <class ElementTypes, class Call, class... Args>
struct Row {
  Spec spec;
  Call call;
};

using Reference = Values (*)(const Inputs&);

template <class ElementTypes, class... Args, class Call>
Row<ElementTypes, Call, Args...> row(std::string_view name, const Cases& cases,
                                     std::initializer_list<Domain> domains, Call call,
                                     Reference reference) {
  return {{name, cases, domains, reference}, call};
}

/// Builds cases from constant lists, which compile much faster than nested vectors.
[[gnu::noinline]] inline Cases cases(
    std::initializer_list<std::initializer_list<std::initializer_list<Index>>> lists) {
  Cases result;
  for (const auto& shapes : lists) result.emplace_back(shapes.begin(), shapes.end());
  return result;
}

}  // namespace weft::table
