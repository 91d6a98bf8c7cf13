#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/ops/bitwise.hpp>
#include <weft/ops/composing.hpp>
#include <weft/ops/extremes.hpp>
#include <weft/ops/ordering.hpp>
#include <weft/ops/statistics.hpp>

// Reductions that pass over NaN. nanmedian and nanquantile are in quantiles.hpp.
namespace weft {
namespace detail::inline WEFT_ABI {

template <class X>
auto nan_as(X&& x, double replacement) {
  const auto values = reusable(std::forward<X>(x));
  return where(isnan(values), scalar_like(values, replacement), values);
}

namespace ops {

/// Its first operand, unless its second says somewhere that a line had nothing but NaN.
struct UnlessAllNan {
  static constexpr std::string_view name = "nanargmax or nanargmin";
  static constexpr OpKind kind = OpKind::opaque;
  template <std::size_t I, class...>
  using input = std::conditional_t<I == 0, std::int64_t, bool>;

  void compute(const Strided<std::int64_t>& result, const Strided<const std::int64_t>& places,
               const Strided<const bool>& is_all_nan) const {
    if (std::ranges::count(span_of(is_all_nan), true) > 0)
      fail(name, ": a line holds nothing but NaN, so there is no answer");
    std::ranges::copy(span_of(places), result.data);
  }
};

template <bool IsMax>
struct NanExtremum : Extremum {
  static constexpr std::string_view name = IsMax ? "nanmax" : "nanmin";

  template <class T>
  constexpr auto fold() const {
    constexpr Extreme which = IsMax ? Extreme::max : Extreme::min;
    if constexpr (std::floating_point<T>) {
      return ExtremeNumberFold<T, which>{};
    } else {
      return ExtremeFold<T, which>{};
    }
  }

  /// The same from an Array's plain reductions, for files and chips.
  auto spelled(const auto& x) const {
    const auto best =
        make(std::conditional_t<IsMax, Max, Min>{*this}, nan_as(x, IsMax ? -infinity : infinity));
    return where(make(All{*this}, isnan(x)),
                 scalar_like(x, std::numeric_limits<double>::quiet_NaN()), best);
  }
};
using NanMax = NanExtremum<true>;
using NanMin = NanExtremum<false>;

}  // namespace ops

/// Plain sums are exact for whole numbers. Where they leave the range, `mean` does not.
template <class X, class A, class... Options>
auto nan_mean(const X& x, const A& axes, Options... options) {
  const auto terms = nan_as(x, 0);
  const auto count = sum(!isnan(x), axes, options...);
  const auto plain = sum(terms, axes, options...) / count;
  const auto length = reduction<ops::Sum>(axes).divisor(x.shape());
  return where(isfinite(plain), plain, mean(terms, axes, options...) * (length / count));
}

/// The same for the variance, or with `Roots` the standard deviation.
template <bool Roots, class X, class A, class... Options>
auto nan_spread(const X& x, const A& given, Options... options) {
  const auto axes = [&] {
    if constexpr (ReduceOption<A>) {
      return none;
    } else {
      return given;
    }
  }();
  const auto total = [&]<class Op>(Op /*kind*/, const auto& terms) {
    if constexpr (keeps_dims<A, Options...>) {
      return reduce<Op>(terms, axes, keepdims);
    } else {
      return reduce<Op>(terms, axes);
    }
  };
  const auto distances = abs(where(isnan(x), 0, x - nan_mean(x, axes, keepdims)));
  const auto settings = reduction<ops::Variance>(given, options...);
  const auto freedom = total(ops::Sum{}, !isnan(x)) - settings.ddof;
  const auto finished = [](const auto& variance) {
    if constexpr (Roots) {
      return sqrt(variance);
    } else {
      return variance;
    }
  };
  const auto plain = total(ops::Sum{}, square(distances)) / freedom;
  const auto length = reduction<ops::Sum>(axes).divisor(x.shape());
  const auto careful =
      total(ops::SecondMoment<true, Roots>{}, distances) * finished(length / freedom);
  constexpr double least_trusted = 0x1p-960;  // A smaller one may lack squares that underflowed.
  const auto is_trusted = isfinite(plain) && plain > least_trusted;
  return where(freedom > 0, where(is_trusted, finished(plain), careful),
               std::numeric_limits<float>::quiet_NaN());
}

template <class Op, class X, class A, class... Options>
auto nan_position(X&& x, const A& axes, Options... options) {
  const auto values = reusable(std::forward<X>(x));
  const double worst = std::same_as<Op, ops::ArgMax> ? -ops::infinity : ops::infinity;
  return make(ops::UnlessAllNan{}, reduce<Op>(nan_as(values, worst), axes, options...),
              all(isnan(values), axes, options...));
}

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
auto nansum(X&& x, const A& axes, Options... options) {
  return sum(detail::nan_as(std::forward<X>(x), 0), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
auto nansum(X&& x, const detail::Braces<K>& axes, Options... options) {
  return nansum(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
auto nansum(X&& x) {
  return nansum(std::forward<X>(x), none);
}

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
auto nanprod(X&& x, const A& axes, Options... options) {
  return prod(detail::nan_as(std::forward<X>(x), 1), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
auto nanprod(X&& x, const detail::Braces<K>& axes, Options... options) {
  return nanprod(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
auto nanprod(X&& x) {
  return nanprod(std::forward<X>(x), none);
}

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
auto nanmean(X&& x, const A& axes, Options... options) {
  const auto values = detail::as_type<detail::QuotientOf>(std::forward<X>(x));
  return detail::cast_like(
      detail::nan_mean(detail::as_type<detail::Unpacked>(values), axes, options...), values);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
auto nanmean(X&& x, const detail::Braces<K>& axes, Options... options) {
  return nanmean(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
auto nanmean(X&& x) {
  return nanmean(std::forward<X>(x), none);
}

/// NaN where no more values are left than ddof.
template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
auto nanvar(X&& x, const A& axes, Options... options) {
  const auto values = detail::as_type<detail::QuotientOf>(std::forward<X>(x));
  return detail::cast_like(
      detail::nan_spread<false>(detail::as_type<detail::InDouble>(values), axes, options...),
      real(values));
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
auto nanvar(X&& x, const detail::Braces<K>& axes, Options... options) {
  return nanvar(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
auto nanvar(X&& x) {
  return nanvar(std::forward<X>(x), none);
}

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
auto nanstd(X&& x, const A& axes, Options... options) {
  const auto values = detail::as_type<detail::QuotientOf>(std::forward<X>(x));
  return detail::cast_like(
      detail::nan_spread<true>(detail::as_type<detail::InDouble>(values), axes, options...),
      real(values));
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
auto nanstd(X&& x, const detail::Braces<K>& axes, Options... options) {
  return nanstd(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
auto nanstd(X&& x) {
  return nanstd(std::forward<X>(x), none);
}

/// NaN where there is nothing else.
template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
auto nanmax(X&& x, const A& axes, Options... options) {
  return detail::reduce<detail::ops::NanMax>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
auto nanmax(X&& x, const detail::Braces<K>& axes, Options... options) {
  return nanmax(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
auto nanmax(X&& x) {
  return nanmax(std::forward<X>(x), none);
}

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
auto nanmin(X&& x, const A& axes, Options... options) {
  return detail::reduce<detail::ops::NanMin>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
auto nanmin(X&& x, const detail::Braces<K>& axes, Options... options) {
  return nanmin(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
auto nanmin(X&& x) {
  return nanmin(std::forward<X>(x), none);
}

/// Throws where there is nothing but NaN.
template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
auto nanargmax(X&& x, const A& axes, Options... options) {
  return detail::nan_position<detail::ops::ArgMax>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
auto nanargmax(X&& x, const detail::Braces<K>& axes, Options... options) {
  return nanargmax(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
auto nanargmax(X&& x) {
  return nanargmax(std::forward<X>(x), none);
}

template <Operand X, detail::AxesOrOption A = Shape<0>, detail::ReduceOption... Options>
auto nanargmin(X&& x, const A& axes, Options... options) {
  return detail::nan_position<detail::ops::ArgMin>(std::forward<X>(x), axes, options...);
}
template <Operand X, std::size_t K, detail::ReduceOption... Options>
auto nanargmin(X&& x, const detail::Braces<K>& axes, Options... options) {
  return nanargmin(std::forward<X>(x), detail::to_shape(axes), options...);
}
template <Operand X>
auto nanargmin(X&& x) {
  return nanargmin(std::forward<X>(x), none);
}

}  // namespace WEFT_ABI
}  // namespace weft
