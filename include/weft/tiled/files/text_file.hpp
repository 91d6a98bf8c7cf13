#pragma once

#include <iconv.h>

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

#include <weft/core/error.hpp>
#include <weft/io/byte_source.hpp>
#include <weft/io/file_format.hpp>

namespace weft::detail::chip_files {

inline std::string utf8_from_utf16(std::string bytes) {
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<Index>(converter) == -1) fail("this system cannot read UTF-16");
  ::iconv(converter, &from, &unread, &to, &room);
  ::iconv_close(converter);
  if (unread > 0) fail("it is not valid UTF-16 at byte ", bytes.size() - unread);
  text.resize(text.size() - room);
  return text;
}

/// A small file or a pipe, in UTF-8 or, after a byte order mark, in UTF-16.
inline std::string read_text(const std::filesystem::path& path) {
  constexpr Index most_bytes = Index{1} << 20;
  std::string bytes(most_bytes + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(bytes.data(), std::ssize(bytes));
  if (!file && !file.eof()) fail(system_message());
  bytes.resize(file.gcount());
  const auto format = format_of(MemoryBlob("", bytes));
  if (format && format != formats::json) fail(wrong_format(*format, "a chip file"));
  if (std::ssize(bytes) > most_bytes) fail("it is larger than 1 MiB");
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return utf8_from_utf16(std::move(bytes));
  return bytes;
}

}  // namespace weft::detail::chip_files
