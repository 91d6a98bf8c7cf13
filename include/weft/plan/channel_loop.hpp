#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <weft/kernels/tiles.hpp>
#include <weft/plan/execute.hpp>
#include <weft/plan/replanning.hpp>
#include <weft/plan/row_access.hpp>

// Loops that each compute one channel of the same items, as the parts of stack(x, y, z, -1) do,
// become one loop with several outputs. What they share is then read and staged once.
namespace weft::detail::inline WEFT_ABI {

/// The body of such a loop. It has the inputs of each channel in turn, computes a stretch of each
/// channel in L1, and interleaves those.
struct ChannelBodies {
  struct Channel {
    MapKernel body;
    std::size_t inputs = 0;
  };

  /// `*this` must stay where it is while the kernel is in use.
  MapKernel kernel(Arena& arena) const {
    MapKernel whole{&run, this, {}};
    ArenaList<ListedOperation> operations;
    std::size_t first = 0;
    int cycles = 0;
    for (const auto& [body, inputs] : std::span(channels).first(count)) {
      for (const auto& [name, optional_count, input] : body.operations)
        operations.push_back(arena, {name, optional_count, first + input});
      for (std::size_t k = 0; k < inputs && first + k < 64; ++k)
        whole.repeating |= std::uint64_t{body.takes_repeating(k + 1)} << (first + k);
      cycles += body.cycles;
      first += inputs;
    }
    whole.operations = {operations.begin(), operations.size()};
    whole.channels = static_cast<int>(count);
    whole.cycles = cycles / whole.channels + 1;
    return whole;
  }

  std::array<Channel, most_channels> channels{};
  std::size_t count = 0;
  std::size_t most_inputs = 1;
  Index size = 0;  // Of an element of the result.

 private:
  static constexpr Index plane_bytes = 4096;

  static void run(const void* erased, const TileCursor* cursors, Index rows, Index columns) {
    const auto& self = *static_cast<const ChannelBodies*>(erased);
    const OffStack<std::array<std::byte, most_channels * plane_bytes>> memory;
    const OffStackArray<TileCursor> operands(self.most_inputs + 1);
    Tiles tiles = Tiles::holding(plane_bytes / self.size, rows, columns);
    if (cursors[0].row_step != columns * cursors[0].column_step) tiles.height = 1;
    for (const auto [row, left, height, width] : tiles) {
      std::array<const std::byte*, most_channels> planes{};
      const TileCursor* input = cursors + 1;
      for (std::size_t c = 0; c < self.count; ++c) {
        const auto& [body, inputs] = self.channels[c];
        operands[0] = {memory->data() + c * plane_bytes, width * self.size, self.size};
        for (std::size_t k = 1; k <= inputs; ++k) operands[k] = moved(*input++, row, left);
        planes[c] = operands[0].data;
        if (body.run != nullptr) {
          body.run(body.program, operands.data(), height, width);
        } else if (height > 1 || width == 1) {
          // A single column is not staged, so it may still lie in the item that replaces it.
          copy_tile(operands[0], operands[1], height, width, self.size);
        } else {
          planes[c] = operands[1].data;
        }
      }
      tile::join_channels(moved(cursors[0], row, left).data, planes.data(),
                          static_cast<Index>(self.count), height * width, self.size);
    }
  }
};

/// The attempt to replace an Interleave of single columns, and the loops that fill them.
class ChannelJoin {
 public:
  ChannelJoin(Schedule& schedule, std::size_t position)
      : schedule_(schedule), position_(position), join_(*schedule.stages[position]) {}

  /// Returns whether it succeeded. The stages that it removes are left null.
  [[gnu::cold]] bool run() {
    if (std::ssize(join_.inputs()) != join_.output().extent_from_end(0) || !find_loops())
      return false;
    auto& bodies = schedule_.keep<ChannelBodies>();
    bodies.size = join_.output().dtype->size;
    ArenaList<Value> operands;
    operands.push_back(schedule_.arena, join_.output());
    for (const Value& column : join_.inputs()) {
      const auto& [loop, inputs] = parts_[bodies.count];
      const std::span<const Value> read = loop != nullptr ? inputs : std::span(&column, 1);
      for (const Value& input : read) operands.push_back(schedule_.arena, input);
      bodies.channels[bodies.count++] = {loop != nullptr ? loop->body : MapKernel{}, read.size()};
      bodies.most_inputs = std::max(bodies.most_inputs, read.size());
    }
    auto& loop = schedule_.keep<Loop>(schedule_.arena, bodies.kernel(schedule_.arena),
                                      std::span(operands.begin(), operands.size()));
    // An item may be computed from what it replaces, but from no other.
    if (!passes::meet_only_within_rows(loop, loop, loop.domain.size() - 1)) return false;
    loop.kind = Stage::Kind::channels;
    loop.name = join_.name;
    schedule_.stages[position_] = &loop;
    for (Stage*& stage : earlier()) {
      if (is_taken(stage)) stage = nullptr;
    }
    return true;
  }

 private:
  struct Part {
    const Loop* loop = nullptr;
    std::span<const Value> inputs;  // In the shape of the column.
  };

  std::span<Stage*> earlier() const {
    return std::span(schedule_.stages.begin(), position_).last(std::min(position_, most_earlier));
  }

  bool is_taken(const Stage* stage) const {
    return std::ranges::any_of(parts_, [&](const Part& part) { return part.loop == stage; });
  }

  /// Last first, so that it is known which stages a loop would have to pass.
  bool find_loops() {
    bool found = false;
    const std::span<Stage*> stages = earlier();
    for (std::size_t at = stages.size(); at-- > 0;) {
      if (stages[at] == nullptr) continue;
      const Buffer* const buffer = stages[at]->output().buffer;
      if (std::ranges::count(join_.inputs(), buffer, &Value::buffer) != 1) continue;
      const auto column = std::ranges::find(join_.inputs(), buffer, &Value::buffer);
      if (!may_move_down(stages[at], *column, stages.subspan(at + 1),
                         [&](const Stage* later) { return is_taken(later); }) ||
          buffer->last_use != position_) {
        continue;
      }
      const auto& loop = static_cast<const Loop&>(*stages[at]);
      const auto inputs = inputs_in_shape(schedule_, loop, column->shape());
      if (!inputs) continue;
      parts_[static_cast<std::size_t>(column - join_.inputs().begin())] = {&loop, *inputs};
      found = true;
    }
    return found;
  }

  Schedule& schedule_;
  std::size_t position_;
  const Stage& join_;
  std::array<Part, most_channels> parts_{};
};

/// Runs once on a schedule, and returns whether it found any.
[[gnu::cold]] inline bool join_channel_loops(Schedule& schedule) {
  note_lifetimes(schedule);
  bool changed = false;
  for (std::size_t at = 0; at < schedule.stages.size(); ++at) {
    if (schedule.stages[at]->kind == Stage::Kind::interleave)
      changed |= ChannelJoin(schedule, at).run();
  }
  schedule.stages.remove(nullptr);
  return changed;
}

}  // namespace weft::detail::inline WEFT_ABI
