#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>

#include <weft/core/arithmetic.hpp>
#include <weft/core/dtype.hpp>
#include <weft/core/error.hpp>

namespace weft::detail {

/// Stops, in one sentence, a conversion that needs `cast`. Returns whether all is well.
template <class To, class From>
constexpr bool check_assignable() {
  static_assert(!Complex<From> || Complex<To>,
                "weft: assigning complex numbers to real ones needs real(), imag() or abs().");
  static_assert(category_of<From> != floating_category || Inexact<To>,
                "weft: assigning floats to integers or bools needs an explicit cast<T>().");
  static_assert(!Integer<From> || !std::same_as<To, bool>,
                "weft: assigning integers to bools needs an explicit cast<bool>().");
  return category_of<From> <= category_of<To>;
}

/// What a plain scalar is to an operation, which decides what becomes of one that is out of range.
enum class ScalarRole : unsigned char {
  value,        // It must fit.
  compared,     // Only its order counts, so it is compared exactly.
  lower_bound,  // One below the range bounds nothing.
  upper_bound,
};

/// A plain scalar in the type of the tensors it meets. An integer that does not fit throws, unless
/// the nearest that does serves its role. A compared one needs a T with room beyond their range.
template <Element T, Element S>
[[gnu::always_inline]] constexpr T weak_value(std::string_view operation, S scalar,
                                              ScalarRole role = ScalarRole::value) {
  if constexpr (Integer<S> && std::integral<T>) {
    using Wide = std::conditional_t<std::is_signed_v<S>, std::int64_t, std::uint64_t>;
    using Limits = std::numeric_limits<T>;
    const bool is_below = std::cmp_less(Wide{scalar}, std::int64_t{Limits::min()});
    if (is_below || std::cmp_greater(Wide{scalar}, std::uint64_t{Limits::max()})) {
      if (role != ScalarRole::compared &&
          role != (is_below ? ScalarRole::lower_bound : ScalarRole::upper_bound)) {
        fail(operation, ": the scalar ", Wide{scalar}, " does not fit ", dtype_name<T>());
      }
      return is_below ? Limits::min() : Limits::max();
    }
  }
  return convert<T>(scalar);
}

/// A plain scalar that is to be stored in a tensor of T.
template <Element T, Element S>
[[gnu::always_inline]] constexpr T stored_value(std::string_view operation, S scalar) {
  if constexpr (Inexact<S>) check_assignable<T, S>();
  return weak_value<T>(operation, scalar);
}

}  // namespace weft::detail
