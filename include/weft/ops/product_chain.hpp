#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include <weft/ops/products.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The cheapest way to multiply a chain of at most K matrices.
template <std::size_t K>
class ChainOrder {
 public:
  /// The first factor may be a row vector and the last a column vector.
  explicit ChainOrder(std::span<const Dims> shapes) : count_(shapes.size()) {
    // Matrix i is extents[i] by extents[i + 1].
    std::array<double, K + 1> extents{};
    for (std::size_t i = 0; i < count_; ++i) extents[i + 1] = static_cast<double>(shapes[i].back());
    extents[0] = shapes.front().size() == 1 ? 1 : static_cast<double>(shapes.front()[0]);
    if (shapes.back().size() == 1) extents[count_] = 1;
    for (std::size_t length = 1; length < count_; ++length) {
      for (std::size_t first = 0, last = length; last < count_; ++first, ++last) {
        for (std::size_t cut = first; cut < last; ++cut) {
          const double cost = costs_[first][cut] + costs_[cut + 1][last] +
                              extents[first] * extents[cut + 1] * extents[last + 1];
          if (cut > first && cost >= costs_[first][last]) continue;
          costs_[first][last] = cost;
          cuts_[first][last] = cut;
        }
      }
    }
  }

  /// In multiplications.
  double cost() const { return costs_[0][count_ - 1]; }

  /// The whole product, from `factor(i)` and `multiply(left, right)`.
  template <class Factor, class Multiply>
  auto product(const Factor& factor, const Multiply& multiply) const {
    return product(factor, multiply, 0, count_ - 1);
  }

 private:
  template <class Factor, class Multiply>
  auto product(const Factor& factor, const Multiply& multiply, std::size_t first,
               std::size_t last) const {
    if (first == last) return factor(first);
    const auto left = product(factor, multiply, first, cuts_[first][last]);
    return multiply(left, product(factor, multiply, cuts_[first][last] + 1, last));
  }

  std::size_t count_;
  std::array<std::array<double, K>, K> costs_{};
  std::array<std::array<std::size_t, K>, K> cuts_{};
};

namespace ops {

/// The product of three or more matrices, in the cheapest order.
struct ProductChain {
  static constexpr std::string_view name = "dot";
  static constexpr OpKind kind = OpKind::contraction;

  template <std::size_t... Ranks>
  static constexpr std::size_t rank() {
    return (Ranks + ...) - 2 * (sizeof...(Ranks) - 1);
  }

  template <class... Shapes>
  static Dims shape(Dims first, const Shapes&... others) {
    ((first = Dot::shape(first, others)), ...);
    return first;
  }

  template <class T, class... Values>
  Value plan(Schedule& schedule, const Dims& /*shape*/, const Values&... values) const {
    const std::array factors{&values...};
    return ChainOrder<sizeof...(Values)>(std::array{values.shape()...})
        .product([&](std::size_t i) { return *factors[i]; },
                 [&](const Value& a, const Value& b) {
                   return add_matmul<T>(schedule, Dot::shape(a.shape(), b.shape()), a, b, name);
                 });
  }
};

}  // namespace ops
}  // namespace weft::detail::inline WEFT_ISA
