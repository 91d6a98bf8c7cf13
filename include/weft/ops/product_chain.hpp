#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include <weft/ops/products.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The cheapest way to multiply K matrices, where matrix i is extents[i] by extents[i + 1].
template <std::size_t K>
class ChainOrder {
 public:
  /// The first factor may be a row vector and the last a column vector.
  explicit ChainOrder(const std::array<Dims, K>& shapes) {
    std::array<double, K + 1> extents{};
    for (std::size_t i = 0; i + 1 < K; ++i) extents[i + 1] = static_cast<double>(shapes[i].back());
    extents[0] = shapes[0].size() == 1 ? 1 : static_cast<double>(shapes[0][0]);
    extents[K] = shapes[K - 1].size() == 1 ? 1 : static_cast<double>(shapes[K - 1][1]);
    for (std::size_t length = 1; length < K; ++length) {
      for (std::size_t first = 0, last = length; last < K; ++first, ++last) {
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
  double cost() const { return costs_[0][K - 1]; }

  /// The last factor of the left operand, in the outermost product of first..last.
  std::size_t cut(std::size_t first, std::size_t last) const { return cuts_[first][last]; }

 private:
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
    const ChainOrder<sizeof...(Values)> order({values.shape()...});
    const std::array factors{&values...};
    const auto multiply = [&](const auto& self, std::size_t first, std::size_t last) -> Value {
      if (first == last) return *factors[first];
      const Value left = self(self, first, order.cut(first, last));
      const Value right = self(self, order.cut(first, last) + 1, last);
      return add_matmul<T>(schedule, Dot::shape(left.shape(), right.shape()), left, right, name);
    };
    return multiply(multiply, 0, factors.size() - 1);
  }
};

}  // namespace ops
}  // namespace weft::detail::inline WEFT_ISA
