#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>

#include <weft/core/error.hpp>
#include <weft/core/index.hpp>
#include <weft/io/byte_source.hpp>

namespace weft::detail {

/// Writes beside the target and renames on commit(), so that the target is always either the old
/// file or the whole new one. Pipes and devices cannot be replaced and are written directly.
class OutputFile {
 public:
  // Delegating makes the destructor clean up if the body throws.
  OutputFile(std::string_view operation, const std::filesystem::path& path)
      : OutputFile(join(operation, ": ", path.native())) {
    struct stat old{};
    if (::stat(path.c_str(), &old) != 0) {
      check(errno == ENOENT && path.has_filename());
      create_beside(path, 0666);
    } else if (S_ISREG(old.st_mode)) {
      // Renaming asks only the folder's permission, and would replace a read-only file.
      check(::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0);
      create_beside(path, 0600);
      inherit_access(old);
    } else {
      descriptor_ = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
      check(descriptor_ >= 0);
    }
  }

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  ~OutputFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }

  void write(const void* from, Index bytes) {
    constexpr Index most_per_call = Index{1} << 30;
    const auto* next = static_cast<const char*>(from);
    while (bytes > 0) {
      const auto wanted = static_cast<std::size_t>(std::min(bytes, most_per_call));
      const Index written = ::write(descriptor_, next, wanted);
      if (written < 0 && errno == EINTR) continue;
      check(written >= 0);
      next += written;
      bytes -= written;
    }
  }

  void commit() {
    const bool replaces = !temporary_.empty();
    // Without this, a crash could leave the new name on disk but not the new data.
    if (replaces) check(::fsync(descriptor_) == 0 || errno == EINVAL);
    check(::close(std::exchange(descriptor_, -1)) == 0);
    if (replaces) check(::rename(temporary_.c_str(), target_.c_str()) == 0);
    temporary_.clear();
  }

 private:
  explicit OutputFile(std::string label) : label_(std::move(label)) {}

  void check(bool succeeded) const {
    if (!succeeded) throw Error(join(label_, ": ", system_message()));
  }

  /// Where a chain of symbolic links ends, whether or not a file is there. The constructor's
  /// stat() has refused loops; the limit is for one that appears meanwhile.
  static std::filesystem::path follow_links(std::filesystem::path path) {
    for (int links = 0; links < 64; ++links) {
      std::error_code not_a_link;
      const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
      if (not_a_link) break;
      path = path.parent_path() / next;
    }
    return path;
  }

  void create_beside(const std::filesystem::path& path, mode_t mode) {
    static std::atomic<unsigned> count;
    target_ = follow_links(path);
    std::filesystem::path name;
    do {
      name = target_.parent_path() / join(".weft-", ::getpid(), "-", count++, ".tmp");
      descriptor_ = ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (descriptor_ < 0 && errno == EEXIST);
    check(descriptor_ >= 0);
    temporary_ = std::move(name);
  }

  /// As far as the caller may: only root gives a file away, and some file systems have no modes.
  void inherit_access(const struct stat& old) const {
    if (::fchown(descriptor_, old.st_uid, old.st_gid) != 0) {
      std::ignore = ::fchown(descriptor_, static_cast<uid_t>(-1), old.st_gid);
    }
    ::fchmod(descriptor_, old.st_mode & 0777U);
  }

  std::string label_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;  // Not empty while there is a file to remove on failure.
  int descriptor_ = -1;
};

}  // namespace weft::detail
