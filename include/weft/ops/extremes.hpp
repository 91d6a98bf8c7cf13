#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include <weft/kernels/reduce/arg_extreme.hpp>
#include <weft/ops/reduce.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::ops {

/// Values that tie for the extreme share its gradient equally.
struct Extremum : Reduce {
  static constexpr bool has_identity = false;

  auto gradient(const auto& b) const {
    const auto wins = b.x() == kept(b, b.result);
    return where(wins, kept(b, b.grad) / sum(wins, resolved_axes(b.shape()), keepdims), 0);
  }
};

struct Max : Extremum {
  static constexpr std::string_view name = "max";
  template <class T>
  constexpr ExtremeFold<T, Extreme::max> fold() const {
    return {};
  }
  void describe_loops(auto& loops) const { Reduce::describe_loops(loops, Combiner::maximum); }
};

struct Min : Extremum {
  static constexpr std::string_view name = "min";
  template <class T>
  constexpr ExtremeFold<T, Extreme::min> fold() const {
    return {};
  }
  void describe_loops(auto& loops) const { Reduce::describe_loops(loops, Combiner::minimum); }
};

struct ArgMax : Reduce {
  static constexpr std::string_view name = "argmax";
  static constexpr bool has_identity = false;
  template <class>
  using result = std::int64_t;
  template <class T>
  constexpr ArgExtremeFold<T, Extreme::max> fold() const {
    return {};
  }
};

struct ArgMin : Reduce {
  static constexpr std::string_view name = "argmin";
  static constexpr bool has_identity = false;
  template <class>
  using result = std::int64_t;
  template <class T>
  constexpr ArgExtremeFold<T, Extreme::min> fold() const {
    return {};
  }
};

struct Any : Reduce {
  static constexpr std::string_view name = "any";
  static constexpr bool takes_complex = true;
  template <std::size_t, class T>
  using input = bool;
  template <class T>
  constexpr ExtremeFold<T, Extreme::max> fold() const {
    return {};
  }
  void describe_loops(auto& loops) const { Reduce::describe_loops(loops, Combiner::maximum); }
};

struct All : Reduce {
  static constexpr std::string_view name = "all";
  static constexpr bool takes_complex = true;
  template <std::size_t, class T>
  using input = bool;
  template <class T>
  constexpr ExtremeFold<T, Extreme::min> fold() const {
    return {};
  }
  void describe_loops(auto& loops) const { Reduce::describe_loops(loops, Combiner::minimum); }
};

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

/// NaN propagates, and an empty axis throws.
template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
[[gnu::always_inline]] constexpr auto max(X&& x, const A& axes, Options... options) {
  return detail::reduce<detail::ops::Max>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
[[gnu::always_inline]] constexpr auto max(X&& x, const detail::Braces<K>& axes,
                                          Options... options) {
  return max(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
[[gnu::always_inline]] constexpr auto max(X&& x) {
  return max(std::forward<X>(x), none);
}

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
[[gnu::always_inline]] constexpr auto min(X&& x, const A& axes, Options... options) {
  return detail::reduce<detail::ops::Min>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
[[gnu::always_inline]] constexpr auto min(X&& x, const detail::Braces<K>& axes,
                                          Options... options) {
  return min(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
[[gnu::always_inline]] constexpr auto min(X&& x) {
  return min(std::forward<X>(x), none);
}

/// The position of the first largest value or the first NaN, counted in row-major order over the
/// reduced axes.
template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
[[gnu::always_inline]] constexpr auto argmax(X&& x, const A& axes, Options... options) {
  return detail::reduce<detail::ops::ArgMax>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
[[gnu::always_inline]] constexpr auto argmax(X&& x, const detail::Braces<K>& axes,
                                             Options... options) {
  return argmax(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
[[gnu::always_inline]] constexpr auto argmax(X&& x) {
  return argmax(std::forward<X>(x), none);
}

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
[[gnu::always_inline]] constexpr auto argmin(X&& x, const A& axes, Options... options) {
  return detail::reduce<detail::ops::ArgMin>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
[[gnu::always_inline]] constexpr auto argmin(X&& x, const detail::Braces<K>& axes,
                                             Options... options) {
  return argmin(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
[[gnu::always_inline]] constexpr auto argmin(X&& x) {
  return argmin(std::forward<X>(x), none);
}

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
constexpr auto any(X&& x, const A& axes, Options... options) {
  return detail::reduce<detail::ops::Any>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
constexpr auto any(X&& x, const detail::Braces<K>& axes, Options... options) {
  return any(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
constexpr auto any(X&& x) {
  return any(std::forward<X>(x), none);
}

}  // namespace WEFT_ABI

namespace detail::inline WEFT_ABI {

/// The type of `all`.
struct AllTag : WholeAxis {
  template <Operand X, AxesOrOption A = Shape<0>, ReduceOption... Options>
  constexpr auto operator()(X&& x, const A& axes, Options... options) const {
    return reduce<ops::All>(std::forward<X>(x), axes, options...);
  }
  template <Operand X, std::size_t K, ReduceOption... Options>
  constexpr auto operator()(X&& x, const Braces<K>& axes, Options... options) const {
    return (*this)(std::forward<X>(x), to_shape(axes), options...);
  }
  template <Operand X>
  constexpr auto operator()(X&& x) const {
    return (*this)(std::forward<X>(x), none);
  }
};

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// In a slice, a whole axis; when called, the reduction.
inline constexpr detail::AllTag all;

}  // namespace WEFT_ABI
}  // namespace weft
