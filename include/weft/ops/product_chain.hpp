#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <string_view>

#include <weft/ops/products.hpp>
#include <weft/plan/chain_stage.hpp>

namespace weft::detail::inline WEFT_ABI::ops {

/// The product of three to K matrices, none empty, in the cheapest order. The ends may be vectors.
template <std::size_t K>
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

  /// A rule makes it of products whose shapes were checked, so only its ends matter.
  template <std::size_t M, std::size_t A, std::size_t... Later>
  static bool fixed_shape(Shape<M>& result, const Shape<A>& first, const Shape<Later>&... later) {
    if constexpr (M > 0) ((result.back() = later.back()), ...);
    if constexpr (A == 2) result.front() = first.front();
    return true;
  }

  template <class T, std::same_as<Value>... Values>
  Value plan(Schedule& schedule, IndexSpan /*shape*/, const Values&... factors) const {
    return plan_list<T>(schedule, std::array{factors...});
  }

  template <class T>
  Value plan_list(Schedule& schedule, std::span<const Value> factors) const {
    const std::size_t count = factors.size();
    ChainCosts<K> costs;
    for (const Value& factor : factors) costs.add_factor(factor.extents());
    [[maybe_unused]] auto& inner = schedule.keep<std::array<const bool*, K>>();
    std::size_t done = 0;
    const auto multiply = [&](const Value& a, const Value& b) {
      const Shape<2> extents{a.extents().front(), b.extents().back()};
      const IndexSpan shape = IndexSpan(extents).subspan(2 - a.rank, a.rank + b.rank - 2);
      const bool is_checked_last = std::floating_point<T> && done + 2 == count;
      const std::span<Value> operands = schedule.values(is_checked_last ? 3 + count : 3);
      operands[0] = schedule.temporary(dtype_of<T>, shape, {"result of ", name});
      operands[1] = a;
      operands[2] = b;
      if constexpr (!std::floating_point<T>) {
        schedule.add(schedule.keep<GemmStage<T>>(operands));
      } else if (is_checked_last) {
        std::ranges::copy(factors, operands.begin() + 3);
        schedule.add(schedule.keep<chains::LastStage<T, K>>(operands, written,
                                                            std::span(inner.data(), done)));
      } else {
        auto& stage = schedule.keep<chains::InnerStage<T>>(operands);
        inner[done++] = &stage.left_range;
        schedule.add(stage);
      }
      return operands[0];
    };
    return costs.cheapest().first.product(
        0, count - 1, [&](std::size_t i) { return factors[i]; }, multiply);
  }

  friend bool operator==(const ProductChain&, const ProductChain&) = default;

  ChainOrder<K> written;
};

}  // namespace weft::detail::inline WEFT_ABI::ops
