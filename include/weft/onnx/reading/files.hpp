#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>

#include <weft/onnx/messages.hpp>

namespace weft::detail::inline WEFT_ISA::onnx {

/// A regular file, open for reading. Opening a pipe would wait for a writer.
struct RegularFile {
  explicit RegularFile(const std::filesystem::path& path) {
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error))
      fail(error ? error.message() : "not a regular file");
    size = static_cast<Index>(std::filesystem::file_size(path, error));
    stream.open(path, std::ios::binary);
    if (error || !stream) fail("the file cannot be opened for reading");
  }

  Index size = 0;
  std::ifstream stream;
};

/// The file at `location`, which must lie in or below `folder` once links are followed.
inline std::filesystem::path file_within(const std::filesystem::path& folder,
                                         const std::string& location) {
  if (location.empty() || location.find('\0') != std::string::npos) fail("not a file name");
  const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  if (relative.is_absolute() || *relative.begin() == "..") fail("it is outside the model's folder");

  std::error_code error;
  const std::filesystem::path root = std::filesystem::canonical(folder, error);
  if (error) fail(error.message());
  std::filesystem::path file = std::filesystem::canonical(root / relative, error);
  if (error) fail(error.message());
  if (std::mismatch(root.begin(), root.end(), file.begin(), file.end()).first != root.end())
    fail("it links to a place outside the model's folder");
  return file;
}

}  // namespace weft::detail::inline WEFT_ISA::onnx
