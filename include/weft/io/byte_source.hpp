#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <weft/core/error.hpp>
#include <weft/core/index.hpp>

namespace weft::detail {

/// zlib counts bytes in 32 bits, and so do some systems' read() and write().
inline constexpr Index most_per_call = Index{1} << 30;

/// The system's words for its last failure.
inline std::string system_message() { return std::generic_category().message(errno); }

/// A file's text, quoted, and made short and safe to print.
inline std::string excerpt(std::string_view text, std::size_t length = 24) {
  std::string shown(text.substr(0, length));
  std::replace_if(shown.begin(), shown.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return join("'", shown, "'");
}

/// Bytes read in order, such as a file or a member of an archive. Their number is known from the
/// start, so that a reader can refuse what a header claims before it allocates.
class ByteSource {
 public:
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  /// The operation and the file, with which every error about this input starts.
  const std::string& label() const { return label_; }
  Index remaining() const { return remaining_; }

  template <class... Pieces>
  [[noreturn]] void refuse(const Pieces&... cause) const {
    throw Error(join(label_, ": ", cause...));
  }

  /// Refuses the input unless it still holds `bytes` for `what`.
  void require(Index bytes, std::string_view what) const {
    if (bytes > remaining_) {
      refuse("truncated: ", what, " needs ", bytes, " bytes, but only ", remaining_, " remain");
    }
  }

  void read(void* to, Index bytes, std::string_view what) {
    require(bytes, what);
    if (bytes > 0) fill(to, bytes);
    remaining_ -= bytes;
  }

  std::string read_text(Index bytes, std::string_view what) {
    require(bytes, what);
    std::string text(static_cast<std::size_t>(bytes), '\0');
    read(text.data(), bytes, what);
    return text;
  }

  /// The remaining bytes without a copy, if they can be had so and start at a multiple of
  /// `alignment`; otherwise null.
  virtual std::shared_ptr<const std::byte> map(Index /*alignment*/) const { return nullptr; }

 protected:
  ByteSource(std::string label, Index size) : label_(std::move(label)), remaining_(size) {}

 private:
  /// Reads exactly `bytes` or throws. remaining() still counts them.
  virtual void fill(void* to, Index bytes) = 0;

  std::string label_;
  Index remaining_;
};

}  // namespace weft::detail
