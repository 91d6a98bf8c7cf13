#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/io/file_stamp.hpp>
#include <weft/onnx/model.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Files under their absolute paths, as they were at some time.
using Stamps = std::map<std::filesystem::path, std::optional<FileStamp>>;

/// A batch normalization that was folded, by the names of the two initializers that took the
/// result. One is empty if that tensor is no initializer of the main graph.
struct FoldedNorm {
  std::string filters;
  std::string bias;
};

/// Where a model came from. Saving reads it again, since a Document has lost the model's form.
struct ModelSource {
  /// A model with external data that was saved.
  struct Saved {
    std::optional<FileStamp> stamp;
    std::filesystem::path data;
  };

  std::filesystem::path path;    // Empty if it came from memory.
  std::vector<std::byte> bytes;  // In that case, if they are kept.
  Stamps stamps;                 // Of the model and its external data.
  std::vector<FoldedNorm> folded_norms;
  std::map<std::filesystem::path, Saved> saved;
  std::mutex mutex;         // Saving changes the above.
  std::string absent_file;  // One that weights should have been in, if any.
};

/// OnnxModel::save, for a model whose weights are `own`.
WEFT_COMPILED void write_back(ModelSource& source, const OnnxModel::Named& own,
                              const OnnxModel::Named& given, const std::filesystem::path& path);

}  // namespace weft::detail::inline WEFT_ABI::onnx
