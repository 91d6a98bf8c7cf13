#pragma once

#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weft/io/blob.hpp>
#include <weft/io/zip/directory.hpp>
#include <weft/io/zip/format.hpp>

namespace weft::detail::zip {

/// Deflate's best: 258 bytes for two bits.
inline constexpr Index max_deflate_ratio = 1032;

class Inflater {
 public:
  explicit Inflater(ByteSource& packed) : packed_(packed) {
    if (inflateInit2(&stream_, raw_window_bits) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { ::inflateEnd(&stream_); }

  /// Returns how many bytes came, which are fewer only at the stream's end.
  Index read(void* to, Index bytes) {
    Index done = 0;
    while (done < bytes && !ended_) {
      if (stream_.avail_in == 0) refill();
      const Index wanted = std::min(bytes - done, most_per_call);
      stream_.next_out = static_cast<Bytef*>(to) + done;
      stream_.avail_out = static_cast<uInt>(wanted);
      const int status = ::inflate(&stream_, Z_NO_FLUSH);
      ended_ = status == Z_STREAM_END;
      if (status != Z_OK && !ended_) {
        packed_.refuse("corrupt compressed data: ",
                       stream_.msg != nullptr ? stream_.msg : "it stops short");
      }
      done += wanted - stream_.avail_out;
    }
    return done;
  }

 private:
  void refill() {
    buffer_.resize(static_cast<std::size_t>(std::min(packed_.remaining(), buffer_bytes)));
    packed_.read(buffer_.data(), std::ssize(buffer_), "the compressed data");
    stream_.next_in = buffer_.data();
    stream_.avail_in = static_cast<uInt>(buffer_.size());
  }

  ByteSource& packed_;
  std::vector<Bytef> buffer_;
  z_stream stream_{};
  bool ended_ = false;
};

/// A member's contents. Mapping them, or reading the last of them, checks their checksum.
class MemberReader final : public ByteSource {
 public:
  MemberReader(const std::string& label, const BlobPtr& file, const Entry& entry)
      : ByteSource(label, entry.size),
        packed_(label, file, find_data(label, file, entry), entry.packed_size),
        expected_checksum_(entry.checksum) {
    if ((entry.flags & encrypted_flag) != 0) refuse("is encrypted");
    if (entry.method != stored && entry.method != deflated) {
      refuse("uses compression method ", entry.method, "; only stored and deflated members load");
    }
    if (entry.method == stored ? entry.size != entry.packed_size
                               : entry.size / max_deflate_ratio > entry.packed_size) {
      refuse("corrupt archive: ", entry.packed_size, " bytes cannot unpack to ", entry.size);
    }
    if (entry.method == deflated) inflater_.emplace(packed_);
  }

  std::shared_ptr<const std::byte> map(Index alignment) const override {
    auto pages = inflater_ ? nullptr : packed_.map(alignment);
    if (pages) check(continue_checksum(checksum_, pages.get(), remaining()));
    return pages;
  }

 private:
  /// Only the name is taken from the local header: its sizes may have been left for a descriptor.
  static Index find_data(const std::string& label, const BlobPtr& file, const Entry& entry) {
    BlobReader input(label, file, entry.offset, entry.limit - entry.offset);
    Record record(input, local_signature, "the local header");
    record.skip(22);
    const Index name_bytes = record.number(2);
    const Index extra_bytes = record.number(2);
    if (record.text(name_bytes) != entry.name) {
      input.refuse("corrupt archive: the local header gives another name");
    }
    record.skip(extra_bytes);
    input.require(entry.packed_size, "the member");
    return entry.limit - input.remaining();
  }

  void fill(void* to, Index bytes) override {
    const bool is_last = bytes == remaining();
    if (inflater_) {
      char surplus = 0;
      if (inflater_->read(to, bytes) < bytes || (is_last && inflater_->read(&surplus, 1) > 0)) {
        refuse("corrupt compressed data: it does not unpack to the stated size");
      }
    } else {
      packed_.read(to, bytes, "the member");
    }
    checksum_ = continue_checksum(checksum_, to, bytes);
    if (is_last) check(checksum_);
  }

  void check(Index checksum) const {
    if (checksum != expected_checksum_) refuse("corrupt data: the checksum is wrong");
  }

  BlobReader packed_;
  std::optional<Inflater> inflater_;
  Index expected_checksum_;
  Index checksum_ = 0;
};

}  // namespace weft::detail::zip
