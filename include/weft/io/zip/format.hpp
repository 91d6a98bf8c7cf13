#pragma once

#include <zlib.h>

#include <cstddef>
#include <string>
#include <string_view>

#include <weft/core/index.hpp>

// A zip archive is its members, each behind a local header, then a directory that describes them
// again, then an end record that says where the directory is. A number too large for its field is
// written as all ones, and in full in a ZIP64 field or record.
namespace weft::detail::zip {

inline constexpr std::string_view local_signature = "PK\3\4";
inline constexpr std::string_view descriptor_signature = "PK\7\10";
inline constexpr std::string_view directory_signature = "PK\1\2";
inline constexpr std::string_view end64_signature = "PK\6\6";
inline constexpr std::string_view locator_signature = "PK\6\7";
inline constexpr std::string_view end_signature = "PK\5\6";

// The sizes of the records, without their names, extra fields and comments.
inline constexpr Index local_bytes = 30;
inline constexpr Index end64_bytes = 56;
inline constexpr Index locator_bytes = 20;
inline constexpr Index end_bytes = 22;

inline constexpr Index max16 = 0xFFFF;
inline constexpr Index max32 = 0xFFFF'FFFF;
inline constexpr Index zip64_field = 1;

inline constexpr Index stored = 0;
inline constexpr Index deflated = 8;

inline constexpr Index encrypted_flag = 1 << 0;
inline constexpr Index descriptor_flag = 1 << 3;  // The checksum and sizes follow the data.
inline constexpr Index utf8_flag = 1 << 11;

/// Tells zlib that a stream has no wrapper of its own.
inline constexpr int raw_window_bits = -15;
inline constexpr Index buffer_bytes = Index{1} << 16;

/// What the directory says about a member.
struct Entry {
  std::string name;
  Index flags = 0;
  Index method = stored;
  Index checksum = 0;
  Index packed_size = 0;
  Index size = 0;
  Index offset = 0;  // Of the local header.
  Index limit = 0;   // Where the next member or the directory starts.
};

inline Index continue_checksum(Index checksum, const void* data, Index bytes) {
  if (bytes == 0) return checksum;  // A null pointer would make zlib start again.
  return static_cast<Index>(::crc32_z(static_cast<uLong>(checksum), static_cast<const Bytef*>(data),
                                      static_cast<std::size_t>(bytes)));
}

}  // namespace weft::detail::zip
