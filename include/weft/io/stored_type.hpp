#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <string>
#include <type_traits>

#include <weft/core/dtype.hpp>
#include <weft/core/error.hpp>
#include <weft/core/index.hpp>

namespace weft::detail {

/// How a file holds one element.
struct StoredType {
  /// The values are NumPy's letters, but for the last, which NumPy lacks.
  enum class Kind : char {
    boolean = 'b',
    integer = 'i',
    unsigned_integer = 'u',
    floating = 'f',
    brain_floating = 0,
  };

  Kind kind = Kind::boolean;
  Index bytes = 1;
  bool swapped = false;  // The byte order is not this machine's.

  bool operator==(const StoredType&) const = default;

  std::string name() const {
    if (kind == Kind::boolean) return "bool";
    if (kind == Kind::floating) return join("float", 8 * bytes);
    if (kind == Kind::brain_floating) return join("bfloat", 8 * bytes);
    return join(kind == Kind::integer ? "int" : "uint", 8 * bytes);
  }
};

/// IEEE 754 binary16, which tensors do not hold but files do.
struct Half {
  std::uint16_t bits;
};

/// bfloat16: the upper half of a float.
struct BrainHalf {
  std::uint16_t bits;
};

/// A bool in a file, where any byte but zero means true. Such a byte must never be read as a bool.
struct Flag {
  std::uint8_t byte;
};

template <class T>
constexpr StoredType stored_type_of() {
  using enum StoredType::Kind;
  if constexpr (std::same_as<T, bool> || std::same_as<T, Flag>) {
    return {boolean, 1};
  } else if constexpr (std::integral<T>) {
    return {std::is_signed_v<T> ? integer : unsigned_integer, size_of<T>};
  } else if constexpr (std::same_as<T, BrainHalf>) {
    return {brain_floating, 2};
  } else {
    return {floating, size_of<T>};
  }
}

/// Calls `visit(Stored{})` with the C++ type that has the same bits; false if there is none.
template <class Visit>
bool visit_stored_type(StoredType type, Visit visit) {
  type.swapped = false;
  const auto visit_one_of = [&](auto... candidates) {
    return ((type == stored_type_of<decltype(candidates)>() && (visit(candidates), true)) || ...);
  };
  return visit_one_of(Flag{}, std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{},
                      std::uint8_t{}, std::uint16_t{}, std::uint32_t{}, std::uint64_t{}, Half{},
                      BrainHalf{}, float{}, double{});
}

inline bool is_supported(StoredType type) {
  return visit_stored_type(type, [](auto) {});
}

/// The value that stored bits stand for.
template <Element T>
constexpr T decode(T value) {
  return value;
}

constexpr bool decode(Flag flag) { return flag.byte != 0; }

constexpr float decode(BrainHalf half) {
  return std::bit_cast<float>(std::uint32_t{half.bits} << 16U);
}

constexpr float decode(Half half) {
  const std::uint32_t exponent = (half.bits >> 10U) & 31U;
  const std::uint32_t fraction = half.bits & 1023U;
  const std::uint32_t float_exponent = exponent == 31 ? 255 : exponent + 127 - 15;
  const float magnitude = exponent == 0
                              ? static_cast<float>(fraction) * 0x1p-24F
                              : std::bit_cast<float>(float_exponent << 23U | fraction << 13U);
  return (half.bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

}  // namespace weft::detail
