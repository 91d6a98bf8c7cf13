#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <weft/core/index.hpp>

namespace weft::detail {

/// An order in which to multiply a chain of at most K matrices.
template <std::size_t K>
class ChainOrder {
 public:
  ChainOrder() = default;

  /// The cheapest order. The first factor may be a row vector and the last a column vector.
  explicit ChainOrder(std::span<const IndexSpan> shapes) {
    const std::size_t count = shapes.size();
    // Matrix i is extents[i] by extents[i + 1].
    std::array<double, K + 1> extents{};
    for (std::size_t i = 0; i < count; ++i) extents[i + 1] = static_cast<double>(shapes[i].back());
    extents[0] = shapes.front().size() == 1 ? 1 : static_cast<double>(shapes.front()[0]);
    if (shapes.back().size() == 1) extents[count] = 1;
    std::array<std::array<double, K>, K> costs{};
    for (std::size_t length = 1; length < count; ++length) {
      for (std::size_t first = 0, last = length; last < count; ++first, ++last) {
        for (std::size_t at = first; at < last; ++at) {
          const double total = costs[first][at] + costs[at + 1][last] +
                               extents[first] * extents[at + 1] * extents[last + 1];
          if (at > first && total >= costs[first][last]) continue;
          costs[first][last] = total;
          cut(first, last, at);
        }
      }
    }
    cost = costs[0][count - 1];
  }

  /// Has the factors from `first` to `at` multiply those after them, up to `last`.
  void cut(std::size_t first, std::size_t last, std::size_t at) {
    cuts_[first][last] = static_cast<std::uint8_t>(at);
  }
  std::size_t cut_of(std::size_t first, std::size_t last) const { return cuts_[first][last]; }

  /// Orders `count` factors, from `start` on, as `part` does its own.
  void adopt(const ChainOrder& part, std::size_t count, std::size_t start) {
    for (std::size_t first = 0; first < count; ++first) {
      for (std::size_t last = first + 1; last < count; ++last)
        cut(start + first, start + last, start + part.cut_of(first, last));
    }
    cost += part.cost;
  }

  /// The product of the factors from `first` to `last`, from `factor(i)` and `multiply(left,
  /// right)`.
  template <class Factor, class Multiply>
  auto product(std::size_t first, std::size_t last, const Factor& factor,
               const Multiply& multiply) const {
    if (first == last) return factor(first);
    const auto left = product(first, cut_of(first, last), factor, multiply);
    return multiply(left, product(cut_of(first, last) + 1, last, factor, multiply));
  }

  friend bool operator==(const ChainOrder&, const ChainOrder&) = default;

  double cost = 0;  // In multiplications.

 private:
  std::array<std::array<std::uint8_t, K>, K> cuts_{};
};

}  // namespace weft::detail
