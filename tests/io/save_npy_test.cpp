#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include <weft/io.hpp>

#include "io/npy_files.hpp"
#include "io/scratch_folder.hpp"

namespace {

using namespace weft;
using namespace weft::test;
namespace fs = std::filesystem;

Tensor<float, 2> matrix() { return {{1, 2, 3}, {4, 5, 6}}; }

std::string matrix_file() {
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }";
  header.resize(117, ' ');
  return npy_with_header(header + "\n", bytes_of<float>({1, 2, 3, 4, 5, 6}));
}

/// Makes every write beyond `bytes` fail, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit lowered{bytes, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &lowered);
  }
  ~FileSizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

TEST_CASE("save_npy writes version 1.0 with the values at a 64-byte boundary") {
  const ScratchFolder folder;
  save_npy(folder / "x.npy", matrix());
  CHECK(folder.read("x.npy") == matrix_file());
  CHECK(folder.entry_count() == 1);
}

TEST_CASE("save_npy takes views and expressions") {
  const ScratchFolder folder;
  const auto saved = [&](const auto& operand) {
    save_npy(folder / "x.npy", operand);
    return elements(load_npy<float, 2>(folder / "x.npy"));
  };
  const auto x = matrix();
  CHECK(saved(slice(x, range(1, 2), all)) == std::vector<float>{4, 5, 6});
  CHECK(saved(transpose(x)) == std::vector<float>{1, 4, 2, 5, 3, 6});
  CHECK(saved(broadcast_to(slice(x, 0, 1), {1, 3})) == std::vector<float>{2, 2, 2});
  CHECK(saved(x * x + 1) == std::vector<float>{2, 5, 10, 17, 26, 37});
}

TEST_CASE("save_npy refuses a view whose tensor is gone") {
  const ScratchFolder folder;
  auto x = matrix();
  const auto stale = view(x);
  x = Tensor<float, 2>();
  CHECK_THROWS_AS(save_npy(folder / "x.npy", stale), Error);
  CHECK(folder.entry_count() == 0);
}

TEST_CASE("a failed save_npy leaves the old file and nothing else") {
  const ScratchFolder folder;
  const fs::path path = folder.write("x.npy", "the old file");
  const auto save_on_full_disk = [&] {
    const FileSizeLimit limit(140);
    save_npy(path, matrix());
  };
  const std::string message = "save_npy: " + path.string() + ": File too large";
  CHECK_THROWS_WITH_AS(save_on_full_disk(), message.c_str(), Error);
  CHECK(folder.read("x.npy") == "the old file");
  CHECK(folder.entry_count() == 1);
}

TEST_CASE("save_npy keeps a file's permissions, and gives a new one the usual ones") {
  const ScratchFolder folder;
  const fs::path old = folder.write("old.npy", "");
  save_npy(folder / "new.npy", matrix());
  CHECK(fs::status(folder / "new.npy").permissions() == fs::status(old).permissions());

  const auto unusual = fs::perms::owner_all | fs::perms::group_write;
  fs::permissions(old, unusual);
  save_npy(old, matrix());
  CHECK(fs::status(old).permissions() == unusual);
  CHECK(folder.read("old.npy") == matrix_file());
}

TEST_CASE("save_npy refuses a read-only file" * doctest::skip(::geteuid() == 0)) {
  const ScratchFolder folder;
  fs::permissions(folder.write("x.npy", "precious"), fs::perms::owner_read);
  CHECK_THROWS_AS(save_npy(folder / "x.npy", matrix()), Error);
  CHECK(folder.read("x.npy") == "precious");
}

TEST_CASE("save_npy follows symbolic links") {
  const ScratchFolder folder;
  fs::create_directory(folder / "runs");
  fs::create_symlink("runs/latest.npy", folder / "link.npy");
  fs::create_symlink("7.npy", folder / "runs/latest.npy");
  SUBCASE("to a file") { folder.write("runs/7.npy", "old"); }
  SUBCASE("to where there is none yet") {}

  save_npy(folder / "link.npy", matrix());
  CHECK(fs::is_symlink(folder / "link.npy"));
  CHECK(fs::is_symlink(folder / "runs/latest.npy"));
  CHECK(folder.read("runs/7.npy") == matrix_file());
}

TEST_CASE("save_npy writes into a pipe instead of replacing it") {
  const ScratchFolder folder;
  REQUIRE(::mkfifo((folder / "pipe").c_str(), 0600) == 0);
  const int reader = ::open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK);
  REQUIRE(reader >= 0);
  save_npy(folder / "pipe", matrix());

  std::string received(matrix_file().size(), '\0');
  CHECK(::read(reader, received.data(), received.size()) == std::ssize(received));
  CHECK(received == matrix_file());
  ::close(reader);
}

TEST_CASE("save_npy names the path it cannot write") {
  const ScratchFolder folder;
  fs::create_symlink("loop", folder / "loop");
  const auto check = [](const fs::path& path, const std::string& cause) {
    const std::string message = "save_npy: " + path.string() + ": " + cause;
    CHECK_THROWS_WITH_AS(save_npy(path, matrix()), message.c_str(), Error);
  };
  check(folder / "missing/x.npy", "No such file or directory");
  check("", "No such file or directory");
  check(folder.path(), "Is a directory");
  check(folder / "loop", "Too many levels of symbolic links");
  CHECK(folder.entry_count() == 1);
}

}  // namespace
