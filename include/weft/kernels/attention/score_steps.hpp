#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <limits>
#include <span>

#include <weft/kernels/attention/halves.hpp>
#include <weft/kernels/attention/mask_survey.hpp>
#include <weft/kernels/lane_vector.hpp>
#include <weft/kernels/math/exp.hpp>

namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET {

/// Takes one step on whole batches of scores. `mask` holds a T or a bool for each.
template <class T>
[[gnu::noinline]] void take_step(StepKind kind, T number, const std::byte* mask, T* scores,
                                 Index count) {
  using V = Batch<T>;
  const auto update = [=](auto body) __attribute__((always_inline)) {
    for (Index i = 0; i < count; i += lanes<T>) store(scores + i, body(load(scores + i), i));
  };
  const V given(number);
  switch (kind) {
    case StepKind::multiply:
      return update([=](V x, Index) { return x * given; });
    case StepKind::divide:
      return update([=](V x, Index) { return math::divide(x, given); });
    case StepKind::tanh:
      return update([](V x, Index) { return math::tanh(x); });
    case StepKind::round_to_float16:
      if constexpr (std::same_as<T, float>) update([](V x, Index) { return nearest<float16>(x); });
      return;
    case StepKind::round_to_bfloat16:
      if constexpr (std::same_as<T, float>) update([](V x, Index) { return nearest<bfloat16>(x); });
      return;
    case StepKind::add:
    case StepKind::subtract:
      return update([=, sign = V(kind == StepKind::add ? 1 : -1)](V x, Index i) {
        return math::multiply_add(load(reinterpret_cast<const T*>(mask) + i), sign, x);
      });
    case StepKind::keep_where:
    case StepKind::hide_where:
      using Whole = SignedOfSize<sizeof(T)>;
      return update([=, kept = Whole{kind == StepKind::keep_where}](V x, Index i) {
        const auto flags = lanes_as<Whole>(load_lanes<LaneVector<bool, lanes<T>>>(mask + i));
        return products::to_batch<T>(flags == kept ? products::to_vector(x)
                                                   : products::to_vector(given));
      });
  }
}

/// The steps for some queries of one head. Their scores are stored key by key, `width` apart.
template <class T>
class ScoreSteps {
 public:
  /// Without `surveys`, every mask is read.
  [[gnu::noinline]] void bind(std::span<const Step> steps, const MaskSurveys<T>* surveys,
                              Index head, IndexInterval queries, Index width) {
    count_ = 0;
    factor_ = 1;
    queries_ = queries.size();
    width_ = width;
    for (std::size_t k = 0; k < steps.size(); ++k) {
      Bound step{steps[k].kind, 0, {}, nullptr};
      if (has_number(step.kind))
        step.number = *reinterpret_cast<const T*>(steps[k].number.cursor(head).data);
      if (has_mask(step.kind)) {
        step.mask = steps[k].mask.cursor(head);
        step.mask.data += queries.first * step.mask.row_step;
        if (surveys != nullptr) step.cells = (*surveys)[k].cells(head, queries.first);
      }
      if (step.kind == StepKind::divide && std::isnormal(1 / step.number))
        step = {StepKind::multiply, 1 / step.number, {}, nullptr};
      if (k == 0 && step.kind == StepKind::multiply) {
        factor_ = step.number;
      } else {
        steps_[count_++] = step;
      }
    }
  }

  /// A first step that multiplies is left to the caller, whose product can take it in passing.
  T factor() const { return factor_; }

  /// `scores` are those of `keys`, which start at a cell, and have room up to a whole batch.
  [[gnu::noinline]] void apply(T* scores, IndexInterval keys) const {
    // A single query's scores are a row, for which cells would be too short.
    const Index stretch = width_ == 1 ? panel_queries<T> * cell_keys : cell_keys;
    alignas(64) std::array<T, panel_queries<T> * cell_keys> room;
    auto* const mask = reinterpret_cast<std::byte*>(room.data());
    for (const Bound& step : std::span(steps_.data(), count_)) {
      for (Index key = keys.first; key < keys.last; key += stretch) {
        const Index length = std::min(stretch, keys.last - key);
        const Index count = round_up(length * width_, lanes<T>);
        if (has_mask(step.kind)) {
          if (step.cells != nullptr && changes_nothing(step.kind, step.cells[key / cell_keys]))
            continue;
          const Index size = selects(step.kind) ? 1 : size_of<T>;
          if (count != length * queries_) std::fill_n(mask, count * size, std::byte{});
          TileCursor from = step.mask;
          from.data += key * from.column_step;
          copy_tile({mask, size, width_ * size}, from, queries_, length, size);
        }
        take_step(step.kind, step.number, mask, scores + (key - keys.first) * width_, count);
      }
    }
  }

  /// No score of a cell exceeds this, if no product exceeds `bound` in magnitude. It is NaN or
  /// infinite if a score may be NaN.
  [[gnu::noinline]] T ceiling(Index cell, T bound) const {
    constexpr T unknown = std::numeric_limits<T>::quiet_NaN();
    T top = bound * std::abs(factor_);
    for (const Bound& step : std::span(steps_.data(), count_)) {
      const Bounds<T> mask = step.cells != nullptr ? step.cells[cell] : Bounds<T>{};
      switch (step.kind) {
        case StepKind::multiply:
        case StepKind::divide:
          if (!(step.number > 0) || std::isinf(step.number)) {
            top = unknown;
          } else {
            top = step.kind == StepKind::multiply ? top * step.number : top / step.number;
          }
          break;
        case StepKind::add:
          top += mask.high;
          break;
        case StepKind::subtract:
          top -= mask.low;
          break;
        case StepKind::tanh:
          top = top < std::numeric_limits<T>::infinity() ? 1 : unknown;
          break;
        case StepKind::round_to_float16:
          top = static_cast<float>(float16(top));
          break;
        case StepKind::round_to_bfloat16:
          top = static_cast<float>(bfloat16(top));
          break;
        case StepKind::keep_where:
        case StepKind::hide_where:
          if (changes_nothing(step.kind, mask)) break;
          if (mask.low == mask.high || step.number > top || std::isnan(step.number))
            top = step.number;
      }
    }
    return top;
  }

  /// Whether scores of zero stay zero.
  bool keeps_zeros() const {
    const auto keeps = [](const Bound& step) {
      if (selects(step.kind)) return step.number == 0;
      return step.kind == StepKind::multiply && std::isfinite(step.number);
    };
    return std::isfinite(factor_) && std::all_of(steps_.data(), steps_.data() + count_, keeps);
  }

 private:
  struct Bound {
    StepKind kind;
    T number;
    TileCursor mask;
    const Bounds<T>* cells;
  };

  static bool changes_nothing(StepKind kind, Bounds<T> mask) {
    const T neutral = kind == StepKind::keep_where ? 1 : 0;
    return mask.low == neutral && mask.high == neutral;
  }

  std::array<Bound, most_steps> steps_;
  std::size_t count_;
  T factor_;
  Index queries_;
  Index width_;
};

}  // namespace weft::detail::inline WEFT_ABI::attention::inline WEFT_TARGET
