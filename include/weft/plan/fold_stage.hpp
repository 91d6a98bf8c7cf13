#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>

#include <weft/core/arithmetic.hpp>
#include <weft/kernels/reduce/across_lanes.hpp>
#include <weft/kernels/reduce/fold_lines.hpp>
#include <weft/kernels/reduce/fused_sum.hpp>
#include <weft/plan/reduction.hpp>

namespace weft::detail::inline WEFT_ABI {

/// A reduction of values of type T by a fold, which has:
///   State start() const;
///   void add(State&, T value, Index position) const;
///   void merge(State&, const State& later) const;
///   Result finish(const State&, Index count) const;
/// and, where it can beat a loop over `add`, either of:
///   void add_row(State&, const T* values, Index count, Index position) const;
///   void add_columns(State*, const T* values, Index rows, Index columns, Index row_stride,
///                    Index position) const;
/// Beside `add_row` it may have `add_short_rows`: see TakesShortRows.
/// With a constant `few`, up to so many rows skip the states, and `finish` too:
///   void reduce_few(Result*, const T* values, Index rows, Index columns, Index row_stride) const;
/// A fold that uses `position` says so with `static constexpr bool ordered = true`. See also
/// Fallible.
template <class T, class Fold>
class FoldStage final : public Reduction {
 public:
  using State = decltype(std::declval<Fold>().start());
  using Result = decltype(std::declval<Fold>().finish(std::declval<State>(), Index{}));
  static_assert(size_of<State> <= largest_state && std::is_trivially_copyable_v<State>,
                "weft: the state of a fold must be trivially copyable and at most 32 bytes.");

  [[gnu::always_inline]] FoldStage(Arena& arena, std::string_view nest_name, const Fold& fold,
                                   const MapKernel& kernel, std::span<Value> operands,
                                   IndexSpan extents, AxisSet axes)
      : Reduction(arena, nest_name, kernel, operands, extents, axes,
                  {size_of<T>, size_of<State>, Ordered<Fold>, !AddsRows<Fold, State, T>,
                   Fallible<Fold>, few_terms(), sum_values(), size_of<Batch<float>>}),
        fold_(fold) {}

  /// The same walk as `other`, which has run, by another fold.
  FoldStage(const Reduction& other, const Fold& fold)
      : Reduction(other, size_of<State>), fold_(fold) {}

  bool accumulate(const void* beta) override {
    if constexpr (Fallible<Fold>) return false;
    beta_ = *static_cast<const Result*>(beta);
    accumulates = true;
    return true;
  }

 private:
  static constexpr Index few_terms() {
    if constexpr (TakesFew<Fold>) return Fold::few;
    return 0;
  }

  static constexpr MapKernel::Run sum_values() {
    if constexpr (SumsFew<Fold>) return &sum_lanes_of_values<typename Fold::Summing, T>;
    return nullptr;
  }

  void start(void* erased, Index length) const override {
    in_blocks(length, [states = static_cast<State*>(erased), first = fold_.start()](Index i) {
      states[i] = first;
    });
  }

  void fold_rows(void* erased, const FoldBlock& block) const override {
    detail::fold_rows(fold_, static_cast<State*>(erased), reinterpret_cast<const T*>(block.data),
                      block.rows, block.columns, block.row_step / size_of<T>, block.position);
  }

  void fold_columns(void* erased, const FoldBlock& block) const override {
    detail::fold_columns(fold_, static_cast<State*>(erased), reinterpret_cast<const T*>(block.data),
                         block.rows, block.columns, block.row_step / size_of<T>, block.position);
  }

  void merge(void* erased, const void* later, Index length) const override {
    for (Index i = 0; i < length; ++i) {
      fold_.merge(static_cast<State*>(erased)[i], static_cast<const State*>(later)[i]);
    }
  }

  static Result& result_at(const Segment& segment, Index i) {
    return *reinterpret_cast<Result*>(segment.results + i * segment.step);
  }

  /// Returns how many it finished. It is apart so that the compiler knows that nothing overlaps.
  [[gnu::noinline]] static Index finish_blocks(Fold fold, const State* __restrict states,
                                               Index length, Index terms,
                                               Result* __restrict results) {
    constexpr Index block = 32;
    Index i = 0;
    for (; i + block <= length; i += block) {
      for (Index j = 0; j < block; ++j) results[i + j] = fold.finish(states[i + j], terms);
    }
    return i;
  }

  void finish(const void* erased, Index terms, const Segment& segment) const override {
    const auto* const states = static_cast<const State*>(erased);
    Index i = 0;
    if constexpr (!Inexact<Result> || (std::floating_point<State> && !SumsFew<Fold>)) {
      // The sums of floats have `reduce_columns` to take vectors.
      if (segment.step == size_of<Result> && !accumulates)
        i = finish_blocks(fold_, states, segment.length, terms, &result_at(segment, 0));
    }
    for (; i < segment.length; ++i) {
      Result& result = result_at(segment, i);
      const Result value = fold_.finish(states[i], terms);
      result = accumulates ? wrapping_add(value, wrapping_multiply(beta_, result)) : value;
    }
  }

  bool doubts_any([[maybe_unused]] const std::byte* results,
                  [[maybe_unused]] Index length) const override {
    if constexpr (Fallible<Fold>)
      return fold_.doubts_any(reinterpret_cast<const Result*>(results), length);
    return false;
  }

  void review([[maybe_unused]] const Segment& segment) const override {
    if constexpr (Fallible<Fold>) {
      constexpr Index group = 64;
      const auto doubts = [&](Index i) {
        return i < segment.length && fold_.doubts(result_at(segment, i));
      };
      for (Index first = 0, last = 0; first < segment.length; first = ++last) {
        if (segment.step == size_of<Result> && first % group == 0 &&
            !fold_.doubts_any(&result_at(segment, first),
                              std::min(group, segment.length - first))) {
          last += group - 1;
          continue;
        }
        while (doubts(last)) ++last;
        if (first == last) continue;
        const FoldStage<T, decltype(fold_.careful())> careful(*this, fold_.careful());
        const Index length = segment.spacing == 1 ? last - first : 1;
        for (; first < last; first += length) {
          const Index begin = segment.begin + first * segment.spacing;
          careful.run_range(begin, begin + length, segment.block);
        }
      }
    }
  }

  bool reduce_rows([[maybe_unused]] const std::byte* matrix, [[maybe_unused]] Index rows,
                   [[maybe_unused]] Index terms,
                   [[maybe_unused]] std::byte* results) const override {
    // Other folds gain too little to be compiled once more.
    constexpr bool gains =
        std::floating_point<T> && std::same_as<T, Result> && AddsRows<Fold, State, T>;
    if (TakesShortRows<Fold, T> && rows >= register_lanes<T>) return false;
    if constexpr (gains) {
      detail::reduce_rows(fold_, reinterpret_cast<const T*>(matrix), rows, terms,
                          reinterpret_cast<T*>(results));
    }
    return gains;
  }

  void reduce_columns([[maybe_unused]] const FoldBlock& block,
                      [[maybe_unused]] std::byte* results) const override {
    if constexpr (SumsFew<Fold>) {
      Fold::sums_of_few(reinterpret_cast<T*>(results), reinterpret_cast<const T*>(block.data),
                        block.rows, block.columns, block.row_step / size_of<T>);
      fold_.finish_few(reinterpret_cast<T*>(results), block.columns, block.rows);
    } else if constexpr (TakesFew<Fold>) {
      fold_.reduce_few(reinterpret_cast<Result*>(results), reinterpret_cast<const T*>(block.data),
                       block.rows, block.columns, block.row_step / size_of<T>);
    }
  }

  void finish_sums([[maybe_unused]] std::byte* sums, [[maybe_unused]] Index length,
                   [[maybe_unused]] Index terms, [[maybe_unused]] bool in_batches) const override {
    if constexpr (SumsFew<Fold>) {
      if (in_batches) sum_each_batch(reinterpret_cast<T*>(sums), length);
      fold_.finish_few(reinterpret_cast<T*>(sums), length, terms);
    }
  }

  Fold fold_;
  Result beta_{};
};

}  // namespace weft::detail::inline WEFT_ABI
