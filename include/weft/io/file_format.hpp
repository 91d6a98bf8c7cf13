#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <weft/core/error.hpp>
#include <weft/io/blob.hpp>

// Tells what a file is, so that a loader which was given the wrong one can say what to do.
namespace weft::detail {

struct FileFormat {
  std::string_view name;
  std::string_view remedy;

  bool operator==(const FileFormat&) const = default;
};

namespace formats {

inline constexpr FileFormat npy{"an .npy file", "read it with load_npy"};
inline constexpr FileFormat zip{"a zip archive such as .npz", "read it with load_npz"};
inline constexpr FileFormat safetensors{"a safetensors file", "read it with load_safetensors"};
inline constexpr FileFormat shard_index{"an index of shards", "read it with load_safetensors"};
inline constexpr FileFormat onnx{"ONNX", "read it with load_onnx"};
inline constexpr FileFormat json{"JSON text", "if it describes a chip, read it with load_chip"};
inline constexpr FileFormat lfs_pointer{"a Git LFS pointer",
                                        "fetch the file itself with `git lfs pull`"};
inline constexpr FileFormat pytorch{
    "a PyTorch checkpoint",
    "in Python, save its weights with safetensors.torch.save_file or export it with torch.onnx"};
inline constexpr FileFormat pickle{
    "a Python pickle such as an older PyTorch checkpoint",
    "in Python, save its arrays as safetensors or .npz, or export it to ONNX"};
inline constexpr FileFormat web_page{"a web page",
                                     "download the file itself, not the page that shows it"};
inline constexpr FileFormat gzip{"a gzip file", "unpack it first"};
inline constexpr FileFormat gguf{"a GGUF file", "use the model's safetensors or ONNX release"};
inline constexpr FileFormat hdf5{"an HDF5 file", "in Python, save its arrays as .npz"};

}  // namespace formats

/// A guess from the bytes at both ends.
inline std::optional<FileFormat> format_of(const Blob& file) {
  constexpr Index sample_bytes = 4096;
  // Fewer bytes may be the start of any safetensors file.
  if (file.size() <= 8) return std::nullopt;
  const auto sample = [&](bool is_last) {
    std::string bytes(static_cast<std::size_t>(std::min(file.size(), sample_bytes)), '\0');
    file.read(is_last ? file.size() - std::ssize(bytes) : 0, bytes.data(), std::ssize(bytes));
    return bytes;
  };
  const std::string head = sample(false);
  const auto holds = [&](std::string_view text) { return head.find(text) != std::string::npos; };

  // First, since the length with which it starts may look like any short signature.
  if (head.substr(4, 5) == std::string_view("\0\0\0\0{", 5)) return formats::safetensors;
  if (head.starts_with("version https://git-lfs")) return formats::lfs_pointer;
  if (head.starts_with("\x93NUMPY")) return formats::npy;
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) {
    const bool is_pickled = (head + sample(true)).find("/data.pkl") != std::string::npos;
    return is_pickled && !holds("\x93NUMPY") ? formats::pytorch : formats::zip;
  }
  if (head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) return formats::pickle;
  if (head.starts_with("\x1F\x8B\x08")) return formats::gzip;
  if (head.starts_with("GGUF")) return formats::gguf;
  if (head.starts_with("\x89HDF")) return formats::hdf5;
  // Protobuf's tag of ir_version, its value, and the tag of another field of a model.
  if (head[0] == '\x08' &&
      std::string_view("\x12\x1A\x22\x28\x32\x3A\x42").find(head[2]) != std::string_view::npos) {
    return formats::onnx;
  }

  const std::size_t start = head.find_first_not_of("\xEF\xBB\xBF \t\r\n");
  if (start == std::string::npos || head.find('\0') != std::string::npos) return std::nullopt;
  if (head[start] == '{') return holds("\"weight_map\":") ? formats::shard_index : formats::json;
  if (head[start] == '<' && (holds("<html") || holds("<HTML"))) return formats::web_page;
  return std::nullopt;
}

inline std::string wrong_format(const FileFormat& found, std::string_view wanted) {
  return join(found.name, ", not ", wanted, "; ", found.remedy);
}

/// Returns `parse()`. Only if that fails is the format guessed, so no valid file is ever refused
/// for its looks.
template <std::invocable Parse>
auto parse_as(const FileFormat& wanted, const Blob& file, const Parse& parse) {
  try {
    return parse();
  } catch (const Error&) {
    const std::optional<FileFormat> found = format_of(file);
    if (found && *found != wanted) file.refuse(wrong_format(*found, wanted.name));
    throw;
  }
}

}  // namespace weft::detail
