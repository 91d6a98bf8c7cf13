#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <weft/core/error.hpp>
#include <weft/core/index.hpp>

namespace weft::detail {

/// The system's words for its last failure.
inline std::string system_message() { return std::generic_category().message(errno); }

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

 protected:
  explicit ByteSource(std::string label) : label_(std::move(label)) {}
  void set_size(Index bytes) { remaining_ = bytes; }

 private:
  /// Reads exactly `bytes` or throws.
  virtual void fill(void* to, Index bytes) = 0;

  std::string label_;
  Index remaining_ = 0;
};

class InputFile final : public ByteSource {
 public:
  InputFile(std::string_view operation, const std::filesystem::path& path)
      : ByteSource(join(operation, ": ", path.native())) {
    // Asked before opening, because opening a pipe waits for a writer.
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) refuse(system_message());
    if (!S_ISREG(status.st_mode)) refuse("not a regular file");

    file_.reset(std::fopen(path.c_str(), "rbe"));
    // Asked again, because a writer may have replaced the file in between.
    if (!file_ || ::fstat(::fileno(file_.get()), &status) != 0) refuse(system_message());
    set_size(status.st_size);
  }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  void fill(void* to, Index bytes) override {
    if (std::fread(to, static_cast<std::size_t>(bytes), 1, file_.get()) == 1) return;
    refuse(std::ferror(file_.get()) != 0 ? system_message() : "truncated while it was being read");
  }

  std::unique_ptr<std::FILE, Close> file_;
};

}  // namespace weft::detail
