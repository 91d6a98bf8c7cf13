#pragma once

#include <concepts>
#include <cstddef>

#include <weft/kernels/lane_vector.hpp>

// Adding up one batch takes a shuffle and an addition for each halving. Several batches share those.
namespace weft::detail::inline WEFT_ISA {

/// A lane in the first or second half of one of the runs of `Run` lanes.
template <Index Run, Index Half>
constexpr Index lane_in_half(Index lane) {
  return lane / (Run / 2) * Run + Half * Run / 2 + lane % (Run / 2);
}

/// `Count` batches as one, in which each has a run of lanes with the same sum.
template <Index Count, std::floating_point T>
[[gnu::always_inline]] inline LaneVector<T> shortened_batches(const T* batches) {
  if constexpr (Count == 1) {
    return load_lanes<LaneVector<T>>(batches);
  } else {
    constexpr Index run = 2 * lanes<T> / Count;
    const auto a = shortened_batches<Count / 2>(batches);
    const auto b = shortened_batches<Count / 2>(batches + Count / 2 * lanes<T>);
    return pick_lanes<lane_in_half<run, 0>>(a, b) + pick_lanes<lane_in_half<run, 1>>(a, b);
  }
}

/// Puts the sums of `count` batches at their start, each with the bits that `add_lanes` gives. It
/// reads on to a multiple of `lanes<T>` batches.
template <std::floating_point T>
[[gnu::noinline]] void sum_each_batch(T* batches, Index count) {
  for (Index i = 0; i < count; i += lanes<T>)
    store_lanes(batches + i, shortened_batches<lanes<T>>(batches + i * lanes<T>));
}

}  // namespace weft::detail::inline WEFT_ISA
