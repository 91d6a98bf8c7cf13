#pragma once

#include <optional>
#include <string_view>

#include <weft/core/linkage.hpp>
#include <weft/onnx/table.hpp>

// The two domains of saved graphs. docs/saved-graphs.md describes them.
namespace weft::detail::inline WEFT_ABI::onnx {

/// Built-in operations without an exact counterpart. A file defines each one that it uses as a
/// function of standard operators, which is for other runtimes: weft reads the operation itself.
inline constexpr std::string_view own_domain = "weft";
inline constexpr std::string_view custom_domain = "weft.custom";

/// Of both domains. What a version has once meant never changes; any addition takes a new one.
inline constexpr Index own_version = 1;

inline bool is_own_domain(std::string_view domain) {
  return domain == own_domain || domain == custom_domain;
}

/// Throws if the node's domain is of a later version.
WEFT_COMPILED std::optional<OperatorEntry> find_own_operator(const ModelNode& node);

}  // namespace weft::detail::inline WEFT_ABI::onnx
