#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <system_error>

#include <weft/core/index.hpp>

namespace weft::detail {

/// Tells a file from one that has replaced it, and from itself after a write, without keeping it
/// open.
struct FileStamp {
  dev_t device;
  ino_t number;
  Index size;
  std::filesystem::file_time_type written;

  friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

/// Of the file that links lead to, if there is one.
inline std::optional<FileStamp> stamp_of(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  std::error_code gone;
  return FileStamp{status.st_dev, status.st_ino, status.st_size,
                   std::filesystem::last_write_time(path, gone)};
}

}  // namespace weft::detail
