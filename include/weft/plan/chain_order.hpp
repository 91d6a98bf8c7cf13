#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <weft/core/index.hpp>

namespace weft::detail {

/// An order in which to multiply a chain of at most K matrices.
template <std::size_t K>
struct ChainOrder {
  /// The product of the factors from `first` to `last`, from `factor(i)` and `multiply(left,
  /// right)`. It asks for the factors from left to right.
  template <class Factor, class Multiply>
  [[gnu::noinline]] auto product(std::size_t first, std::size_t last, const Factor& factor,
                                 const Multiply& multiply) const {
    if (first == last) return factor(first);
    const auto left = product(first, cuts[first][last], factor, multiply);
    return multiply(left, product(cuts[first][last] + 1U, last, factor, multiply));
  }

  friend bool operator==(const ChainOrder&, const ChainOrder&) = default;

  /// The last factor of the left operand, in the product of those from one index to the other.
  std::array<std::array<std::uint8_t, K>, K> cuts{};
};

/// The extents of a chain, and what its orders cost. Either tier reports its expression to it,
/// factor by factor from the left, and each product after its operands.
template <std::size_t K>
class ChainCosts {
 public:
  using Part = std::pair<std::size_t, std::size_t>;  // Its first factor and its last.

  /// The first factor may be a row vector and the last a column vector.
  Part add_factor(IndexSpan shape) {
    const std::size_t i = count_++;
    if (i == 0) extents_[0] = shape.size() == 1 ? 1 : static_cast<double>(shape.front());
    extents_[i + 1] = shape.size() == 1 && i > 0 ? 1 : static_cast<double>(shape.back());
    has_empty_factor_ = has_empty_factor_ || shape.back() == 0 || shape.front() == 0;
    return {i, i};
  }

  Part add_product(Part left, Part right) {
    written.cuts[left.first][right.second] = static_cast<std::uint8_t>(left.second);
    written_cost_ += multiplications(left.first, left.second, right.second);
    return {left.first, right.second};
  }

  /// An empty factor would make the order decide whether a NaN reaches the result.
  /// Planning another order and checking its range cost as much as a thousand multiplications, so a
  /// smaller gain must at least halve the work.
  bool has_cheaper_order() const {
    constexpr double planning = 1000;
    const double gain = has_empty_factor_ ? 0 : written_cost_ - cheapest().second;
    return gain > 0 && gain >= std::min(planning, written_cost_ / 2);
  }

  /// The cheapest order, and its cost in multiplications.
  std::pair<ChainOrder<K>, double> cheapest() const {
    ChainOrder<K> order;
    std::array<std::array<double, K>, K> costs{};
    // Three factors are the common case, and unrolled they stay in registers.
#pragma GCC unroll 2
    for (std::size_t length = 1; length < count_; ++length) {
#pragma GCC unroll 2
      for (std::size_t last = length; last < count_; ++last) {
        const std::size_t first = last - length;
#pragma GCC unroll 2
        for (std::size_t at = first; at < last; ++at) {
          const double total =
              costs[first][at] + costs[at + 1][last] + multiplications(first, at, last);
          if (at > first && total >= costs[first][last]) continue;
          costs[first][last] = total;
          order.cuts[first][last] = static_cast<std::uint8_t>(at);
        }
      }
    }
    return {order, costs[0][count_ - 1]};
  }

  ChainOrder<K> written;

 private:
  double multiplications(std::size_t first, std::size_t at, std::size_t last) const {
    return extents_[first] * extents_[at + 1] * extents_[last + 1];
  }

  std::array<double, K + 1> extents_{};  // Matrix i is extents_[i] by extents_[i + 1].
  std::size_t count_ = 0;
  double written_cost_ = 0;
  bool has_empty_factor_ = false;
};

}  // namespace weft::detail
