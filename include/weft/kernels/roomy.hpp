#pragma once

#include <concepts>
#include <type_traits>

namespace weft::detail {

/// A type in which no sum of squares of T overflows or underflows. It is slow, and serves to
/// compute again the rare results that left the range of T on their way.
template <std::floating_point T>
using Roomy = std::conditional_t<std::same_as<T, float>, double, long double>;

}  // namespace weft::detail
