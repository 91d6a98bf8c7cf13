#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include <weft/plan/schedule.hpp>

// Neighbouring loops and reductions that agree on their leading axes share one pass over memory:
// they take turns on a block of rows, a row being everything under one index of those axes.
namespace weft::detail::inline WEFT_ISA {

/// A row longer than this does not stay in cache, and sharing would only cost parallelism.
inline constexpr Index longest_shared_row = Index{1} << 17;

/// Every pair of stages in a pass is checked, so this keeps planning linear.
inline constexpr std::size_t most_sharing_stages = 12;

inline PiecewiseStage& piecewise(Stage* stage) { return static_cast<PiecewiseStage&>(*stage); }

/// How many leading axes all the stages walk alike and none of them reduces.
inline std::size_t shared_axes(std::span<Stage* const> stages) {
  const Dims& first = piecewise(stages.front()).domain();
  std::size_t count = first.size();
  for (Stage* stage : stages) {
    const Dims& domain = piecewise(stage).domain();
    std::size_t axis = 0;
    while (axis < std::min(count, domain.size()) && domain[axis] == first[axis] &&
           stage->output().shape()[axis] == first[axis]) {
      ++axis;
    }
    count = axis;
  }
  return count;
}

inline Index longest_row(std::span<Stage* const> stages, Index rows) {
  Index longest = 1;
  for (Stage* stage : stages)
    longest = std::max(longest, piecewise(stage).domain().product() / rows);
  return longest;
}

/// `value` without the axes, after the first `axes`, that do not move through memory.
inline Value without_repeats(Value value, std::size_t axes) {
  Dims moving;
  for (std::size_t axis = 0; axis < value.layout.rank(); ++axis) {
    const bool moves = value.shape()[axis] != 1 && value.layout.strides[axis] != 0;
    if (axis < axes || moves) moving.push_back(static_cast<Index>(axis));
  }
  value.layout = permuted(value.layout, moving);
  return value;
}

/// Whether whatever `other` touches of `writer`'s output, it touches in the same row.
inline bool meet_only_within_rows(const Stage& writer, const Stage& other, std::size_t axes) {
  for (const Value& value : other.values) {
    if (may_overlap(value, writer.output()) &&
        !coincide(without_repeats(value, axes), without_repeats(writer.output(), axes))) {
      return false;
    }
  }
  return true;
}

/// Whether walking in row-major order is kind to the cache for everything the stage touches.
inline bool follows_rows(const Stage& stage) {
  for (const Value& value : stage.values) {
    const Layout moving = without_repeats(value, 0).layout;
    for (const Index stride : moving.strides) {
      if (magnitude(stride) < magnitude(moving.strides.back())) return false;
    }
  }
  return true;
}

/// Whether the last of `stages` can join the pass that the others already share.
[[gnu::noinline]] inline bool can_share_pass(std::span<Stage* const> stages) {
  for (const Stage* stage : stages) {
    const bool is_piecewise = stage->is_loop() || stage->kind == Stage::Kind::reduce;
    if (!is_piecewise || stage->link == Stage::Link::epilogue || !follows_rows(*stage))
      return false;
  }
  const std::size_t axes = shared_axes(stages);
  const Index rows = stages.front()->output().shape().part(0, axes).product();
  if (axes == 0 || rows == 0 || longest_row(stages, rows) > longest_shared_row) return false;
  for (const Stage* earlier : stages.first(stages.size() - 1)) {
    if (!meet_only_within_rows(*earlier, *stages.back(), axes)) return false;
    if (!meet_only_within_rows(*stages.back(), *earlier, axes)) return false;
  }
  return true;
}

/// Links the stages that can share a pass, and returns whether any do.
inline bool share_passes(Schedule& schedule) {
  bool changed = false;
  std::size_t first = 0;
  for (std::size_t last = 1; last < schedule.stages.size(); ++last) {
    Stage::Link& link = schedule.stages[last]->link;
    if (last - first < most_sharing_stages &&
        can_share_pass({&schedule.stages[first], last - first + 1})) {
      link = Stage::Link::same_pass;
      changed = true;
    } else {
      first = last;
    }
  }
  return changed;
}

inline void prepare_shared_pass(std::span<Stage* const> stages) {
  constexpr Index block_elements = 8192;
  const Index rows = stages.front()->output().shape().part(0, shared_axes(stages)).product();
  Index block_rows = std::max<Index>(block_elements / longest_row(stages, rows), 1);
  if (block_rows > 16) block_rows -= block_rows % 16;
  for (Stage* stage : stages) {
    piecewise(stage).share = {rows, block_rows, stage->output().layout.size() / rows};
    if (stage->output().layout.size() > 0) piecewise(stage).prepare_ranges();
  }
}

inline void run_shared_pass(std::span<Stage* const> stages) {
  const auto& share = piecewise(stages.front()).share;
  if (share.rows == 0) prepare_shared_pass(stages);
  double cycles = 0;
  for (Stage* stage : stages) cycles += piecewise(stage).cycles();
  parallel_for(ceil_div(share.rows, share.block_rows), cycles, [&](Index first, Index last) {
    for (Index block = first; block < last; ++block) {
      const Index begin = block * share.block_rows;
      const Index end = std::min(share.rows, begin + share.block_rows);
      for (Stage* stage : stages) {
        const Index outputs = piecewise(stage).share.outputs_per_row;
        if (outputs > 0) piecewise(stage).run_range(begin * outputs, end * outputs);
      }
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
