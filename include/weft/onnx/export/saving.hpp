#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>
#include <vector>

#include <weft/io/output_file.hpp>
#include <weft/onnx/export/loading.hpp>
#include <weft/onnx/export/model_writer.hpp>
#include <weft/onnx/save.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::onnx::saving {

inline std::vector<std::byte> serialized(std::string_view operation, const OnnxModel::Named& inputs,
                                         const OnnxModel::Named& outputs,
                                         const SaveOptions& options) {
  try {
    const ::onnx::ModelProto model = ModelWriter().write(inputs, outputs, options.weights);
    std::vector<std::byte> bytes(model.ByteSizeLong());
    if (!model.SerializeToArray(bytes.data(), static_cast<int>(bytes.size())))
      fail("protobuf could not write the model");
    return bytes;
  } catch (const Error& error) {
    throw Error(join(operation, ": ", error.what()));
  }
}

}  // namespace detail::inline WEFT_ABI::onnx::saving

inline namespace WEFT_ABI {

WEFT_COMPILED void save_onnx(const std::filesystem::path& path, const OnnxModel::Named& inputs,
                             const OnnxModel::Named& outputs, const SaveOptions& options) {
  const std::vector<std::byte> bytes =
      detail::onnx::saving::serialized("save_onnx", inputs, outputs, options);
  detail::OutputFile file("save_onnx", path);
  file.write(bytes.data(), std::ssize(bytes));
  file.commit();
}

WEFT_COMPILED std::vector<std::byte> serialize_onnx(const OnnxModel::Named& inputs,
                                                    const OnnxModel::Named& outputs,
                                                    const SaveOptions& options) {
  return detail::onnx::saving::serialized("serialize_onnx", inputs, outputs, options);
}

}  // namespace WEFT_ABI
}  // namespace weft
