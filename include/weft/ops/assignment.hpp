#pragma once

#include <cstdint>
#include <string_view>

#include <weft/ops/operation.hpp>

namespace weft::detail::inline WEFT_ABI::ops {

enum class Write : unsigned char {
  replace,  // =
  update,   // +=, -= and so on; the operand is the whole new value, `destination + right`.
  reduce,   // <<=
};

/// Writes its operand to `target`, and has the written values as its own.
template <class Target, Write Mode>
struct Assign {
  static constexpr std::string_view name = "assignment";
  static constexpr OpKind kind = OpKind::assignment;
  static constexpr Write write = Mode;

  friend bool operator==(const Assign& a, const Assign& b) { return a.id == b.id; }

  Target target;
  std::uint64_t id;  // Shared by copies, so that `u + u` writes once.
};

}  // namespace weft::detail::inline WEFT_ABI::ops
