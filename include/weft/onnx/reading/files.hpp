#pragma once

#include <filesystem>
#include <fstream>
#include <system_error>

#include <weft/onnx/messages.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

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

}  // namespace weft::detail::inline WEFT_ABI::onnx
