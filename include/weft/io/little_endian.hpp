#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include <boost/endian/conversion.hpp>

#include <weft/core/index.hpp>
#include <weft/io/byte_source.hpp>

// The unsigned integers of up to eight bytes that headers are made of.
namespace weft::detail {

inline Index read_little_endian(ByteSource& input, Index bytes, std::string_view what) {
  std::array<std::uint8_t, 8> digits{};
  input.read(digits.data(), bytes, what);
  const std::uint64_t value = boost::endian::load_little_u64(digits.data());
  if (value > std::numeric_limits<Index>::max()) {
    input.refuse(what, " has the impossible size or offset ", value);
  }
  return static_cast<Index>(value);
}

inline std::string little_endian(Index value, Index bytes) {
  std::array<std::uint8_t, 8> digits{};
  boost::endian::store_little_s64(digits.data(), value);
  return {digits.begin(), digits.begin() + bytes};
}

}  // namespace weft::detail
