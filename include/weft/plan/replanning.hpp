#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include <weft/core/function_ref.hpp>
#include <weft/plan/schedule.hpp>

// For the passes that put other stages in the place of one, once all reads are known.
namespace weft::detail::inline WEFT_ABI {

inline std::uint32_t reads_of(const Stage& stage, const Buffer* buffer) {
  return static_cast<std::uint32_t>(std::ranges::count(stage.inputs(), buffer, &Value::buffer));
}

/// Takes a stage's reads off the counts.
inline void forget_reads(const Stage& stage) {
  for (const Value& input : stage.inputs()) {
    if (input.buffer != nullptr) --input.buffer->reads;
  }
}

/// `value`, broadcast to the extents of `like`.
inline Value spread(Schedule& schedule, const Value& value, const Value& like) {
  if (is_absent(value)) return value;
  return schedule.viewed(value, like.extents(), {}, [](Layout&) { return true; });
}

/// The inputs of a loop with a row-major output, as if that had this shape; or nothing, if their
/// strides do not allow it.
[[gnu::cold]] inline std::optional<std::span<Value>> inputs_in_shape(Schedule& schedule,
                                                                     const Loop& loop,
                                                                     const Dims& shape) {
  const std::span<Value> inputs = schedule.values(loop.inputs().size());
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    inputs[k] = spread(schedule, loop.inputs()[k], loop.output());
    if (is_absent(inputs[k])) continue;
    Layout layout = inputs[k].layout();
    if (!try_reshape(layout, shape)) return {};
    inputs[k] = schedule.restrided(inputs[k], layout);
  }
  return inputs;
}

/// How many stages a pass looks back. Further would make planning quadratic.
inline constexpr std::size_t most_earlier = 16;

/// Whether `writer` is a loop that fills the temporary `source`, and could as well run after the
/// stages in `later`. Those that `moves_too` accepts need not be passed.
[[gnu::cold]] inline bool may_move_down(const Stage* writer, const Value& source,
                                        std::span<Stage* const> later,
                                        FunctionRef<bool(const Stage*)> moves_too) {
  const Buffer* const buffer = source.buffer;
  if (writer == nullptr || !writer->is_loop() || writer->link != Stage::Link::after ||
      buffer == nullptr || writer->output().buffer != buffer || !buffer->is_temporary ||
      buffer->pinned || !source.fills_buffer() || !writer->output().fills_buffer()) {
    return false;
  }
  return std::ranges::none_of(later, [&](const Stage* stage) {
    if (stage == nullptr) return false;
    if (std::ranges::count(stage->values, buffer, &Value::buffer) > 0) return true;
    // An opaque stage may write more than its output.
    return !moves_too(stage) && (stage->kind == Stage::Kind::opaque || depend(*writer, *stage));
  });
}

/// Takes the stages out and puts them back one by one, so that each sees what has become of those
/// before it. `replaces` gets a stage and those after it, and returns whether it added others
/// instead of that one. It may remove an earlier stage by making it null.
[[gnu::noinline]] inline void replace_stages(Schedule& schedule,
                                             FunctionRef<bool(std::span<Stage* const>)> replaces) {
  const ArenaList<Stage*> planned = std::exchange(schedule.stages, {});
  for (const Stage* stage : planned) {
    if (Buffer* const buffer = stage->output().buffer) buffer->first_write = Buffer::unwritten;
  }
  bool changed = false;
  for (std::span<Stage* const> rest(planned.begin(), planned.size()); !rest.empty();
       rest = rest.subspan(1)) {
    if (replaces(rest)) {
      changed = true;
    } else {
      Schedule::note_write(rest[0]->output(), schedule.stages.size());
      schedule.stages.push_back(schedule.arena, rest[0]);
    }
  }
  if (!changed) return;
  schedule.stages.remove(nullptr);
  const ArenaList<Stage*> stages = std::exchange(schedule.stages, {});
  for (const Stage* stage : stages) {
    for (const Value& value : stage->values) {
      if (value.buffer != nullptr) value.buffer->forget_stages();
    }
  }
  for (Stage* stage : stages) schedule.add(*stage);
}

}  // namespace weft::detail::inline WEFT_ABI
