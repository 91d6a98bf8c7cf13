#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <weft/onnx/value.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

struct Graph;

using Texts = std::vector<std::string>;

/// A monostate stands for the kinds that no supported operator reads.
using Attribute = std::variant<std::monostate, Index, double, std::string, Integers, Reals, Texts,
                               OnnxValue, std::shared_ptr<Graph>>;

/// A node's attributes. Reading one as another kind throws, as does a missing one with no fallback.
class Attributes {
 public:
  bool has(std::string_view name) const { return all.contains(name); }

  Index integer(std::string_view name) const { return get<Index>(name, "an integer"); }
  Index integer(std::string_view name, Index fallback) const {
    return has(name) ? integer(name) : fallback;
  }
  bool flag(std::string_view name, bool fallback = false) const {
    const Index value = integer(name, fallback ? 1 : 0);
    if (value != 0 && value != 1) unsupported(name, " = ", value);
    return value == 1;
  }

  double real(std::string_view name) const { return get<double>(name, "a float"); }
  double real(std::string_view name, double fallback) const {
    return has(name) ? real(name) : fallback;
  }

  const std::string& text(std::string_view name) const {
    return get<std::string>(name, "a string");
  }
  /// One of `options`, of which the first is the default.
  std::string_view choice(std::string_view name,
                          std::initializer_list<std::string_view> options) const {
    for (const std::string_view option : options) {
      if (!has(name) || text(name) == option) return option;
    }
    unsupported(name, " = ", quote(text(name)));
  }

  /// A missing list is empty.
  Integers integers(std::string_view name) const { return list<Integers>(name, "integers"); }
  Reals reals(std::string_view name) const { return list<Reals>(name, "floats"); }
  Texts texts(std::string_view name) const { return list<Texts>(name, "strings"); }

  const OnnxValue& tensor(std::string_view name) const { return get<OnnxValue>(name, "a tensor"); }
  const Graph& graph(std::string_view name) const {
    return *get<std::shared_ptr<Graph>>(name, "a graph");
  }

  std::map<std::string, Attribute, std::less<>> all;

 private:
  template <class T>
  const T& get(std::string_view name, const char* kind) const {
    const auto found = all.find(name);
    if (found == all.end()) fail("attribute ", name, " is missing");
    const T* const value = std::get_if<T>(&found->second);
    if (value == nullptr) fail("attribute ", name, " must be ", kind);
    return *value;
  }
  template <class List>
  List list(std::string_view name, const char* kind) const {
    return has(name) ? get<List>(name, kind) : List{};
  }
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
