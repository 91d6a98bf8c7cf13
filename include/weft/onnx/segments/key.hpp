#pragma once

#include <cstddef>
#include <ranges>
#include <string>
#include <type_traits>

#include <weft/onnx/arrays.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Facts in a row, as bytes to compare. A list brings its length.
struct Key {
  /// Tensors with more are data, which will hardly come again.
  static constexpr Index most_elements = 64;

  template <class... Ts>
  void add(const Ts&... facts) {
    (add_one(facts), ...);
  }

  /// Without their shape or type.
  void add_values(const graph::NodePtr& node) {
    // Evaluating would turn a scalar into memory.
    const void* const address = node->is(graph::Operator::Kind::constant)
                                    ? node->op->attributes()
                                    : graph::evaluated(node).address;
    const Index size = node->shape().product() * info_of(node->dtype).size;
    if (size > 0) bytes.append(static_cast<const char*>(address), static_cast<std::size_t>(size));
  }

  std::string bytes;

 private:
  template <class T>
  void add_one(const T& fact) {
    if constexpr (std::ranges::range<T>) {
      add_one(std::ranges::size(fact));
      for (const auto& item : fact) add_one(item);
    } else {
      static_assert(std::is_scalar_v<T>);
      // NOLINTNEXTLINE(bugprone-sizeof-expression)
      bytes.append(reinterpret_cast<const char*>(&fact), sizeof(T));
    }
  }
};

}  // namespace weft::detail::inline WEFT_ABI::onnx
