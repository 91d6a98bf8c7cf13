#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include <weft/kernels/copy/channels.hpp>
#include <weft/plan/schedule.hpp>

namespace weft::detail::inline WEFT_ABI {

/// A nest whose output has one of its row-major inputs at each index along the last axis. Loops
/// that each wrote every few elements of it would do so one at a time.
class Interleave final : public Nest {
 public:
  /// Whether a join along the last axis of `shape` is best done this way.
  static bool suits(const ElementInfo& dtype, IndexSpan shape) {
    return shape.back() > 1 && shape.back() <= most_channels && dtype.size <= size_of<double> &&
           element_count(shape) > shape.back() * fewest_items;
  }

  /// The inputs have the output's rank, and a last extent of one.
  Interleave(Arena& arena, std::string_view nest_name, std::span<Value> operands)
      : Nest(arena, Kind::interleave, nest_name, {}, operands[0].dtype->size, operands,
             operands[0].extents(), operands[0].size(), {}) {}

  void arrange(Order /*order*/) override {}

  bool can_write(const Value& home) const override {
    return home.is_row_major ||
           (home.stride_from_end(0) == 1 && home.stride_from_end(1) == domain.back() &&
            home.extent_from_end(1) >= shortest_row);
  }

  void run(const Epilogue& /*epilogue*/) override {
    parallel_for(count, cycles(), [&](Index begin, Index end) { run_range(begin, end, {}); });
  }

  void run_range(Index begin, Index end, const PassBlock& block) const override {
    const Value& to = output();
    const Index size = to.dtype->size, channels = domain.back();
    const Index row = to.is_row_major ? count : to.extent_from_end(1) * channels;
    while (begin < end) {
      std::array<const std::byte*, most_channels> planes{};
      for (Index k = 0; k < channels; ++k)
        planes[k] = inputs()[k].address(block) + begin / channels * size;
      std::byte* const first =
          to.address(block) + offset_at(to.extents(), to.strides(), begin) * size;
      const Index items = std::min(end - begin, row - begin % row) / channels;
      if (begin % channels == 0 && items > 0) {
        tile::join_channels(first, planes.data(), channels, items, size);
        begin += items * channels;
      } else {
        std::memcpy(first, planes[begin++ % channels], static_cast<std::size_t>(size));
      }
    }
  }

 private:
  /// Fewer are written where they belong sooner than a pass is planned.
  static constexpr Index fewest_items = 4096;
  static constexpr Index shortest_row = 32;
};

/// The join along the last axis of `shape`, where that suits an Interleave.
WEFT_COMPILED Value add_interleave(Schedule& schedule, std::string_view name, IndexSpan shape,
                                   std::span<const Value> parts);

#ifdef WEFT_DEFINE_DRIVER

WEFT_COMPILED Value add_interleave(Schedule& schedule, std::string_view name, IndexSpan shape,
                                   std::span<const Value> parts) {
  const std::span<Value> operands = schedule.values(static_cast<std::size_t>(shape.back()) + 1);
  Value* next = &operands[1];
  for (const Value& part : parts) {
    Layout channel = part.layout();
    if (part.rank < shape.size()) channel.add_axis(1, 0);
    const Index channels = std::exchange(channel.shape.back(), 1);
    for (Index k = 0; k < channels; ++k, channel.offset += channel.strides.back())
      *next++ = schedule.contiguous(schedule.restrided(part, channel), name);
  }
  operands[0] = schedule.temporary(*parts[0].dtype, shape, {"result of ", name});
  schedule.add(schedule.keep<Interleave>(schedule.arena, name, operands));
  return operands[0];
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
