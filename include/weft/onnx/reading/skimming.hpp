#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include <weft/onnx/reading/files.hpp>

// Protobuf would hold a copy of every weight. So a file is first walked at the level of its wire
// format, and protobuf is given all but the raw bytes of the main graph's initializers.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Bytes that were left in a file.
struct FilePart {
  RegularFile* file;
  Index offset;
  Index size;
};

inline void check_protobuf_size(Index size) {
  if (size >= std::numeric_limits<int>::max())
    fail(size, " bytes are more than protobuf's 2 GiB; a larger model needs external data");
}

class Skimmer {
 public:
  explicit Skimmer(RegularFile& file) : file_(file) {
    check_protobuf_size(file.size);
    rest = message(Level::model, file.size);
  }

  /// A serialized ModelProto.
  std::string rest;
  /// For each initializer, in order: where its raw_data is, if it has that field.
  std::vector<std::optional<FilePart>> raw_data;

 private:
  enum class Level { model, graph, tensor };
  enum WireType : unsigned { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

  static constexpr std::uint64_t graph_field = 7;        // Of ModelProto.
  static constexpr std::uint64_t initializer_field = 5;  // Of GraphProto.
  static constexpr std::uint64_t raw_data_field = 9;     // Of TensorProto.

  [[noreturn]] void refuse() const {
    fail("not ONNX, or truncated or damaged: no valid protobuf field at byte ", position_);
  }

  std::uint64_t read_number(Index end) {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && position_ < end; shift += 7) {
      const int byte = file_.stream.get();
      if (byte < 0) break;
      ++position_;
      number |= static_cast<std::uint64_t>(byte & 0x7F) << shift;
      if (byte < 0x80) return number;
    }
    refuse();
  }

  static void write_number(std::string& to, std::uint64_t number) {
    for (; number >= 0x80; number >>= 7U) to += static_cast<char>(number | 0x80U);
    to += static_cast<char>(number);
  }

  Index checked_size(std::uint64_t size, Index end) const {
    if (size > static_cast<std::uint64_t>(end - position_)) {
      fail("not ONNX, or truncated or damaged: ", size, " bytes at offset ", position_,
           " lie beyond the end of ", end == file_.size ? "the file" : "their message", " at ",
           end);
    }
    return static_cast<Index>(size);
  }

  std::string read_bytes(Index size) {
    std::string bytes(static_cast<std::size_t>(size), '\0');
    if (!file_.stream.read(bytes.data(), size)) refuse();
    position_ += size;
    return bytes;
  }

  /// The contents of a field that has a length; nothing if they stay in the file.
  std::optional<std::string> contents(Level level, std::uint64_t field, Index size) {
    if (level == Level::model && field == graph_field)
      return message(Level::graph, position_ + size);
    if (level == Level::graph && field == initializer_field) {
      raw_data.emplace_back();
      return message(Level::tensor, position_ + size);
    }
    if (level != Level::tensor || field != raw_data_field) return read_bytes(size);
    raw_data.back() = FilePart{&file_, position_, size};
    file_.stream.seekg(position_ += size);
    return std::nullopt;
  }

  std::string message(Level level, Index end) {
    std::string kept;
    while (position_ < end) {
      const std::uint64_t tag = read_number(end);
      const std::uint64_t type = tag & 7U;
      // Protobuf would drop the bits of a tag above 32, and so see another field than this does.
      if (tag >> 3U == 0 || tag >> 32U != 0) refuse();
      if (type == varint) {
        write_number(kept, tag);
        write_number(kept, read_number(end));
      } else if (type == fixed32 || type == fixed64) {
        write_number(kept, tag);
        kept += read_bytes(checked_size(type == fixed32 ? 4 : 8, end));
      } else if (type != delimited) {
        refuse();
      } else if (const auto bytes =
                     contents(level, tag >> 3U, checked_size(read_number(end), end))) {
        write_number(kept, tag);
        write_number(kept, bytes->size());
        kept += *bytes;
      }
    }
    return kept;
  }

  RegularFile& file_;
  Index position_ = 0;
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
