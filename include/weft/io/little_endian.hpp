#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include <weft/core/index.hpp>
#include <weft/io/byte_source.hpp>

// The unsigned integers of up to eight bytes that headers are made of.
namespace weft::detail {

inline Index read_little_endian(ByteSource& input, Index bytes, std::string_view what) {
  std::array<std::uint8_t, 8> digits{};
  input.read(digits.data(), bytes, what);
  std::uint64_t value = 0;
  for (std::size_t i = digits.size(); i-- > 0;) value = value << 8U | digits[i];
  if (value > std::numeric_limits<Index>::max()) {
    input.refuse(what, " has the impossible size or offset ", value);
  }
  return static_cast<Index>(value);
}

inline std::string little_endian(Index value, Index bytes) {
  std::string digits;
  for (Index i = 0; i < bytes; ++i) digits += static_cast<char>(value >> (8 * i));
  return digits;
}

}  // namespace weft::detail
