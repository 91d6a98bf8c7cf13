#pragma once

#include <concepts>
#include <cstddef>

#include <weft/kernels/lane_vector.hpp>

// Folding the lanes of one batch takes a shuffle and an operation for each halving. Several batches
// share those.
namespace weft::detail::inline WEFT_ISA {

/// A lane in the first or second half of one of the runs of `Run` lanes.
template <Index Run, Index Half>
constexpr Index lane_in_half(Index lane) {
  return lane / (Run / 2) * Run + Half * Run / 2 + lane % (Run / 2);
}

/// `Count` batches in memory as one, in which each has a run of lanes. If that is a single lane, it
/// has the bits that `fold_lanes` gives.
template <std::floating_point T, Index Count = lanes<T>, class Combine>
[[gnu::always_inline]] inline Batch<T> fold_batches(const T* batches, const Combine& combine) {
  if constexpr (Count == 1) {
    return load(batches);
  } else {
    constexpr Index run = 2 * lanes<T> / Count;
    const LaneVector<T> a = fold_batches<T, Count / 2>(batches, combine).data;
    const LaneVector<T> b =
        fold_batches<T, Count / 2>(batches + Count / 2 * lanes<T>, combine).data;
    return combine(Batch<T>(pick_lanes<lane_in_half<run, 0>>(a, b)),
                   Batch<T>(pick_lanes<lane_in_half<run, 1>>(a, b)));
  }
}

/// Puts the sums of `count` batches at their start. It reads on to a multiple of `lanes<T>`
/// batches.
template <std::floating_point T>
[[gnu::noinline]] void sum_each_batch(T* batches, Index count) {
  for (Index i = 0; i < count; i += lanes<T>)
    store(batches + i, fold_batches(batches + i * lanes<T>, [](auto a, auto b) { return a + b; }));
}

}  // namespace weft::detail::inline WEFT_ISA
