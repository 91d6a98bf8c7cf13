#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include <weft/kernels/copy/side_by_side.hpp>
#include <weft/plan/channel_loop.hpp>

namespace weft::detail::inline WEFT_ABI {

/// A nest that joins its inputs along a short last axis. Loops that each wrote a few elements of
/// every row could not fill a vector. Its ranges are whole rows.
class Interleave final : public Nest {
 public:
  /// Whether `shape` has many rows, which some instruction set may hold in a vector each.
  static bool may_suit(const ElementInfo& dtype, IndexSpan shape) {
    return shape.size() > 1 && dtype.size <= size_of<double> &&
           shape.back() * dtype.size <= longest_row_bytes &&
           element_count(shape) > shape.back() * fewest_rows;
  }

  /// Whether an input can be read where it lies, for rows of `width` elements.
  static bool can_read(const Value& input, Index width) {
    const Index columns = input.extent_from_end(0), step = input.stride_from_end(0);
    Layout rows = input.layout();
    return (step == 0 || step == 1) && try_reshape(rows, {input.size() / columns, columns}) &&
           rows.strides[0] >= 0 && rows.strides[0] <= width;
  }

  /// The inputs differ from the output in their last extent alone.
  Interleave(Arena& arena, std::string_view nest_name, std::span<Value> operands)
      : Nest(arena, Kind::interleave, nest_name, {}, operands[0].dtype->size, operands,
             operands[0].extents(), operands[0].size(), {}) {}

  void arrange(Order /*order*/) override {}

  bool can_write(const Value& home) const override {
    return home.is_row_major ||
           (home.stride_from_end(0) == 1 && home.stride_from_end(1) == domain.back() &&
            home.extent_from_end(1) >= shortest_run);
  }

  void run(const Epilogue& /*epilogue*/) override {
    const Index width = domain.back();
    parallel_for(count / width, cycles(),
                 [&](Index first, Index last) { run_range(first * width, last * width, {}); });
  }

  void run_range(Index begin, Index end, const PassBlock& block) const override {
    const Value& to = output();
    const Index size = to.dtype->size, width = domain.back();
    const Index run = to.is_row_major ? count / width : to.extent_from_end(1);
    std::size_t down = 1;
    while (to.extent_from_end(down) == 1) ++down;
    for (Index row = begin / width, rows = 0; row < end / width; row += rows) {
      rows = std::min(end / width - row, run - row % run);
      std::array<tile::Columns, most_channels> parts{};
      for (std::size_t k = 0; k < inputs().size(); ++k) {
        const Value& input = inputs()[k];
        const Index step = input.stride_from_end(down) * size;
        parts[k] = {{input.address(block) + row * step, step, input.stride_from_end(0) * size},
                    input.extent_from_end(0)};
      }
      const Index offset = offset_at(to.extents(), to.strides(), row * width);
      tile::join_columns(to.address(block) + offset * size, {parts.data(), inputs().size()}, rows,
                         size);
    }
  }

 private:
  static constexpr Index longest_row_bytes = 64;
  /// Fewer are written where they belong sooner than a pass is planned.
  static constexpr Index fewest_rows = 4096;
  static constexpr Index shortest_run = 32;  // Of rows without gaps between them.
};

/// The join along the last axis of a shape that may suit an Interleave, if the parts do too. Those
/// of a lower rank are single columns.
WEFT_COMPILED std::optional<Value> add_interleave(Schedule& schedule, std::string_view name,
                                                  IndexSpan shape, std::span<const Value> parts);

#ifdef WEFT_DEFINE_DRIVER

WEFT_COMPILED std::optional<Value> add_interleave(Schedule& schedule, std::string_view name,
                                                  IndexSpan shape, std::span<const Value> parts) {
  Index sources = 0;
  for (const Value& part : parts) sources += part.size() > 0 ? 1 : 0;
  const bool permutes = tile::fits_a_vector(shape.back(), parts[0].dtype->size);
  if (sources < 2 || sources > most_channels || (sources < shape.back() && !permutes)) return {};
  const std::span<Value> operands = schedule.values(static_cast<std::size_t>(sources) + 1);
  Value* next = &operands[1];
  for (const Value& part : parts) {
    if (part.size() == 0) continue;
    Layout columns = part.layout();
    if (part.rank < shape.size()) columns.add_axis(1, 0);
    const Value input = schedule.restrided(part, columns);
    *next++ = permutes && Interleave::can_read(input, shape.back())
                  ? input
                  : schedule.contiguous(input, name);
  }
  operands[0] = schedule.temporary(*parts[0].dtype, shape, {"result of ", name});
  schedule.add(schedule.keep<Interleave>(schedule.arena, name, operands));
  schedule.join_loops = &join_channel_loops;
  return operands[0];
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
