#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <weft/core/dims.hpp>
#include <weft/io/byte_source.hpp>
#include <weft/io/little_endian.hpp>
#include <weft/io/npy_dictionary.hpp>
#include <weft/io/stored_array.hpp>

// An .npy file is the magic string, two version bytes, the dictionary's length (little-endian; two
// bytes in version 1, four in versions 2 and 3), the dictionary and the values.
namespace weft::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Sixteen axes need under 500 bytes, so only padding or a structured dtype comes near this.
inline constexpr Index max_npy_header_bytes = Index{1} << 20;

/// Leaves `input` at the first value, and has checked that all the values are there.
inline StoredArray read_npy_header(ByteSource& input) {
  const std::string magic =
      input.read_text(std::min(input.remaining(), std::ssize(npy_magic)), "the header");
  if (!npy_magic.starts_with(magic)) input.refuse("not an .npy file");

  std::array<std::uint8_t, 2> version{};
  input.read(version.data(), 2, "the header");
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    input.refuse("format version ", version[0], ".", version[1], " is not 1.0, 2.0 or 3.0");
  }

  const Index length = read_little_endian(input, version[0] == 1 ? 2 : 4, "the header");
  if (length > max_npy_header_bytes) {
    input.refuse("its header of ", length, " bytes is over the limit of 1 MiB");
  }

  const std::string dictionary = input.read_text(length, "the header");
  const StoredArray array = NpyDictionaryParser(dictionary, input).parse();
  require_values(input, array);
  return array;
}

/// A version 1.0 header for row-major values, padded so that they start at a multiple of 64 bytes.
inline std::string format_npy_header(StoredType type, const Dims& shape) {
  constexpr Index preamble = std::ssize(npy_magic) + 4;
  std::string dictionary = format_npy_dictionary(type, shape);
  const Index length = round_up(preamble + std::ssize(dictionary) + 1, 64) - preamble;
  dictionary.resize(static_cast<std::size_t>(length - 1), ' ');
  const std::string version{1, 0};
  return join(npy_magic, version, little_endian(length, 2), dictionary, "\n");
}

}  // namespace weft::detail
