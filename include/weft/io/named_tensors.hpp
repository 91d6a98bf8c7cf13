#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/locale/utf.hpp>

#include <weft/core/isa.hpp>
#include <weft/io/held_values.hpp>
#include <weft/io/members.hpp>

namespace weft {
namespace detail {

/// Whether Python can decode `text`: no stray bytes, overlong forms or surrogates.
inline bool is_utf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  for (auto next = text.begin(); next != text.end();) {
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(next, text.end()))) return false;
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

inline namespace WEFT_ABI {

/// An entry of such a range.
template <class Pair>
NamedValues named_values(Pair&& entry) {
  std::string name(entry.first);
  return {std::move(name), std::forward<Pair>(entry).second};
}

class TensorsToSave;

}  // namespace WEFT_ABI

}  // namespace detail

inline namespace WEFT_ABI {

/// What to save in one file: `{{"w", w}, {"b", b + 1}}`, or a map from names to tensors or Arrays.
/// It keeps the values as they are when they are added, so named tensors and views are copied.
class NamedTensors {
 public:
  NamedTensors() = default;
  NamedTensors(std::initializer_list<detail::NamedValues> entries) {
    for (const detail::NamedValues& entry : entries) keep(entry);
  }

  template <detail::NamedRange Range>
  NamedTensors(const Range& entries) {
    for (auto&& entry : entries) keep(detail::named_values(std::forward<decltype(entry)>(entry)));
  }

  template <OperandOrForeign X>
  void add(std::string name, X&& values) {
    keep({std::move(name), std::forward<X>(values)});
  }

 private:
  friend detail::TensorsToSave;

  void keep(detail::NamedValues entry) {
    if (entry.values.may_change) entry.values = detail::copy_of(entry.values);
    entries_.push_back(std::move(entry));
  }

  std::vector<detail::NamedValues> entries_;
};

}  // namespace WEFT_ABI

namespace detail::inline WEFT_ABI {

/// The parameter of a saving function: NamedTensors, or anything that they can be made from. It
/// lasts only for the call, and so borrows what they would copy.
class TensorsToSave {
 public:
  TensorsToSave() = default;
  TensorsToSave(std::initializer_list<NamedValues> entries) : entries_(entries) {}
  TensorsToSave(const NamedTensors& tensors) : entries_(tensors.entries_) {}

  template <NamedRange Range>
  TensorsToSave(const Range& entries) {
    for (auto&& entry : entries)
      entries_.push_back(named_values(std::forward<decltype(entry)>(entry)));
  }

  /// The entries, if a file can hold them.
  const std::vector<NamedValues>& checked(std::string_view label) const {
    if (std::ssize(entries_) > max_members)
      fail(label, ": a file may hold at most ", max_members, " tensors");
    std::set<std::string_view> seen;
    for (const auto& [name, values] : entries_) {
      values.lease.check();
      if (!is_utf8(name)) fail(label, ": the name ", quoted_name(name), " is not UTF-8");
      if (!seen.insert(name).second) fail(label, ": two tensors are named ", quoted_name(name));
    }
    return entries_;
  }

 private:
  std::vector<NamedValues> entries_;
};

}  // namespace detail::inline WEFT_ABI
}  // namespace weft
