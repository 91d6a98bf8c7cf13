#pragma once

#include <complex>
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
    complex = 'c',
    brain_floating = 0,
  };

  Kind kind = Kind::boolean;
  Index bytes = 1;
  bool swapped = false;  // The byte order is not this machine's.

  bool operator==(const StoredType&) const = default;

  /// The bytes of each number, of which a complex element has two.
  Index part_bytes() const { return kind == Kind::complex ? bytes / 2 : bytes; }

  std::string name() const {
    if (kind == Kind::boolean) return "bool";
    if (kind == Kind::floating) return join("float", 8 * bytes);
    if (kind == Kind::complex) return join("complex", 8 * bytes);
    if (kind == Kind::brain_floating) return join("bfloat", 8 * bytes);
    return join(kind == Kind::integer ? "int" : "uint", 8 * bytes);
  }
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
  } else if constexpr (std::same_as<T, bfloat16>) {
    return {brain_floating, 2};
  } else {
    return {Complex<T> ? complex : floating, size_of<T>};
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
                      std::uint8_t{}, std::uint16_t{}, std::uint32_t{}, std::uint64_t{}, float16{},
                      bfloat16{}, float{}, double{}, std::complex<float>{}, std::complex<double>{});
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

}  // namespace weft::detail
