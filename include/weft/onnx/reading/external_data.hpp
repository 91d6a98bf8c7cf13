#pragma once

#include <onnx/onnx_pb.h>

#include <charconv>
#include <string>
#include <string_view>
#include <system_error>

#include <weft/onnx/messages.hpp>

// What a tensor says about data that lies in another file.
namespace weft::detail::inline WEFT_ABI::onnx {

inline bool is_external(const ::onnx::TensorProto& tensor) {
  return tensor.data_location() == ::onnx::TensorProto::EXTERNAL;
}

inline std::string external_entry(const ::onnx::TensorProto& tensor, std::string_view key,
                                  const std::string& fallback) {
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == key) return entry.value();
  }
  return fallback;
}

inline Index external_number(const ::onnx::TensorProto& tensor, std::string_view key,
                             Index fallback) {
  const std::string text = external_entry(tensor, key, std::to_string(fallback));
  Index number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 0)
    fail("its ", key, " ", quote(text), " is not a number of bytes");
  return number;
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
