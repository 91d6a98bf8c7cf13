#pragma once

#include <sys/stat.h>
#include <unistd.h>

#ifdef __linux__
#include <linux/limits.h>
#include <sys/xattr.h>
#endif

#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <tuple>

#include <weft/core/error.hpp>
#include <weft/io/byte_source.hpp>

// Gives a new file the access rights of the one that it replaces.
namespace weft::detail {

/// Returns whether there was an access control list, which is one of these attributes.
inline bool copy_extended_attributes([[maybe_unused]] const std::string& label,
                                     [[maybe_unused]] const std::filesystem::path& from,
                                     [[maybe_unused]] int to) {
  bool has_acl = false;
#ifdef __linux__
  const auto require = [&](bool succeeded) {
    if (!succeeded) {
      fail(label, ": its access control list cannot be kept (", system_message(),
           "); remove the file first, or save under another name");
    }
  };
  // The folder's default list may admit users whom the old file did not.
  require(::fremovexattr(to, "system.posix_acl_access") == 0 || errno == ENODATA ||
          errno == ENOTSUP);

  std::string names(XATTR_LIST_MAX, '\0');
  std::string value(XATTR_SIZE_MAX, '\0');
  const Index length = ::listxattr(from.c_str(), names.data(), names.size());
  require(length >= 0 || errno == ENOTSUP);
  for (Index at = 0; at < length;) {
    const std::string name = names.c_str() + at;
    at += std::ssize(name) + 1;
    // These vouch for the old contents.
    if (name == "security.capability" || name == "security.ima" || name == "security.evm") continue;
    const Index size = ::getxattr(from.c_str(), name.c_str(), value.data(), value.size());
    const bool is_copied = size >= 0 && ::fsetxattr(to, name.c_str(), value.data(),
                                                    static_cast<std::size_t>(size), 0) == 0;
    if (!name.starts_with("system.")) continue;
    require(is_copied);
    has_acl = true;
  }
#endif
  return has_acl;
}

/// Only root can keep another's ownership, and some file systems have no owners or modes. But no
/// group may get rights that were meant for another.
inline void inherit_access(const std::string& label, const std::filesystem::path& from,
                           const struct stat& old, int to) {
  if (::fchown(to, old.st_uid, old.st_gid) != 0) {
    std::ignore = ::fchown(to, static_cast<uid_t>(-1), old.st_gid);
  }
  const bool has_acl = copy_extended_attributes(label, from, to);
  const bool group_matters = has_acl || (old.st_mode >> 3U & 7U) != (old.st_mode & 7U);
  struct stat fresh{};
  if (group_matters && ::fstat(to, &fresh) == 0 && fresh.st_gid != old.st_gid) {
    fail(label, ": the rights of its group ", old.st_gid, " would pass to group ", fresh.st_gid,
         "; change its group, remove the file first, or save under another name");
  }
  ::fchmod(to, old.st_mode & 0777U);
}

}  // namespace weft::detail
