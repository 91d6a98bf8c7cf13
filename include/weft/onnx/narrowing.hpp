#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>

#include <weft/core/linkage.hpp>
#include <weft/graph.hpp>
#include <weft/onnx/element_type.hpp>

// A type that Array lacks is carried in a wider one. That holds only values of a narrow integer
// type, but 16-bit floats keep the precision of float32 until they are cast or returned.
namespace weft::detail::inline WEFT_ISA::onnx {

/// Rounds to the nearest float16 or bfloat16, ties to even. Gradients pass unchanged.
struct RoundToHalf {
  static constexpr std::string_view name = "round_to_half";
  static constexpr OpKind kind = OpKind::map;

  template <std::same_as<float> T>
  T operator()(T x) const {
    if (std::isnan(x)) return x;
    if (!is_bfloat16 && std::abs(x) < 0x1p-14F) return std::nearbyint(x * 0x1p24F) * 0x1p-24F;
    if (!is_bfloat16 && std::abs(x) >= 65520.0F) return x * std::numeric_limits<T>::infinity();
    const unsigned dropped = is_bfloat16 ? 16 : 13;
    auto bits = std::bit_cast<std::uint32_t>(x);
    bits += (1U << (dropped - 1)) - 1 + ((bits >> dropped) & 1U);
    return std::bit_cast<T>(bits >> dropped << dropped);
  }
  auto gradient(const auto& b) const { return b.grad; }
  friend bool operator==(const RoundToHalf&, const RoundToHalf&) = default;

  bool is_bfloat16;
};

/// Converts to the carrier of `type`, and wraps integers as `type` would. A uint64 that its carrier
/// cannot hold throws when it is computed.
WEFT_COMPILED Array narrowed(const Array& x, ElementType type);

/// Gives only values of `type`: floats are rounded, and an integer outside its range throws when it
/// is computed.
WEFT_COMPILED Array admitted(const Array& x, ElementType type);

}  // namespace weft::detail::inline WEFT_ISA::onnx

#ifndef WEFT_PRECOMPILED
#include <weft/onnx/narrowing_definitions.hpp>
#endif
