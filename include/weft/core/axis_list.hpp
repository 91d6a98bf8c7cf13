#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/core/dims.hpp>

namespace weft::detail {

/// Axes as a call gave them, a byte each. Unlike a Dims it stays in registers, so that an
/// operation with literal axes costs nothing to build.
class AxisList {
 public:
  constexpr AxisList() = default;
  constexpr AxisList(const Dims& axes) {
    for (const Index axis : axes) push_back(axis);
  }
  template <std::size_t N>
  [[gnu::always_inline]] constexpr AxisList(const Shape<N>& axes) {
    static_assert(N <= max_rank, "weft: a tensor has at most 16 axes.");
#pragma GCC unroll 16
    for (std::size_t i = 0; i != N; ++i) push_back(axes[i]);
  }

  constexpr std::size_t size() const { return size_; }
  constexpr Index operator[](std::size_t i) const {
    const auto byte = static_cast<std::int8_t>((i < 8 ? low_ : high_) >> (i % 8 * 8));
    return byte == too_far ? far_axis_ : byte;
  }
  constexpr operator Dims() const {
    Dims axes;
    for (std::size_t i = 0; i < size_; ++i) axes.push_back((*this)[i]);
    return axes;
  }

  friend bool operator==(const AxisList&, const AxisList&) = default;

 private:
  /// Stands for an axis that no tensor has. The first such is kept, for the error.
  static constexpr std::int8_t too_far = 127;

  [[gnu::always_inline]] constexpr void push_back(Index axis) {
    const bool fits = axis > -too_far && axis < too_far;
    if (!fits && far_axis_ == 0) far_axis_ = axis;
    const std::uint64_t byte = static_cast<std::uint8_t>(fits ? axis : too_far);
    low_ |= size_ < 8 ? byte << (size_ * 8) : 0;
    high_ |= size_ < 8 ? 0 : byte << (size_ % 8 * 8);
    ++size_;
  }

  std::uint64_t low_ = 0;
  std::uint64_t high_ = 0;
  Index far_axis_ = 0;
  std::size_t size_ = 0;
};

}  // namespace weft::detail
