#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include <weft/kernels/sort/sort_lines.hpp>
#include <weft/ops/along_axis.hpp>
#include <weft/ops/comparison.hpp>
#include <weft/ops/complex.hpp>
#include <weft/ops/composing.hpp>
#include <weft/ops/indexing.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

struct ArgSort : AlongAxis {
  static constexpr std::string_view name = "argsort";
  static constexpr bool keeps_shape = true;
  template <class>
  using result = std::int64_t;

  template <class T>
  static constexpr bool is_composed_for = Complex<T>;

  /// By real parts and then imaginary ones, with NaN in either last: stable sorts, the last first.
  template <class Ranks>
  auto compose(const auto& z) const {
    const auto then_by = [&](const auto& order, const auto& key) {
      return take_along_axis(order, make(*this, take_along_axis(key, order, axis)), axis);
    };
    return then_by(then_by(make(*this, imag(z)), real(z)), isnan(z));
  }

  Dims shape(const Dims& input) const { return checked(name, input); }
  template <class T>
  void compute(const Strided<std::int64_t>& order, const Strided<const T>& x) const {
    const Lines along = lines(name, x.shape);
    order_lines(x.data, along, along.length, false, order.data);
  }
  void describe_loops(auto& loops) const { describe_tree(loops); }
};

struct Sort : AlongAxis {
  static constexpr std::string_view name = "sort";
  static constexpr bool keeps_shape = true;

  template <class T>
  static constexpr bool is_composed_for = Complex<T>;

  template <class Ranks>
  auto compose(const auto& z) const {
    return take_along_axis(z, make(ArgSort{{axis}}, z), axis);
  }

  Dims shape(const Dims& input) const { return checked(name, input); }
  template <class T>
  void compute(const Strided<T>& sorted, const Strided<const T>& x) const {
    sort_lines(x.data, lines(name, x.shape), sorted.data);
  }
  void describe_loops(auto& loops) const { describe_tree(loops); }
  auto gradient(const auto& b) const {
    return make(AddAlongAxis<TakeAlongAxis>{{axis}, b.shape()}, b.grad, argsort(b.x(), axis));
  }
};

struct ArgTopK : AlongAxis {
  static constexpr std::string_view name = "top_k";
  template <class>
  using result = std::int64_t;

  Dims shape(Dims input) const {
    Index& extent = input[checked_axis(name, axis, input)];
    if (k < 0 || k > extent) {
      fail(name, ": cannot take ", k, " entries along axis ", axis, " of shape ", input);
    }
    extent = k;
    return input;
  }
  template <class T>
  void compute(const Strided<std::int64_t>& order, const Strided<const T>& x) const {
    order_lines(x.data, lines(name, x.shape), k, true, order.data);
  }
  void describe_loops(auto& loops) const { describe_tree(loops); }
  friend bool operator==(const ArgTopK&, const ArgTopK&) = default;

  Index k;
};

}  // namespace detail::inline WEFT_ABI::ops

template <class Values, class Indices>
struct TopK {
  Values values;
  Indices indices;
};

inline namespace WEFT_ABI {

/// Ascending, with NaN last. Complex numbers go by their real parts first.
template <Operand X>
constexpr auto sort(X&& x, Index axis = -1) {
  return detail::make(detail::ops::Sort{{axis}}, std::forward<X>(x));
}

/// The positions that would sort `x`; equal values keep their order.
template <Operand X>
constexpr auto argsort(X&& x, Index axis = -1) {
  return detail::make(detail::ops::ArgSort{{axis}}, std::forward<X>(x));
}

/// The same from the largest down, with NaN first.
template <Operand X>
auto sort(X&& x, Index axis, detail::Descending /*order*/) {
  return flip(sort(std::forward<X>(x), axis), axis);
}
template <Operand X>
auto argsort(X&& x, Index axis, detail::Descending /*order*/) {
  const Index count = detail::extent_of("argsort", x, axis);
  return detail::make(detail::ops::ArgTopK{{axis}, count}, std::forward<X>(x));
}

/// The `k` largest values, largest first, and their positions. NaN counts as the largest, and of
/// equal values the earlier comes first.
template <Operand X>
auto top_k(X&& x, Index k, Index axis = -1) {
  const auto source = detail::reusable(std::forward<X>(x));
  auto indices = detail::make(detail::ops::ArgTopK{{axis}, k}, source);
  auto values = take_along_axis(source, indices, axis);
  return TopK<decltype(values), decltype(indices)>{std::move(values), std::move(indices)};
}

}  // namespace WEFT_ABI
}  // namespace weft
