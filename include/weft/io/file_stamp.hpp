#pragma once

#include <sys/stat.h>

#include <chrono>
#include <filesystem>
#include <optional>

#include <weft/core/index.hpp>

namespace weft::detail {

/// Tells a file from one that has replaced it, and from itself after a write, without keeping it
/// open.
struct FileStamp {
  dev_t device;
  ino_t number;
  Index size;
  std::chrono::nanoseconds written;  // Since 1970. Times more than 292 years from then wrap.

  friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

inline FileStamp stamp_of(const struct stat& status) {
#ifdef __APPLE__
  const timespec& time = status.st_mtimespec;
#else
  const timespec& time = status.st_mtim;
#endif
  return {status.st_dev, status.st_ino, status.st_size,
          std::chrono::nanoseconds(time.tv_sec * 1'000'000'000ULL + time.tv_nsec)};
}

/// Of the file that links lead to, if there is one.
inline std::optional<FileStamp> stamp_of(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return stamp_of(status);
}

}  // namespace weft::detail
