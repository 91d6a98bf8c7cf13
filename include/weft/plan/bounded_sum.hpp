#pragma once

#include <array>
#include <cstddef>

#include <weft/core/isa.hpp>

namespace weft::detail::inline WEFT_ABI {

/// What a map is, if it can be a step of a BoundedSum.
enum class SumStep : unsigned char { none, add, relu, maximum, minimum };

template <class Op>
inline constexpr SumStep sum_step_of = [] {
  if constexpr (requires { Op::sum_step; }) return Op::sum_step;
  return SumStep::none;
}();

/// A loop on floats that adds up to three of its inputs from left to right, and then perhaps takes
/// the maximum and the minimum with a bound. A product can do all of that in its registers.
struct BoundedSum {
  /// A constant, or else one of the loop's values by its position. The output's stands for none.
  struct Operand {
    bool is_given() const { return constant != nullptr || position != 0; }

    const void* constant = nullptr;
    std::size_t position = 0;
  };

  /// Applies a map to the value so far and `other`. Returns false if that is no such sum any more.
  template <class T>
  bool extend(SumStep step, Operand other) {
    static constexpr T zero{};
    if (step == SumStep::none || high.is_given()) return false;
    if (step == SumStep::minimum) return (high = other).is_given();
    if (low.is_given()) return false;
    if (step != SumStep::add)
      return (low = step == SumStep::relu ? Operand{&zero} : other).is_given();
    if (other.position == 0 || count == terms.size()) return false;
    terms[count++] = other.position;
    return true;
  }

  std::array<std::size_t, 3> terms{};  // Positions.
  std::size_t count = 0;
  Operand low;
  Operand high;
};

}  // namespace weft::detail::inline WEFT_ABI
