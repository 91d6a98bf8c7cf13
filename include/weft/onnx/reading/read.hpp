#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include <weft/core/linkage.hpp>
#include <weft/onnx/document.hpp>

// The only way to what reading/ defines, so that nothing else includes protobuf.
namespace weft::detail::inline WEFT_ABI::onnx {

WEFT_COMPILED Document read_document(const std::filesystem::path& path,
                                     bool allows_absent_weights = false);
WEFT_COMPILED Document read_document(std::span<const std::byte> bytes);

/// A file that holds one TensorProto, as the data of ONNX's test cases do.
WEFT_COMPILED OnnxValue read_tensor(const std::filesystem::path& path);

}  // namespace weft::detail::inline WEFT_ABI::onnx
