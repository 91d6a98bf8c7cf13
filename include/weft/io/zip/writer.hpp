#pragma once

#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <new>
#include <string>
#include <string_view>

#include <weft/core/function_ref.hpp>
#include <weft/io/little_endian.hpp>
#include <weft/io/output_file.hpp>
#include <weft/io/zip/format.hpp>

namespace weft::detail::zip {

class Deflater {
 public:
  using Sink = FunctionRef<void(std::string_view)>;

  Deflater() {
    constexpr int usual_memory_level = 8;
    if (deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, raw_window_bits,
                     usual_memory_level, Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;
  ~Deflater() { ::deflateEnd(&stream_); }

  void write(std::string_view bytes, Sink sink) {
    while (!bytes.empty()) {
      const std::string_view piece = bytes.substr(0, most_per_call);
      stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(piece.data()));
      stream_.avail_in = static_cast<uInt>(piece.size());
      drain(Z_NO_FLUSH, sink);
      bytes.remove_prefix(piece.size());
    }
  }

  void finish(Sink sink) { drain(Z_FINISH, sink); }

 private:
  /// Once it is set up, deflate() cannot fail, and has done all it can when it leaves room.
  void drain(int flush, Sink sink) {
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(buffer_.data());
      stream_.avail_out = buffer_bytes;
      ::deflate(&stream_, flush);
      sink({buffer_.data(), buffer_.size() - stream_.avail_out});
    } while (stream_.avail_out == 0);
  }

  std::string buffer_ = std::string(buffer_bytes, '\0');
  z_stream stream_{};
};

/// Never seeks, so that it can write to a pipe. Every size goes in a ZIP64 field, so a large
/// archive takes no path that a small one does not, and no clock is read, so equal tensors give
/// equal files.
class Writer {
 public:
  explicit Writer(OutputFile& file) : file_(file) {}

  /// A member whose contents are `parts`, one after another.
  void add(const std::string& name, std::initializer_list<std::string_view> parts, Index method) {
    Entry entry{.name = name, .flags = utf8_flag, .method = method, .offset = position_};
    for (const std::string_view part : parts) {
      entry.checksum = continue_checksum(entry.checksum, part.data(), std::ssize(part));
      entry.size += std::ssize(part);
    }
    if (method == stored) {
      entry.packed_size = entry.size;
      write(local_header(entry));
      for (const std::string_view part : parts) write(part);
    } else {
      entry.flags |= descriptor_flag;
      write(local_header({.name = name, .flags = entry.flags, .method = method}));
      entry.packed_size = write_deflated(parts);
      write(
          join(descriptor_signature, u32(entry.checksum), u64(entry.packed_size), u64(entry.size)));
    }
    directory_ += directory_entry(entry);
    ++count_;
  }

  Index directory_size() const { return std::ssize(directory_); }

  void finish() {
    const Index offset = position_;
    const Index size = directory_size();
    write(directory_);
    // NumPy knows an empty archive only by a plain end record at its very start.
    if (count_ > 0) {
      write(join(end64_signature, u64(end64_bytes - 12), u16(version), u16(version), u32(0), u32(0),
                 u64(count_), u64(count_), u64(size), u64(offset),  //
                 locator_signature, u32(0), u64(offset + size), u32(1)));
    }
    const std::string count = u16(std::min(count_, max16));
    write(join(end_signature, u16(0), u16(0), count, count, u32(std::min(size, max32)),
               u32(std::min(offset, max32)), u16(0)));
  }

 private:
  static constexpr Index version = 45;  // The first with ZIP64.

  static std::string u16(Index value) { return little_endian(value, 2); }
  static std::string u32(Index value) { return little_endian(value, 4); }
  static std::string u64(Index value) { return little_endian(value, 8); }

  static std::string field(Index kind, const std::string& content) {
    return join(u16(kind), u16(std::ssize(content)), content);
  }

  /// What local headers and directory entries have in common.
  static std::string description(const Entry& entry, const std::string& extra_fields) {
    constexpr Index midnight = 0;
    constexpr Index first_of_january_1980 = 1 << 5 | 1;
    return join(u16(version), u16(entry.flags), u16(entry.method), u16(midnight),
                u16(first_of_january_1980), u32(entry.checksum), u32(max32), u32(max32),
                u16(std::ssize(entry.name)), u16(std::ssize(extra_fields)));
  }

  /// Stored contents start at a multiple of 64 bytes, where they can be mapped.
  static std::string local_header(const Entry& entry) {
    constexpr Index alignment_field = 0xD935;
    constexpr Index alignment = 64;
    std::string extra = field(zip64_field, u64(entry.size) + u64(entry.packed_size));
    if (entry.method == stored) {
      const Index end = entry.offset + local_bytes + std::ssize(entry.name) + std::ssize(extra) + 6;
      const std::string padding(static_cast<std::size_t>(round_up(end, alignment) - end), '\0');
      extra += field(alignment_field, u16(alignment) + padding);
    }
    return join(local_signature, description(entry, extra), entry.name, extra);
  }

  static std::string directory_entry(const Entry& entry) {
    constexpr Index made_on_unix = 3 << 8;
    constexpr Index plain_file_mode = Index{0100644} << 16;
    const std::string extra =
        field(zip64_field, u64(entry.size) + u64(entry.packed_size) + u64(entry.offset));
    return join(directory_signature, u16(made_on_unix | version), description(entry, extra), u16(0),
                u16(0), u16(0), u32(plain_file_mode), u32(max32), entry.name, extra);
  }

  void write(std::string_view bytes) {
    file_.write(bytes.data(), std::ssize(bytes));
    position_ += std::ssize(bytes);
  }

  /// Returns the packed size.
  Index write_deflated(std::initializer_list<std::string_view> parts) {
    const Index start = position_;
    const auto sink = [&](std::string_view packed) { write(packed); };
    Deflater deflater;
    for (const std::string_view part : parts) deflater.write(part, sink);
    deflater.finish(sink);
    return position_ - start;
  }

  OutputFile& file_;
  Index position_ = 0;
  Index count_ = 0;
  std::string directory_;
};

}  // namespace weft::detail::zip
