#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include <weft/plan/dependence.hpp>

// `temporary = kernel(...); destination = temporary` becomes `destination = kernel(...)`. When
// the second is a real loop it stays, and works in place.
namespace weft::detail::inline WEFT_ISA {

/// Where `writer` must write so that what `read` finds in its temporary lands in `destination`.
inline std::optional<Value> placed_output(const Stage& writer, const Value& read,
                                          Value destination) {
  const Dims order = memory_order(read.layout.strides);
  const bool reads_each_once = read.layout.size() == read.buffer->shape.product() &&
                               is_row_major(permuted(read.layout, order));
  if (!reads_each_once || read.dtype->name != destination.dtype->name) return {};
  destination.layout = permuted(destination.layout, order);
  if (!try_reshape(destination.layout, writer.output().shape())) return {};
  if (!writer.can_write(destination.layout)) return {};
  return destination;
}

/// Tries to move the result of the stage before `position` into the output of the loop there.
/// Returns whether it did; the loop is then gone if it has nothing left to do.
[[gnu::noinline]] inline bool merge_assignment(Schedule& schedule, std::size_t position) {
  auto& loop = static_cast<Loop&>(*schedule.stages[position]);
  const Value& destination = loop.output();
  Buffer* const buffer = schedule.stages[position - 1]->output().buffer;
  if (buffer == nullptr || buffer->pinned || is_read_outside(schedule, buffer, loop)) return false;

  const Value* read = nullptr;
  bool reads_destination = false;
  for (const Value& input : loop.inputs()) {
    reads_destination = reads_destination || may_overlap(input, destination);
    if (input.buffer != buffer) continue;
    if (read != nullptr && !coincide(*read, input)) return false;
    read = &input;
  }
  if (read == nullptr) return false;

  const std::size_t first = first_writer(schedule, position - 1);
  const std::span writers(schedule.stages.data() + first, position - first);
  for (const Stage* writer : writers) {
    const std::optional<Value> placed = placed_output(*writer, *read, destination);
    if (!placed) return false;
    for (const Value& input : writer->inputs()) {
      if (!may_overlap(*placed, input) || (writer->is_loop() && coincide(*placed, input))) continue;
      if (!writer->is_loop()) buffer->reason = {"the destination is an operand of ", writer->name};
      return false;
    }
  }
  if (reads_destination && !(loop.beta != nullptr && read == loop.inputs().data() &&
                             writers.front()->accumulate(loop.beta))) {
    buffer->reason = {"the destination is still needed after ", writers.back()->name};
    return false;
  }

  for (Stage* writer : writers)
    writer->output() = placed_output(*writer, *read, destination).value_or(writer->output());
  for (Value& input : loop.inputs()) {
    if (input.buffer == buffer) input = destination;
  }
  if (loop.kind == Stage::Kind::copy || reads_destination) {
    schedule.stages.erase(schedule.stages.begin() + static_cast<Index>(position));
  }
  return true;
}

/// Returns whether it changed anything, as every pass does.
inline bool merge_assignments(Schedule& schedule) {
  bool changed = false;
  // Backwards, so that a chain of temporaries collapses into its last destination.
  for (std::size_t position = schedule.stages.size(); position-- > 1;) {
    if (schedule.stages[position]->is_loop()) changed |= merge_assignment(schedule, position);
  }
  return changed;
}

}  // namespace weft::detail::inline WEFT_ISA
