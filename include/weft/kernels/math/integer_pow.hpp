#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include <weft/core/arithmetic.hpp>
#include <weft/core/isa.hpp>

namespace weft::detail::inline WEFT_ISA::math {

/// By squaring, with all lanes in step so that they take vectors. The powers wrap around, and
/// negative ones are rounded toward zero.
template <Integer T, std::size_t W>
[[gnu::always_inline]] constexpr std::array<T, W> integer_powers(std::array<T, W> bases,
                                                                 std::array<T, W> exponents) {
  std::array<T, W> powers{};
  T not_two = 0;
  for (const T exponent : exponents) not_two |= static_cast<T>(exponent ^ 2);
  if (not_two == 0) {
    for (std::size_t i = 0; i < W; ++i) powers[i] = wrapping_multiply(bases[i], bases[i]);
    return powers;
  }
  std::make_unsigned_t<T> bits = 0;
  for (std::size_t i = 0; i < W; ++i) {
    powers[i] = (exponents[i] & 1) != 0 ? bases[i] : 1;
    if constexpr (std::is_signed_v<T>) {
      // A branch here would keep the compiler from using vectors.
      const auto stays = T{exponents[i] >= 0} | T{bases[i] == 1} | T{bases[i] == -1};
      powers[i] = static_cast<T>(powers[i] & -stays);
      exponents[i] = exponents[i] >= 0 ? exponents[i] : 0;
    }
    bits |= static_cast<std::make_unsigned_t<T>>(exponents[i]);
  }
  while ((bits /= 2) != 0) {
    for (std::size_t i = 0; i < W; ++i) {
      bases[i] = wrapping_multiply(bases[i], bases[i]);
      exponents[i] = static_cast<T>(exponents[i] >> 1);
      powers[i] = wrapping_multiply(powers[i], (exponents[i] & 1) != 0 ? bases[i] : T{1});
    }
  }
  return powers;
}

}  // namespace weft::detail::inline WEFT_ISA::math
