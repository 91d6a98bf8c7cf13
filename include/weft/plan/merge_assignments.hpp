#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include <weft/core/linkage.hpp>
#include <weft/plan/schedule.hpp>

// `temporary = kernel(...); destination = temporary` becomes `destination = kernel(...)`. When
// the second is a real loop it stays, and works in place.
namespace weft::detail::inline WEFT_ABI {

/// `part` counts in a row-major tensor of the shape of `home`. Makes it count in `home` itself, or
/// returns false if no strides can.
inline bool follow_into(Layout& part, const Layout& home) {
  if (is_row_major(home)) {
    part.offset += home.offset;
    return true;
  }
  const Dims units = row_major_strides(home.shape);
  Dims last = home.shape;  // The highest index that the part reaches along each axis of `home`.
  Index rest = std::exchange(part.offset, home.offset);
  for (std::size_t axis = 0; axis < home.rank(); ++axis) {
    last[axis] = rest / units[axis];
    rest %= units[axis];
    part.offset += last[axis] * home.strides[axis];
  }
  for (std::size_t own = 0; own < part.rank(); ++own) {
    if (part.shape[own] == 1) continue;
    const Index stride = part.strides[own];
    std::size_t axis = 0;
    while (axis < home.rank() && units[axis] > stride) ++axis;
    if (axis == home.rank() || stride % units[axis] != 0) return false;
    last[axis] += (part.shape[own] - 1) * (stride / units[axis]);
    if (last[axis] >= home.shape[axis]) return false;
    part.strides[own] = stride / units[axis] * home.strides[axis];
  }
  return true;
}

/// Where `written` must go so that what `read` finds in the same temporary lands in `destination`.
[[gnu::cold]] inline std::optional<Value> relocated(Schedule& schedule, const Value& written,
                                                    const Value& read, const Value& destination) {
  Layout reading = read.layout();
  broadcast("assignment", reading, destination.shape());
  const Dims order = memory_order(reading.strides);
  if (!is_row_major(permuted(reading, order))) return {};
  Layout home = permuted(destination.layout(), order);
  const bool is_whole = written.fills_buffer();
  if (!try_reshape(home, Dims(is_whole ? written.extents() : written.buffer->shape))) return {};
  Layout part = written.layout();
  if (!is_whole && !follow_into(part, home)) return {};
  return schedule.restrided(destination, is_whole ? home : part);
}

/// The attempt to give a temporary that only one loop reads the place of that loop's output.
class Merge {
 public:
  /// With `is_fresh`, nothing else touches the destination before the loop does.
  Merge(Schedule& schedule, std::size_t position, bool is_fresh)
      : schedule_(schedule),
        position_(position),
        loop_(static_cast<Loop&>(*schedule.stages[position])),
        destination_(loop_.output()),
        is_fresh_(is_fresh) {
    moves_ = ArenaList<Move>(first_moves_);
  }

  /// Returns whether it succeeded. The loop is then gone if it has nothing left to do.
  [[gnu::noinline]] bool run() {
    if (!find_temporary() || !find_homes() || (reads_destination_ && !accumulate())) return false;
    const Buffer* const buffer = read_->buffer;
    for (const Move& move : moves_) {
      schedule_.stages[move.position]->output() = *move.home;
      Schedule::note_write(destination_, move.position);
    }
    if (loop_.kind == Stage::Kind::copy || reads_destination_) {
      schedule_.stages.erase(position_);
    } else {
      for (Value& input : loop_.inputs()) {
        if (input.buffer == buffer) input = destination_;
      }
    }
    schedule_.fired(merge_rule);
    return true;
  }

 private:
  /// Without a limit, a join of a join of a join would move the first parts again and again.
  static constexpr std::size_t most_writing_stages = 64;

  struct Move {
    std::size_t position;
    const Value* home;
  };

  /// Of the inputs that are as large as the output, the one that was written last.
  bool find_temporary() {
    const Index bytes = loop_.count * destination_.dtype->size;
    for (const Value& input : loop_.inputs()) {
      const Buffer* const buffer = input.buffer;
      if (buffer != nullptr && buffer->bytes == bytes && buffer != destination_.buffer &&
          (read_ == nullptr || buffer->last_write > read_->buffer->last_write)) {
        read_ = &input;
      }
    }
    if (read_ == nullptr) return false;
    std::uint32_t reads = 0;
    for (const Value& input : loop_.inputs()) {
      if (&input == read_ || coincide(input, *read_)) {
        ++reads;
      } else {
        reads_destination_ = reads_destination_ || may_overlap(input, destination_);
      }
    }
    const Buffer& buffer = *read_->buffer;
    return buffer.is_temporary && !buffer.pinned && buffer.reads == reads &&
           read_->dtype == destination_.dtype && read_->size() == loop_.count;
  }

  bool find_homes() {
    const Buffer* const buffer = read_->buffer;
    if (buffer->last_write - buffer->first_write > most_writing_stages) return false;
    const std::size_t end = is_fresh_ ? buffer->last_write + 1 : position_;
    for (std::size_t at = buffer->first_write; at < std::min(end, position_); ++at) {
      const Stage& stage = *schedule_.stages[at];
      const bool writes = stage.output().buffer == buffer;
      // What a kernel refuses must leave the destination as it was.
      if (!is_fresh_ && !moves_.empty() && stage.may_refuse()) return false;
      if (writes ? !find_home(at) : !is_fresh_ && may_overlap(destination_, stage.values))
        return false;
    }
    return !moves_.empty();
  }

  bool find_home(std::size_t at) {
    const Stage& writer = *schedule_.stages[at];
    const Value* home = &destination_;
    const Value& written = writer.output();
    if (!read_->is_row_major || !written.is_row_major || !have_same_extents(written, *home)) {
      const std::optional<Value> placed = relocated(schedule_, writer.output(), *read_, *home);
      if (!placed) return false;
      home = &schedule_.keep<Value>(*placed);
    }
    if (!writer.can_write(*home)) return false;
    const bool is_only_writer = at == read_->buffer->last_write && moves_.empty();
    for (const Value& input : writer.inputs()) {
      if (is_fresh_ || !may_overlap(destination_, input)) continue;
      const bool works_in_place =
          writer.is_loop() || (writer.updates_first && &input == writer.inputs().data());
      if (is_only_writer && works_in_place && coincide(*home, input)) continue;
      if (!writer.is_loop())
        read_->buffer->reason = {"the destination is an operand of ", writer.name};
      return false;
    }
    moves_.push_back(schedule_.arena, {at, home});
    return true;
  }

  /// Has the first writer add what the loop would have added.
  bool accumulate() const {
    Stage& first = *schedule_.stages[moves_[0].position];
    if (loop_.beta != nullptr && read_ == loop_.inputs().data() &&
        coincide(loop_.inputs()[1], destination_) && first.output().size() == loop_.count &&
        first.accumulate(loop_.beta)) {
      return true;
    }
    read_->buffer->reason = {"the destination is still needed after ",
                             schedule_.stages[moves_.back().position]->name};
    return false;
  }

  Schedule& schedule_;
  std::size_t position_;
  Loop& loop_;
  const Value& destination_;
  bool is_fresh_;
  bool reads_destination_ = false;
  const Value* read_ = nullptr;
  std::array<Move, 4> first_moves_;
  ArenaList<Move> moves_;
};

/// Backwards, so that a chain of temporaries collapses into its last destination.
WEFT_COMPILED void merge_assignments(Schedule& schedule);

#ifdef WEFT_DEFINE_DRIVER

WEFT_COMPILED void merge_assignments(Schedule& schedule) {
  for (std::size_t position = schedule.stages.size(); position-- > 1;) {
    if (schedule.stages[position]->is_loop()) Merge(schedule, position, false).run();
  }
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
