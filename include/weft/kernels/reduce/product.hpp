#pragma once

#include <concepts>
#include <type_traits>

#include <weft/core/arithmetic.hpp>
#include <weft/kernels/lane_vector.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Vectors never run along the factors: their lanes could leave the range where the product does
/// not.
template <class T>
struct ProductFold {
  using Total = std::conditional_t<Inexact<T>, Promoted<T, double>, T>;

  constexpr Total start() const { return 1; }
  constexpr void add(Total& total, Total value, Index /*position*/) const {
    total = wrapping_multiply(total, value);
  }
  void merge(Total& total, Total later) const { add(total, later, 0); }
  constexpr T finish(Total total, Index /*count*/) const { return static_cast<T>(total); }

  static constexpr Index few = std::floating_point<T> ? 16 : 0;
  void reduce_few(T* results, const T* values, Index rows, Index columns, Index row_stride) const
    requires std::floating_point<T>
  {
    const auto multiply = [&]<Index Width>(Index left) __attribute__((always_inline)) {
      for (; left + Width <= columns; left += Width) {
        const auto read = [&](Index row) __attribute__((always_inline)) {
          return lanes_as<double>(
              load_lanes<LaneVector<T, Width>>(values + row * row_stride + left));
        };
        auto totals = read(0);
        for (Index row = 1; row < rows; ++row) totals *= read(row);
        store_lanes(results + left, lanes_as<T>(totals));
      }
      return left;
    };
    multiply.template operator()<1>(multiply.template operator()<lanes<double>>(0));
  }
};

}  // namespace weft::detail::inline WEFT_ISA
