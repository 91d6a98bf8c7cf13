#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <string_view>

#include <weft/ops/products.hpp>
#include <weft/plan/chain_stage.hpp>

namespace weft::detail::inline WEFT_ISA::ops {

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

  template <class T, std::same_as<Value>... Values>
  Value plan(Schedule& schedule, const Dims& /*shape*/, const Values&... factors) const {
    return plan_list<T>(schedule, std::array{factors...});
  }

  template <class T>
  Value plan_list(Schedule& schedule, std::span<const Value> factors) const {
    const std::size_t count = factors.size();
    std::array<Dims, K> shapes;
    for (std::size_t i = 0; i < count; ++i) shapes[i] = factors[i].shape();
    [[maybe_unused]] auto& inner = schedule.keep<std::array<const bool*, K>>();
    [[maybe_unused]] std::size_t done = 0;
    const auto multiply = [&](const Value& a, const Value& b) {
      const Dims shape = Dot::shape(a.shape(), b.shape());
      if constexpr (!std::floating_point<T>) {
        return add_matmul<T>(schedule, shape, a, b, name);
      } else {
        const Value result = schedule.temporary(dtype_of<T>, shape, {"result of ", name});
        const std::span<Value> operands = matmul_operands(schedule, result, a, b);
        if (done + 2 < count) {
          auto& stage = schedule.keep<chains::InnerStage<T>>(operands);
          inner[done++] = &stage.left_range;
          schedule.add(stage);
        } else {
          schedule.add(schedule.keep<chains::LastStage<T, K>>(
              with_matrices(schedule, operands, factors), written, std::span(inner.data(), done)));
        }
        return result;
      }
    };
    return ChainOrder<K>({shapes.data(), count})
        .product(0, count - 1, [&](std::size_t i) { return factors[i]; }, multiply);
  }

  friend bool operator==(const ProductChain&, const ProductChain&) = default;

  ChainOrder<K> written;

 private:
  static std::span<Value> with_matrices(Schedule& schedule, std::span<const Value> operands,
                                        std::span<const Value> factors) {
    const std::span<Value> all = schedule.values(operands.size() + factors.size());
    std::ranges::copy(factors, std::ranges::copy(operands, all.begin()).out);
    if (factors.front().layout.rank() == 1) insert_unit_axis(all.subspan(operands.size(), 1), 0);
    if (factors.back().layout.rank() == 1) insert_unit_axis(all.last(1), 1);
    return all;
  }
};

}  // namespace weft::detail::inline WEFT_ISA::ops
