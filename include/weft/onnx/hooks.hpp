#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <weft/core/isa.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// What a tool that times a model needs from the importer, on its own thread.
struct Hooks {
  /// Called after each node, with the serial of the first operation that it may have built, and
  /// whether its results are declared as 16-bit floats.
  std::function<void(const std::string& name, std::uint64_t first_serial, bool is_half)> imported;
  /// Weights whose external file does not exist get arbitrary values of moderate size.
  bool invents_absent_weights = false;
};

inline thread_local Hooks hooks;

}  // namespace weft::detail::inline WEFT_ABI::onnx
