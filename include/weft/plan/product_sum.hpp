#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <string_view>

#include <weft/kernels/math/primitives.hpp>
#include <weft/plan/product_stage.hpp>
#include <weft/plan/schedule.hpp>

// Sums of scaled products, which accumulate in one buffer wherever that is safe.
namespace weft::detail::inline WEFT_ABI {

inline constexpr std::size_t most_scaling_steps = 4;

template <class T>
struct ScalingStep {
  T value{1};
  bool divides = false;
};

/// BLAS skips its operands when alpha is zero, and would lose their NaNs.
template <class T>
bool suits_gemm(T alpha) {
  if constexpr (std::floating_point<T>) return __builtin_isnormal(alpha);
  return true;
}

/// The scalars around a product, innermost first. They stay apart, because their product alone may
/// overflow where applying them in turn does not.
template <class T, std::size_t Steps = 0>
struct Coefficient {
  using Step = ScalingStep<T>;

  std::array<Step, Steps> steps{};
  bool negative = false;

  [[gnu::always_inline]] Coefficient negated() const { return {steps, !negative}; }
  [[gnu::always_inline]] Coefficient<T, Steps + 1> around(Step inner) const {
    Coefficient<T, Steps + 1> longer{{inner}, negative};
    for (std::size_t i = 0; i != Steps; ++i) longer.steps[i + 1] = steps[i];
    return longer;
  }
  /// One type for every number of steps.
  Coefficient<T, most_scaling_steps> padded() const {
    Coefficient<T, most_scaling_steps> all{{}, negative};
    std::copy_n(steps.data(), Steps, all.steps.data());
    return all;
  }

  template <class V>
  [[gnu::always_inline]] V scale(V value) const {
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
};

/// Has the product that was just added, which gives `product`, multiply that by `alpha`; and with
/// `onto`, which fills a buffer that may be overwritten, add it to that. Returns false if it
/// cannot.
template <class T>
[[gnu::noinline]] bool fold_into_product(Schedule& schedule, const Value& product, T alpha,
                                         const Value* onto) {
  const std::size_t last = schedule.stages.size() - 1;
  if (!suits_gemm(alpha) || product.buffer == nullptr || product.buffer->first_write != last ||
      schedule.stages[last]->kind != Stage::Kind::product || !product.fills_buffer()) {
    return false;
  }
  auto& stage = static_cast<ProductStage<T>&>(*schedule.stages[last]);
  if (onto != nullptr) {
    if (!have_same_extents(*onto, product) || may_overlap(*onto, stage.inputs())) return false;
    constexpr T one{1};
    stage.accumulate(&one);
    stage.output().buffer = onto->buffer;
    Schedule::note_write(*onto, last);
  }
  stage.alpha = alpha;
  return true;
}

/// The body of a loop that adds a scaled product which could not add itself.
template <class T>
struct AddProduct {
  static constexpr std::string_view name = "scale";
  static constexpr bool takes_batches = true;

  template <class V>
  V operator()(V total, V product) const {
    return wrapping_add(total, factor.scale(product));
  }

  Coefficient<T, most_scaling_steps> factor;
};

/// The sum of the products that are handed to it as they are planned.
template <class T>
class ProductSum {
 public:
  explicit ProductSum(Schedule& schedule) : schedule_(schedule) {}

  /// `is_plain` says that the factor is one.
  template <std::size_t Steps>
  [[gnu::always_inline]] void add(const Value& product, const Coefficient<T, Steps>& factor,
                                  bool is_plain) {
    const bool is_first = total_ == nullptr;
    if ((is_first && is_plain) ||
        (is_private(product) && (is_first || is_private(*total_)) &&
         fold_into_product(schedule_, product, factor.scale(T{1}), total_))) {
      if (is_first) total_ = &product;
    } else {
      add_by_loop(product, factor.padded());
    }
  }

  /// The first product that was added must still be there.
  const Value& total() const { return *total_; }

 private:
  static bool is_private(const Value& value) {
    const Buffer* const buffer = value.buffer;
    return buffer != nullptr && !buffer->pinned && buffer->unplanned_reads == 0 &&
           buffer->reads == 0 && value.fills_buffer();
  }

  [[gnu::cold, gnu::noinline]] void add_by_loop(const Value& product,
                                                const Coefficient<T, most_scaling_steps>& factor) {
    // Adding this changes no value, not even a negative zero.
    static constexpr T nothing = static_cast<T>(-0.0);
    const Value before = total_ != nullptr ? *total_ : Value::scalar(nothing);
    total_ = &schedule_.keep<Value>(
        schedule_.temporary(dtype_of<T>, broadcast_shapes("add", before.shape(), product.shape()),
                            {"a sum of products"}));
    using Program = Apply<AddProduct<T>, BodyInput<T>, BodyInput<T>>;
    const auto& op = schedule_.keep<AddProduct<T>>(AddProduct<T>{factor});
    schedule_.add_loop(erase(schedule_.keep<Program>(Program{op, {}})),
                       schedule_.values({*total_, before, product}));
  }

  Schedule& schedule_;
  const Value* total_ = nullptr;
};

}  // namespace weft::detail::inline WEFT_ABI
