#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/kernels/math/primitives.hpp>
#include <weft/ops/map.hpp>
#include <weft/plan/product_stage.hpp>
#include <weft/plan/schedule.hpp>

// The one form that sums of products are brought to: ProductSum(products...), to which each other
// term is added by an AddScaled.
namespace weft::detail::inline WEFT_ISA {

/// The scalars around a product, innermost first. They stay apart, because their product alone may
/// overflow where applying them in turn does not.
template <class T>
struct Coefficient {
  static constexpr std::size_t most_steps = 4;

  struct Step {
    T value{1};
    bool divides = false;
    friend bool operator==(const Step&, const Step&) = default;
  };

  std::array<Step, most_steps> steps{};
  bool negative = false;

  Coefficient negated() const { return {steps, !negative}; }
  Coefficient around(Step inner) const { return {{inner, steps[0], steps[1], steps[2]}, negative}; }

  template <class V>
  V scale(V value) const {
    for (const Step& step : steps) {
      if constexpr (std::floating_point<T>) {
        value = step.divides ? math::divide(value, V(step.value)) : value * V(step.value);
        value = rounded(value);
      } else {
        value = wrapping_multiply(value, step.value);
      }
    }
    return negative ? wrapping_multiply(value, V(static_cast<T>(-1))) : value;
  }

  /// BLAS skips its operands when alpha is zero, and would lose their NaNs.
  bool suits_gemm() const {
    if constexpr (std::floating_point<T>) return __builtin_isnormal(scale(T{1}));
    return true;
  }

  friend bool operator==(const Coefficient&, const Coefficient&) = default;
};

namespace ops {

/// a + beta * b. Where b is the destination, the kernel that makes a can take this over.
template <class T>
struct AddScaled : Map {
  static constexpr std::string_view name = "add";
  static constexpr bool adds_scaled = true;

  template <class V>
  V operator()(V a, V b) const {
    return wrapping_add(a, rounded(wrapping_multiply(V(beta), b)));
  }
  friend bool operator==(const AddScaled& a, const AddScaled& b) { return a.beta == b.beta; }

  T beta;
};

/// The sum of K scaled products. It is planned as a loop over K temporaries, which
/// fold_product_sums replaces by gemms that accumulate into one, wherever that is safe.
template <class T, std::size_t K>
struct ProductSum {
  static constexpr std::string_view name = "scale";
  static constexpr OpKind kind = OpKind::opaque;
  static constexpr bool takes_batches = true;

  template <std::size_t... Ranks>
  static constexpr std::size_t rank() {
    return std::max({Ranks...});
  }

  template <class... Shapes>
  static Dims shape(Dims first, const Shapes&... others) {
    ((first = broadcast_shapes("add", first, others)), ...);
    return first;
  }

  template <class V, class... Vs>
  V operator()(V first, Vs... others) const {
    V total = coefficients[0].scale(first);
    [[maybe_unused]] std::size_t k = 0;
    ((total = wrapping_add(total, coefficients[++k].scale(others))), ...);
    return total;
  }

  template <class, class... Values>
  Value plan(Schedule& schedule, const Dims& shape, const Values&... products) const {
    using Program = Apply<ProductSum, std::conditional_t<true, Input<T>, Values>...>;
    const Value result = schedule.temporary(dtype_of<T>, shape, {"a sum of products"});
    Loop& loop = schedule.add_loop(erase(schedule.keep<Program>(Program{*this, {}})),
                                   schedule.values({result, products...}));
    loop.fold = {this, &fold};
    return result;
  }

  /// Gives the product stages their coefficients, or returns false.
  static bool fold(const void* self, std::span<Stage* const> products) {
    const auto& factors = static_cast<const ProductSum*>(self)->coefficients;
    for (const Coefficient<T>& factor : factors) {
      if (!factor.suits_gemm()) return false;
    }
    for (std::size_t k = 0; k < K; ++k) {
      auto& product = static_cast<ProductStage<T>&>(*products[k]);
      const T one{1};
      product.alpha = factors[k].scale(one);
      if (k > 0) product.accumulate(&one);
    }
    return true;
  }

  friend bool operator==(const ProductSum&, const ProductSum&) = default;

  std::array<Coefficient<T>, K> coefficients;
};

}  // namespace ops
}  // namespace weft::detail::inline WEFT_ISA
