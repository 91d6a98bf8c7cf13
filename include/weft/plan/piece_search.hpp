#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include <weft/plan/replanning.hpp>

// Finding, in a schedule, the loops that fill the Pieces of a temporary.
namespace weft::detail::inline WEFT_ABI {

/// The indices of a row-major buffer that a value covers, if they are a box.
struct IndexBox {
  static constexpr Index repeats = -1;

  static std::optional<IndexBox> of(const Value& value) {
    const Dims shape(value.buffer->shape);
    const Dims units = row_major_strides(shape);
    IndexBox box{shape, Dims::filled(shape.size(), 1), Dims::filled(value.rank, repeats)};
    Index rest = value.layout().offset;
    for (std::size_t axis = 0; axis < shape.size(); rest %= units[axis++])
      box.first[axis] = rest / units[axis];
    for (std::size_t own = 0; own < value.rank; ++own) {
      if (value.extents()[own] == 1 || value.strides()[own] == 0) continue;
      const auto axis = static_cast<std::size_t>(
          std::find(units.begin(), units.end(), value.strides()[own]) - units.begin());
      if (axis == shape.size() || box.extents[axis] != 1 ||
          box.first[axis] + value.extents()[own] > shape[axis]) {
        return {};
      }
      box.extents[axis] = value.extents()[own];
      box.along[own] = static_cast<Index>(axis);
    }
    return box;
  }

  Dims first;
  Dims extents;
  Dims along;  // For each axis of the value, the buffer's axis that it steps along.
};

struct Piece {
  bool is_copied() const { return source.buffer != buffer; }

  /// Its values, with the axes of the buffer.
  Layout layout() const {
    Layout all{box.extents, Dims::filled(box.extents.size(), 0), source.layout().offset};
    for (std::size_t own = 0; own < source.rank; ++own) {
      if (box.along[own] != IndexBox::repeats)
        all.strides[static_cast<std::size_t>(box.along[own])] = source.strides()[own];
    }
    return all;
  }

  std::size_t position;  // Of its loop.
  const Buffer* buffer;
  IndexBox box;
  Value source;  // What that loop copies; or if it computes, its output.
};

/// Fewer elements are copied sooner than a reader is rebuilt.
inline constexpr Index fewest_read_in_place = Index{1} << 15;
/// More loops than this take longer to plan than the pieces take to copy.
inline constexpr std::size_t most_piecewise_loops = 32;

inline bool has_large_pieces(const Buffer* buffer) {
  return buffer != nullptr && buffer->has_pieces && !buffer->pinned &&
         buffer->bytes > fewest_read_in_place * buffer->dtype->size;
}

/// All the pieces of `buffer`, for a `reader` that is to be the next stage. There are none unless
/// loops fill them, nothing has read them, and what they copy stays as it is until the reader ends.
/// A stage that was removed is null.
[[gnu::cold]] inline ArenaList<Piece> find_pieces(Schedule& schedule, const Buffer* buffer,
                                                  const Stage& reader) {
  const std::size_t end = schedule.stages.size();
  ArenaList<Piece> found;
  if (end - buffer->first_write > 2 * most_piecewise_loops) return {};
  for (std::size_t at = buffer->first_write; at <= end; ++at) {
    const Stage* const stage = at < end ? schedule.stages[at] : &reader;
    if (stage == nullptr) continue;
    for (const Piece& piece : found) {
      if (!piece.is_copied()) continue;
      if (!stage->is_nest() || may_overlap(stage->output(), piece.source)) return {};
    }
    if (at == end) break;
    if (reads_of(*stage, buffer) > 0) return {};
    const Value& part = stage->output();
    if (part.buffer != buffer) continue;
    const std::optional<IndexBox> box = IndexBox::of(part);
    if (!stage->is_loop() || !box) return {};
    const bool copies = stage->kind == Stage::Kind::copy;
    found.push_back(schedule.arena,
                    {at, buffer, *box, copies ? spread(schedule, stage->inputs()[0], part) : part});
  }
  return found;
}

inline void remove_loop_of(Schedule& schedule, const Piece& piece) {
  forget_reads(*std::exchange(schedule.stages[piece.position], nullptr));
}

}  // namespace weft::detail::inline WEFT_ABI
