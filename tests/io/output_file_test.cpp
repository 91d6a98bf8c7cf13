// What every writer does to its target, since all write through OutputFile.

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <filesystem>
#include <string>
#include <thread>

#include <weft/io/output_file.hpp>

#include "io/npy_files.hpp"
#include "io/scratch_folder.hpp"

namespace {

using namespace weft;
using namespace weft::test;
namespace fs = std::filesystem;

void save(const fs::path& path, const std::string& bytes) {
  detail::OutputFile file("save", path);
  file.write(bytes.data(), std::ssize(bytes));
  file.commit();
}

/// Returns the wait status of a process that exits with what `body` returns, or 99 if it throws.
int in_child(detail::FunctionRef<int()> body) {
  const pid_t child = ::fork();
  if (child == 0) {
    try {
      ::_exit(body());
    } catch (...) {
      ::_exit(99);
    }
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  return status;
}

std::string attribute(const fs::path& path, const char* name) {
  std::string value(256, '\0');
  const Index size = ::getxattr(path.c_str(), name, value.data(), value.size());
  return size < 0 ? "none" : value.substr(0, static_cast<std::size_t>(size));
}

bool set_attribute(const fs::path& path, const char* name, const std::string& value) {
  const bool is_set = ::setxattr(path.c_str(), name, value.data(), value.size(), 0) == 0;
  if (!is_set) MESSAGE("skipped: this file system does not take " << std::string(name));
  return is_set;
}

/// user::rw- user:12345:rw- group::--- mask::rw- other::---, as Linux stores it.
std::string access_list() {
  constexpr std::uint32_t read_write = 6U << 16U;
  constexpr std::uint32_t no_id = ~0U;
  return bytes_of<std::uint32_t>({2, 0x01 | read_write, no_id, 0x02 | read_write, 12345, 0x04,
                                  no_id, 0x10 | read_write, no_id, 0x20, no_id});
}

TEST_CASE("a name of an open descriptor continues what was written to it") {
  const ScratchFolder folder;
  fs::create_symlink("/dev/stdout", folder / "link");
  fs::create_directory_symlink("/dev/fd", folder / "descriptors");
  const fs::path names[] = {"/dev/stdout",
                            "/dev/stderr",
                            "/dev/fd/1",
                            "/proc/self/fd/2",
                            "/proc/thread-self/fd/1",
                            "/dev/../dev/fd/./1",
                            folder / "link",
                            folder / "descriptors/2"};
  for (const fs::path& name : names) {
    for (const int mode : {O_APPEND, O_TRUNC}) {
      CAPTURE(name);
      const fs::path log = folder.write("log", "old ");
      CHECK(in_child([&] {
              const int file = ::open(log.c_str(), O_WRONLY | mode);
              if (::dup2(file, 1) < 0 || ::dup2(file, 2) < 0 || ::write(1, "a ", 2) != 2) return 1;
              save(name, "saved");
              return ::write(1, " z", 2) == 2 ? 0 : 1;
            }) == 0);
      CHECK(folder.read("log") == (mode == O_APPEND ? "old a saved z" : "a saved z"));
    }
  }
}

TEST_CASE("a descriptor may be another process's, read-only or non-blocking") {
  const ScratchFolder folder;
  const int reader = ::open(folder.write("log", "old ").c_str(), O_RDONLY);
  CHECK_THROWS_WITH(save(detail::join("/dev/fd/", reader), "x"), doctest::Contains("Bad file"));
  const std::string parents = detail::join("/proc/", ::getpid(), "/fd/", reader);
  CHECK(in_child([&] { return save(parents, "saved"), 0; }) == 0);
  CHECK(folder.read("log") == "old saved");
  ::close(reader);

  int ends[2];
  REQUIRE(::pipe(ends) == 0);
  ::fcntl(ends[1], F_SETFL, O_NONBLOCK);
  Index received = 0;
  std::thread receiver([&] {
    char bytes[512];
    for (Index got = 0; (got = ::read(ends[0], bytes, sizeof bytes)) > 0;) received += got;
  });
  CHECK_NOTHROW(save(detail::join("/dev/fd/", ends[1]), std::string(4'000'000, 'x')));
  ::close(ends[1]);
  receiver.join();
  ::close(ends[0]);
  CHECK(received == 4'000'000);
}

TEST_CASE("a replaced file keeps its access control list and its other attributes") {
  const ScratchFolder folder;
  const fs::path path = folder.write("x", "old");
  const char* name = "user.origin";
  std::string value = "run 7";
  SUBCASE("a user's attribute") {}
  SUBCASE("the list") {
    name = "system.posix_acl_access";
    value = access_list();
  }
  if (!set_attribute(path, name, value)) return;
  const fs::perms before = fs::status(path).permissions();
  save(path, "new");
  CHECK(folder.read("x") == "new");
  CHECK(attribute(path, name) == value);
  CHECK(fs::status(path).permissions() == before);
}

TEST_CASE("a folder's default list applies to new files only") {
  const ScratchFolder folder;
  const fs::path old = folder.write("old", "");
  if (!set_attribute(folder.path(), "system.posix_acl_default", access_list())) return;
  save(old, "x");
  save(folder / "new", "x");
  CHECK(attribute(old, "system.posix_acl_access") == "none");
  CHECK(attribute(folder / "new", "system.posix_acl_access") == access_list());
}

TEST_CASE("no group gets the rights of another") {
  const ScratchFolder folder;
  const fs::path path = folder.write("x", "old");
  constexpr unsigned user = 12345;
  if (::chown(path.c_str(), user, user + 1) != 0) return;  // Only root can set this up.
  fs::permissions(folder.path(), fs::perms::all);
  const auto save_as_user = [&](unsigned mode) {
    fs::permissions(path, static_cast<fs::perms>(mode));
    in_child([&] {
      if (::chdir(folder.path().c_str()) != 0 || ::setgid(user) != 0 || ::setuid(user) != 0)
        return 1;
      return save("x", "new"), 0;
    });
    return folder.read("x");
  };
  CHECK(save_as_user(0640) == "old");
  CHECK(save_as_user(0644) == "new");
}

TEST_CASE("a save that is killed leaves nothing behind") {
  const ScratchFolder folder;
  const int unnamed = ::open(folder.path().c_str(), O_WRONLY | O_TMPFILE, 0600);
  if (unnamed < 0) return;  // The file system has no files without a name.
  ::close(unnamed);
  for (const fs::path& path : {folder.write("old", "old"), folder / "new"}) {
    const int status = in_child([&] {
      detail::OutputFile file("save", path);
      file.write("half", 4);
      return std::raise(SIGKILL);
    });
    CHECK(WIFSIGNALED(status));
  }
  CHECK(folder.entry_count() == 1);
  CHECK(folder.read("old") == "old");
}

}  // namespace
