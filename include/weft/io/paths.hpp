#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include <weft/core/error.hpp>

namespace weft::detail {

inline std::filesystem::path folder_of(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// The absolute path without links, or an empty one if nothing is there.
inline std::filesystem::path resolved_path(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::canonical(path, absent);
}

/// Both must be resolved. Nothing lies within an empty path.
inline bool lies_within(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
             folder.end();
}

/// The file that `referrer` calls `location`; errors call the referrer `role`. Once links are
/// followed it must lie in or below the referrer's folder, as named or as resolved. These differ
/// in a cache whose files are all links into one store.
inline std::filesystem::path companion_file(const std::filesystem::path& referrer,
                                            std::string_view role, const std::string& location) {
  if (location.empty() || location.find('\0') != std::string::npos) fail("not a file name");
  const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  if (relative.is_absolute() || *relative.begin() == "..")
    fail("it is outside the ", role, "'s folder");

  const std::filesystem::path named = resolved_path(folder_of(referrer));
  const std::filesystem::path real = resolved_path(referrer).parent_path();
  std::error_code error;
  std::filesystem::path file = std::filesystem::canonical(named / relative, error);
  if (error) file = std::filesystem::canonical(real / relative, error);
  if (error) fail(error.message());
  if (!lies_within(file, named) && !lies_within(file, real))
    fail("it links to a place outside the ", role, "'s folder; copy it into that folder");
  return file;
}

}  // namespace weft::detail
