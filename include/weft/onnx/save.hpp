#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/graph.hpp>
#include <weft/onnx/model.hpp>

namespace weft {

namespace detail::inline WEFT_ABI::onnx {

using LoadedOperator = std::function<Arrays(const Arrays& inputs, const Arrays& after)>;
using OperatorLoader = std::function<LoadedOperator(std::span<const std::byte> parameters)>;

WEFT_COMPILED void register_loader(const std::string& name, OperatorLoader loader);

}  // namespace detail::inline WEFT_ABI::onnx

inline namespace WEFT_ABI {

struct SaveOptions {
  /// Arrays to store by value under these names. OnnxModel::weights gives the floating ones back.
  OnnxModel::Named weights = {};
};

/// Saves the computation that leads from `inputs` to `outputs`, for inputs of these shapes and
/// types. Any other value that it reads is stored with it. The file is replaced atomically.
WEFT_COMPILED void save_onnx(const std::filesystem::path& path, const OnnxModel::Named& inputs,
                             const OnnxModel::Named& outputs, const SaveOptions& options = {});

/// The bytes that save_onnx would write, for parse_onnx.
WEFT_COMPILED std::vector<std::byte> serialize_onnx(const OnnxModel::Named& inputs,
                                                    const OnnxModel::Named& outputs,
                                                    const SaveOptions& options = {});

/// Lets models that are loaded from now on hold the custom operator whose `save()` gave `name`. It
/// replaces an earlier loader of that name. `load(parameters)` is called as a file is read, on the
/// thread that reads it, and returns the operator or throws. The bytes may be anything: check them.
template <std::copy_constructible Load>
  requires std::invocable<const Load&, std::span<const std::byte>>
void add_loader(const std::string& name, Load load) {
  detail::onnx::register_loader(name, [load = std::move(load)](std::span<const std::byte> bytes) {
    return [op = load(bytes)](const Arrays& inputs, const Arrays& after) {
      return apply_custom(op, inputs, after);
    };
  });
}

}  // namespace WEFT_ABI
}  // namespace weft
