#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <weft/core/linkage.hpp>
#include <weft/plan/execute.hpp>
#include <weft/plan/row_access.hpp>

// Neighbouring nests that agree on their leading axes share one pass over memory, which then has
// several outputs. They take turns on a block of rows, a row being everything under one index of
// those axes. What one hands to another and nothing else reads is held for that block only.
namespace weft::detail::inline WEFT_ABI {
namespace passes {

/// A row longer than this does not stay in cache, and sharing would only cost parallelism.
inline constexpr Index longest_row = Index{1} << 17;
inline constexpr Index block_elements = 2 * largest_single_block;
inline constexpr Index most_block_bytes = Index{512} * 1024;

/// Every pair of stages in a pass is checked, so this keeps planning linear.
inline constexpr std::size_t most_nests = 12;

inline Nest& nest(Stage* stage) { return static_cast<Nest&>(*stage); }

inline Index row_length(std::span<Stage* const> stages, std::size_t axes) {
  Index longest = 1;
  for (Stage* stage : stages)
    longest = std::max(longest, element_count(nest(stage).domain.subspan(axes)));
  return longest;
}

/// The leading axes that all the nests walk alike and none of them folds or joins; but no more than
/// it takes for a row to fit a block, since longer rows let more nests meet within them.
inline std::size_t shared_axes(std::span<Stage* const> stages) {
  const IndexSpan first = nest(stages.front()).domain;
  std::size_t axes = 0;
  for (; axes < first.size() && (axes == 0 || row_length(stages, axes) > block_elements); ++axes) {
    for (Stage* stage : stages) {
      const Nest& other = nest(stage);
      if (axes == other.domain.size() || other.domain[axes] != first[axes] ||
          (other.folded.contains(axes) && first[axes] != 1) ||
          (other.writes_items() && axes + 1 == other.domain.size())) {
        return axes;
      }
    }
  }
  return axes;
}

/// Whether walking in row-major order is kind to the cache for everything the stage touches.
inline bool follows_rows(const Stage& stage) {
  for (const Value& value : stage.values) {
    Index innermost = 0;
    for (std::size_t back = 0; back < value.rank; ++back) {
      // Interleaved channels are all in the same cache lines, in whatever order they are walked.
      if (back == 0 && value.extent_from_end(0) <= most_channels) continue;
      const Index stride = magnitude(value.stride_from_end(back));
      if (stride != 0 && stride < innermost) return false;
      if (innermost == 0) innermost = stride;
    }
  }
  return true;
}

/// Whether the last of `stages` can join the pass that the others already share.
[[gnu::cold]] inline bool can_join(std::span<Stage* const> stages) {
  for (const Stage* stage : {stages.front(), stages.back()}) {
    if (!stage->is_nest() || stage->link == Stage::Link::epilogue || !follows_rows(*stage))
      return false;
    // Its leading axes may still be very long, and the pass would walk them for nothing.
    if (static_cast<const Nest*>(stage)->count == 0) return false;
  }
  const std::size_t axes = shared_axes(stages);
  if (axes == 0 || row_length(stages, axes) > longest_row) return false;
  // The earlier nests meet within their rows, and so within any longer ones.
  const bool rows_shrink = axes > shared_axes(stages.first(stages.size() - 1));
  for (std::size_t last = rows_shrink ? 1 : stages.size() - 1; last < stages.size(); ++last) {
    for (Stage* earlier : stages.first(last)) {
      if (!meet_only_within_rows(nest(earlier), nest(stages[last]), axes) ||
          !meet_only_within_rows(nest(stages[last]), nest(earlier), axes)) {
        return false;
      }
    }
  }
  return true;
}

inline void run(const SharedPass& pass, std::span<Stage* const> stages) {
  double cycles = 0;
  for (Stage* stage : stages) {
    nest(stage).check();
    nest(stage).arrange(Nest::Order::row_major);
    cycles += nest(stage).cycles();
  }
  parallel_for(ceil_div(pass.rows, pass.block_rows), cycles, [&](Index first, Index last) {
    const OffStackArray<std::byte> memory(pass.block_bytes);
    for (Index block = first; block < last; ++block) {
      const Index begin = block * pass.block_rows;
      const Index end = std::min(pass.rows, begin + pass.block_rows);
      for (Stage* stage : stages) {
        const Index outputs = stage->output().size() / pass.rows;
        nest(stage).run_range(begin * outputs, end * outputs, {memory.data(), begin});
      }
    }
  });
}

inline bool keeps_to_rows(const Buffer& buffer, std::span<Stage* const> stages, std::size_t axes,
                          Index bytes_per_row) {
  for (Stage* stage : stages) {
    for (std::size_t k = 0; k < stage->values.size(); ++k) {
      if (stage->values[k].buffer == &buffer &&
          !RowAccess(nest(stage), k, axes).follow_each_other(bytes_per_row)) {
        return false;
      }
    }
  }
  return true;
}

/// As many of the rows as leave room for all the results, and work for several threads. If they
/// can be, they are whole indices of the first axis.
inline Index rows_of_long_block(std::span<Stage* const> stages, Index rows) {
  constexpr Index fewest_blocks = 8;
  Index row_bytes = 0;
  for (const Stage* stage : stages)
    row_bytes += stage->output().size() / rows * stage->output().dtype->size;
  const Index room = most_block_bytes - std::ssize(stages) * Index{storage_alignment};
  const Index fitting = std::min(room / row_bytes, ceil_div(rows, fewest_blocks));
  const Index inner = rows / nest(stages.front()).domain[0];
  return fitting > inner ? fitting - fitting % inner : fitting;
}

/// Cuts the pass whose stages start at position `first` into blocks.
inline SharedPass cut(std::span<Stage* const> stages, std::size_t first) {
  const std::size_t axes = shared_axes(stages);
  const Index rows = element_count(nest(stages.front()).domain.first(axes));
  Index block_rows = std::max<Index>(block_elements / row_length(stages, axes), 1);
  if (block_rows > lanes<float>) block_rows -= block_rows % lanes<float>;
  if (std::ranges::any_of(stages, [](Stage* stage) { return nest(stage).rereads_inputs(); }))
    block_rows = std::max(block_rows, rows_of_long_block(stages, rows));
  SharedPass pass{rows, std::min(block_rows, rows), 0, &run};
  for (const Stage* stage : stages) {
    Buffer* const buffer = stage->output().buffer;
    if (buffer == nullptr || !buffer->is_temporary || buffer->pinned || !buffer->needs_memory() ||
        buffer->first_write < first || buffer->last_use >= first + stages.size()) {
      continue;
    }
    const Index bytes_per_row = buffer->bytes / rows;
    const Index end =
        pass.block_bytes + round_up(bytes_per_row * pass.block_rows, storage_alignment);
    if (end > most_block_bytes || !keeps_to_rows(*buffer, stages, axes, bytes_per_row)) continue;
    buffer->bytes_per_row = static_cast<std::uint32_t>(bytes_per_row);
    buffer->place_in_block = static_cast<std::uint32_t>(std::exchange(pass.block_bytes, end));
  }
  return pass;
}

}  // namespace passes

/// Links the nests that can share a pass, and returns whether any do.
[[gnu::cold]] WEFT_COMPILED bool share_passes(Schedule& schedule);

#ifdef WEFT_DEFINE_DRIVER

[[gnu::cold]] WEFT_COMPILED bool share_passes(Schedule& schedule) {
  const bool joined = schedule.join_loops != nullptr && schedule.join_loops(schedule);
  bool changed = false;
  for (std::size_t first = 0, end = 0; first < schedule.stages.size(); first = end) {
    const auto up_to = [&](std::size_t last) {
      return std::span<Stage* const>(&schedule.stages[first], last - first);
    };
    for (end = first + 1; end < schedule.stages.size() && end - first < passes::most_nests &&
                          passes::can_join(up_to(end + 1));
         ++end) {
      schedule.stages[end]->link = Stage::Link::same_pass;
    }
    if (end == first + 1) continue;
    if (!std::exchange(changed, true)) note_lifetimes(schedule);
    passes::nest(schedule.stages[first]).pass =
        &schedule.keep<SharedPass>(passes::cut(up_to(end), first));
  }
  return joined || changed;
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
