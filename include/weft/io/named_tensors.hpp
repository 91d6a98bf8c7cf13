#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/isa.hpp>
#include <weft/io/held_values.hpp>
#include <weft/io/members.hpp>

namespace weft {
namespace detail {

/// Whether Python can decode `text`: no stray bytes, overlong forms or surrogates.
inline bool is_utf8(std::string_view text) {
  constexpr std::array<std::uint32_t, 5> least_of_length{0, 0, 0x80, 0x800, 0x10000};
  for (std::size_t next = 0; next < text.size();) {
    const auto lead = static_cast<std::uint8_t>(text[next++]);
    const auto length = static_cast<std::size_t>(std::countl_one(lead));
    if (length == 0) continue;
    if (length == 1 || length > 4 || length - 1 > text.size() - next) return false;
    std::uint32_t code = lead & (0x7FU >> length);
    for (std::size_t i = 1; i < length; ++i) {
      const auto byte = static_cast<std::uint8_t>(text[next++]);
      if (std::countl_one(byte) != 1) return false;
      code = code << 6U | (byte & 0x3FU);
    }
    const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    if (code < least_of_length[length] || code > 0x10FFFF || is_surrogate) return false;
  }
  return true;
}

struct NamedValues {
  template <OperandOrForeign X, class Isa = ThisIsa>
  NamedValues(std::string tensor_name, X&& x)
      : name(std::move(tensor_name)), values(hold_values(std::forward<X>(x))) {}

  std::string name;
  HeldValues values;
};

/// A map or a list of pairs, from names to operands.
template <class Range>
concept NamedRange = requires(const Range& range) {
  { (*range.begin()).first } -> std::convertible_to<std::string_view>;
  requires OperandOrForeign<decltype(((*range.begin()).second))>;
};

}  // namespace detail

inline namespace WEFT_ISA {

/// What to save in one file: `{{"w", w}, {"b", b + 1}}`, or a map from names to tensors or Arrays.
/// Expressions are evaluated at once; named tensors and row-major views are borrowed.
class NamedTensors {
 public:
  NamedTensors() = default;
  NamedTensors(std::initializer_list<detail::NamedValues> entries) : entries_(entries) {}

  template <detail::NamedRange Range>
  NamedTensors(const Range& entries) {
    for (auto&& entry : entries) {
      std::string name(entry.first);
      add(std::move(name), std::forward<decltype(entry)>(entry).second);
    }
  }

  template <OperandOrForeign X>
  void add(std::string name, X&& values) {
    entries_.emplace_back(std::move(name), std::forward<X>(values));
  }

 private:
  /// The entries, if a file can hold them.
  friend const std::vector<detail::NamedValues>& checked_entries(const NamedTensors& tensors,
                                                                 std::string_view label) {
    if (std::ssize(tensors.entries_) > detail::max_members) {
      detail::fail(label, ": a file may hold at most ", detail::max_members, " tensors");
    }
    std::set<std::string_view> seen;
    for (const auto& [name, values] : tensors.entries_) {
      values.lease.check();
      if (!detail::is_utf8(name)) {
        detail::fail(label, ": the name ", detail::quoted_name(name), " is not UTF-8");
      }
      if (!seen.insert(name).second) {
        detail::fail(label, ": two tensors are named ", detail::quoted_name(name));
      }
    }
    return tensors.entries_;
  }

  std::vector<detail::NamedValues> entries_;
};

}  // namespace WEFT_ISA
}  // namespace weft
