#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <weft/kernels/indexing.hpp>
#include <weft/plan/nest.hpp>
#include <weft/plan/picker.hpp>

namespace weft::detail::inline WEFT_ABI {

/// Adds a Gather with a result of that `shape`, and returns the result. `widening` is empty if the
/// indices are int64.
WEFT_COMPILED Value add_gather(Schedule& schedule, std::string_view name, const MapKernel& widening,
                               const Value& source, const Value& indices, std::size_t axis,
                               IndexSpan shape);

/// A nest whose first input is read at the indices in its second, along an axis. Its output and its
/// indices are row-major. If the indices are narrower than int64, its body widens them.
class Gather final : public Nest, public Picker {
 public:
  /// Takes over a loop that was just added only to widen many indices, and returns its body.
  static MapKernel take_widening(Schedule& schedule, Value& indices) {
    const Buffer* const wide = indices.buffer;
    if (!schedule.allows_merging || indices.size() <= widened_at_once || wide == nullptr ||
        wide->pinned || wide->reads + wide->unplanned_reads > 0 || schedule.stages.empty() ||
        schedule.stages.back()->kind != Stage::Kind::map) {
      return {};
    }
    const auto& loop = static_cast<const Loop&>(*schedule.stages.back());
    if (!loop.body.only_converts || !indices.fills_buffer() || !coincide(loop.output(), indices) ||
        !loop.values[1].is_row_major || !have_same_extents(loop.values[1], indices)) {
      return {};
    }
    indices = loop.values[1];
    if (indices.buffer != nullptr) --indices.buffer->reads;
    schedule.stages.erase(schedule.stages.size() - 1);
    return loop.body;
  }

  /// Whether a result of this shape is sooner read from `source` as it lies than from a copy.
  static bool reads_in_place(const Value& source, const Lines& lines, IndexSpan shape) {
    constexpr Index elements_per_call = 32;
    const Index count = element_count(shape);
    if (source.is_row_major || count == 0) return source.is_row_major;
    const Index tile = std::min(lines.inner, source.extent_from_end(0) * source.extent_from_end(1));
    // Elements that lie apart each cost up to a cache line.
    const Index spread =
        std::clamp<Index>(magnitude(source.stride_from_end(0)), 1, line_bytes / source.dtype->size);
    return count / tile < (source.size() - count * spread) / elements_per_call;
  }

  Gather(Arena& arena, std::string_view nest_name, const MapKernel& widening,
         std::span<Value> operands, std::size_t along, const Lines& lines)
      : Nest(arena, Kind::gather, nest_name, widening, operands[0].dtype->size, operands,
             operands[0].extents(), operands[0].size(), {}),
        Picker(along),
        lines_(lines) {
    constexpr Index row_cycles = 2;
    body.cycles = 1 + static_cast<int>(row_cycles * lanes<float> / std::max<Index>(lines.inner, 1));
  }

  void arrange(Order /*order*/) override {}
  bool can_write(const Value& home) const override { return home.is_row_major; }

  const Picker* as_picker() const override { return this; }
  double picking_cycles() const override { return cycles(); }
  bool would_copy(const Value& source) const override {
    return !reads_in_place(source, Lines(source.shape(), axis), shape_from(source));
  }
  Value pick_from(Schedule& schedule, const Value& source) const override {
    return add_gather(schedule, name, body, source, values[2], axis, shape_from(source));
  }

  void check() const override {
    // A table that bytes look up in usually has an entry for each.
    if (values[2].dtype == &dtype_of<std::uint8_t> && lines_.length > UINT8_MAX) return;
    const OffStack<Widened> room;
    for (Index first = 0; first < values[2].size();) {
      const Indices indices = indices_from(first, *room);
      check_indices(name, indices, -lines_.length, lines_.length, first);
      first += indices.size();
    }
  }

  void run(const Epilogue& /*epilogue*/) override {
    check();
    parallel_for(count, cycles(), [&](Index begin, Index end) { run_range(begin, end, {}); });
  }

  void run_range(Index begin, Index end, const PassBlock& block) const override {
    if (look_up(begin, end, block)) return;
    const OffStack<Widened> room;
    const Index size = output().dtype->size, picks = values[2].size();
    while (begin < end) {
      const Index row = body.run == nullptr ? 0 : begin / lines_.inner;
      const Indices indices = indices_from(row % picks, *room);
      const Index origin = row * lines_.inner;
      const Index stop =
          body.run == nullptr ? end : std::min(end, origin + indices.size() * lines_.inner);
      const Value& source = values[1];
      std::byte* const to = output().address(block) + begin * size;
      if (source.is_row_major) {
        take_range(to, source.address() + row / picks * lines_.length * lines_.inner * size, size,
                   lines_, indices.data, indices.size(), begin - origin, stop - origin);
      } else {
        take_strided_range(to, source.address(), source.extents(), source.strides(), size, lines_,
                           row / picks, indices.data, indices.size(), begin - origin,
                           stop - origin);
      }
      begin = stop;
    }
  }

 private:
  static constexpr Index widened_at_once = 1024;
  using Widened = std::array<std::int64_t, widened_at_once>;

  /// Runs a range in which bytes pick whole words from one table, or returns false. Widening those
  /// bytes would take as long as the picking.
  bool look_up(Index begin, Index end, const PassBlock& block) const {
    const Index size = output().dtype->size, inner = lines_.inner, entry = inner * size;
    if (values[2].dtype != &dtype_of<std::uint8_t> || !values[1].is_row_major ||
        lines_.outer != 1 || entry > size_of<std::uint64_t> ||
        !std::has_single_bit(static_cast<std::size_t>(entry)) || begin % inner + end % inner != 0) {
      return false;
    }
    const auto* const bytes = reinterpret_cast<const std::uint8_t*>(values[2].address());
    tile::with_word(entry, [&]<class Word>(Word) {
      look_up_bytes<Word>(output().address(block) + begin * size, values[1].address(),
                          bytes + begin / inner, (end - begin) / inner);
    });
    return true;
  }

  Dims shape_from(const Value& source) const {
    return shape_of(source.shape(), axis, values[2].shape());
  }

  /// All the indices; or if they must be widened, as many from `first` on as there is room for.
  Indices indices_from(Index first, Widened& room) const {
    const Value& given = values[2];
    if (body.run == nullptr)
      return {reinterpret_cast<const std::int64_t*>(given.address()), {given.size()}, {1}};
    const Index length = std::min(widened_at_once, given.size() - first), size = given.dtype->size;
    const std::array<TileCursor, 2> cursors{
        {{reinterpret_cast<std::byte*>(room.data()), 0, size_of<std::int64_t>},
         {given.address() + first * size, 0, size}}};
    body.run(body.program, cursors.data(), 1, length);
    return {room.data(), {length}, {1}};
  }

  Lines lines_;
};

#ifdef WEFT_DEFINE_DRIVER

WEFT_COMPILED Value add_gather(Schedule& schedule, std::string_view name, const MapKernel& widening,
                               const Value& source, const Value& indices, std::size_t axis,
                               IndexSpan shape) {
  const Lines lines(source.shape(), axis);
  const std::span<Value> operands = schedule.values(
      {schedule.temporary(*source.dtype, shape, {"result of ", name}),
       Gather::reads_in_place(source, lines, shape) ? source : schedule.contiguous(source, name),
       schedule.contiguous(indices, name)});
  schedule.add(schedule.keep<Gather>(schedule.arena, name, widening, operands, axis, lines));
  return operands[0];
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
