#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <weft/core/error.hpp>
#include <weft/core/function_ref.hpp>
#include <weft/core/index.hpp>
#include <weft/io/byte_source.hpp>
#include <weft/io/file_access.hpp>
#include <weft/io/paths.hpp>

namespace weft::detail {

/// Writes a new file that takes the target's name on commit(), so that the target is always either
/// the old file or the whole new one. Pipes, devices and open descriptors are written directly.
class OutputFile {
 public:
  /// A new file is as private as `sibling`, if that exists.
  // Delegating makes the destructor clean up if the body throws.
  OutputFile(std::string_view operation, const std::filesystem::path& path,
             const std::filesystem::path& sibling = {})
      : OutputFile(join(operation, ": ", path.native())) {
    struct stat old{};
    const bool exists = ::stat(path.c_str(), &old) == 0;
    check(exists || (errno == ENOENT && path.has_filename()));
    const std::filesystem::path end = follow_links(path);
    if (names_descriptor(end)) {
      continue_descriptor(end);
    } else if (!exists && ::stat(sibling.c_str(), &old) == 0) {
      create_beside(end, 0600);
      inherit_access(label_, sibling, old, descriptor_);
    } else if (!exists) {
      create_beside(end, 0666);
    } else if (S_ISREG(old.st_mode)) {
      // Renaming asks only the folder's permission, and would replace a read-only file.
      check(::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0);
      create_beside(end, 0600);
      inherit_access(label_, end, old, descriptor_);
    } else {
      descriptor_ = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
    }
    check(descriptor_ >= 0);
  }

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  ~OutputFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }

  void write(const void* from, Index bytes) {
    const auto* next = static_cast<const char*>(from);
    while (bytes > 0) {
      const auto wanted = static_cast<std::size_t>(std::min(bytes, most_per_call));
      const Index written = ::write(descriptor_, next, wanted);
      if (written >= 0) {
        next += written;
        bytes -= written;
      } else if (errno == EAGAIN) {  // The descriptor's owner has made it non-blocking.
        pollfd room{descriptor_, POLLOUT, 0};
        ::poll(&room, 1, -1);
      } else {
        check(errno == EINTR);
      }
    }
  }

  void commit() {
    if (!target_.empty()) {
      // Without this, a crash could leave the new name on disk but not the new data.
      check(::fsync(descriptor_) == 0 || errno == EINVAL);
      if (temporary_.empty()) link_unnamed();
    }
    check(::close(std::exchange(descriptor_, -1)) == 0);
    if (!temporary_.empty()) check(::rename(temporary_.c_str(), target_.c_str()) == 0);
    temporary_.clear();
  }

 private:
  explicit OutputFile(std::string label) : label_(std::move(label)) {}

  void check(bool succeeded) const {
    if (!succeeded) throw Error(join(label_, ": ", system_message()));
  }

  /// Whether this is an entry of /dev/fd or of /proc/PID/fd, however its folder is spelled.
  static bool names_descriptor(const std::filesystem::path& path) {
    const std::filesystem::path folder = resolved_path(folder_of(path));
    return folder == "/dev/fd" || (lies_within(folder, "/proc") && folder.filename() == "fd");
  }

  /// Where a chain of symbolic links ends or reaches a descriptor, whether or not a file is there.
  /// The constructor's stat() has refused loops; the limit is for one that appears meanwhile.
  static std::filesystem::path follow_links(std::filesystem::path path) {
    for (int links = 0; links < 64; ++links) {
      std::error_code not_a_link;
      const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
      if (not_a_link || names_descriptor(path)) break;
      path = path.parent_path() / next;
    }
    return path;
  }

  /// A duplicate shares the position, so that what the process writes next follows these bytes.
  /// Another process's descriptor can only be opened anew.
  void continue_descriptor(const std::filesystem::path& path) {
    const std::filesystem::path folder = resolved_path(folder_of(path));
    if (folder != "/dev/fd" && !lies_within(folder, resolved_path("/proc/self"))) {
      descriptor_ = ::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
      return;
    }
    const std::string digits = path.filename();
    const char* const end = digits.data() + digits.size();
    int number = -1;
    const bool is_number = std::from_chars(digits.data(), end, number).ptr == end;
    descriptor_ = ::fcntl(is_number ? number : -1, F_DUPFD_CLOEXEC, 0);
  }

  /// A file without a name vanishes with the process. Not every file system has them, and only
  /// /proc can name one later.
  void create_beside(const std::filesystem::path& target, mode_t mode) {
    target_ = target;
#ifdef O_TMPFILE
    if (::access("/proc/self/fd", X_OK) == 0) {
      descriptor_ = ::open(folder_of(target).c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
      if (descriptor_ >= 0) return;
    }
#endif
    take_temporary_name([&](const char* name) {
      descriptor_ = ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
      return descriptor_ >= 0;
    });
  }

  /// A link cannot replace a file, so that takes a temporary name until the rename.
  void link_unnamed() {
    const std::string unnamed = join("/proc/self/fd/", descriptor_);
    const auto link = [&](const char* name) {
      return ::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    };
    if (!link(target_.c_str())) take_temporary_name(link);
  }

  void take_temporary_name(FunctionRef<bool(const char*)> create) {
    static std::atomic<unsigned> count;
    while (temporary_.empty()) {
      std::filesystem::path name =
          folder_of(target_) / join(".weft-", ::getpid(), "-", count++, ".tmp");
      if (create(name.c_str())) {
        temporary_ = std::move(name);
      } else {
        check(errno == EEXIST);
      }
    }
  }

  std::string label_;
  std::filesystem::path target_;     // Empty if the bytes are written directly.
  std::filesystem::path temporary_;  // Not empty while there is a file to remove on failure.
  int descriptor_ = -1;
};

}  // namespace weft::detail
