#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include <weft/core/error.hpp>
#include <weft/core/isa.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Text from a model, fit for a message: on one line, and of a bounded length.
inline std::string printable(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string result;
  for (const char letter : text.substr(0, longest)) {
    const auto code = static_cast<unsigned char>(letter);
    result += code < 0x20 || code == 0x7F ? '?' : letter;
  }
  return text.size() > longest ? result + "..." : result;
}

inline std::string quote(std::string_view name) { return join("'", printable(name), "'"); }

/// `lead` and the first few names, or nothing if there are none.
inline std::string listing(std::string_view lead, std::span<const std::string> names) {
  constexpr std::size_t most_listed = 6;
  std::string list;
  for (std::size_t k = 0; k < std::min(names.size(), most_listed); ++k)
    list += join(k == 0 ? lead : ", ", quote(names[k]));
  return names.size() > most_listed ? join(list, " and ", names.size() - most_listed, " more")
                                    : list;
}

/// Refuses what is valid ONNX but beyond weft. Every such message says "not supported".
template <class... Pieces>
[[noreturn]] void unsupported(const Pieces&... what) {
  throw Error(join("not supported: ", what...));
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
