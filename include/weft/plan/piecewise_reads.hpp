#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <weft/core/linkage.hpp>
#include <weft/plan/execute.hpp>

// A loop that reads a join or a padding needs no such tensor. Its domain is cut where its reads
// pass from one piece to the next, and each part reads that piece's source.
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

class PiecewiseLoop {
 public:
  PiecewiseLoop(Schedule& schedule, std::size_t position)
      : schedule_(schedule),
        position_(position),
        loop_(static_cast<Loop&>(*schedule.stages[position])) {}

  struct Part {
    std::size_t position;
    Stage* loop;
  };

  /// If it can be done, adds the loops that take this one's place, and leaves null in the schedule
  /// for this one and for the copies into the pieces.
  [[gnu::cold]] void cut(ArenaList<Part>& all) {
    for (const Value& input : loop_.inputs()) {
      if (!is_pieced(input.buffer)) find_pieces(input.buffer);
    }
    if (pieces_.empty()) return;
    const std::span<Value> operands = schedule_.values(loop_.values.size());
    for (std::size_t k = 0; k < operands.size(); ++k)
      operands[k] = spread(loop_.values[k], loop_.output());
    if (!cut_at(operands, 1)) return;
    for (const Piece& piece : pieces_) schedule_.stages[piece.position] = nullptr;
    for (Stage* loop : parts_) all.push_back(schedule_.arena, {position_, loop});
    schedule_.stages[position_] = nullptr;
  }

 private:
  /// More loops than this take longer to plan than the pieces take to copy.
  static constexpr std::size_t most_parts = 32;

  static constexpr Index shortest_row = 32;

  struct Piece {
    std::size_t position;
    const Buffer* buffer;
    IndexBox box;
    Value source;
  };

  bool is_pieced(const Buffer* buffer) const {
    for (const Piece& piece : pieces_) {
      if (piece.buffer == buffer) return true;
    }
    return false;
  }

  Value spread(const Value& value, const Value& like) const {
    if (is_absent(value)) return value;
    return schedule_.viewed(value, like.extents(), {}, [](Layout&) { return true; });
  }

  /// Adds the buffer's pieces, if they are all copies of what stays as it is until the loop ends.
  void find_pieces(const Buffer* buffer) {
    std::uint32_t reads = 0;
    for (const Value& input : loop_.inputs()) reads += input.buffer == buffer ? 1 : 0;
    if (buffer == nullptr || !buffer->has_pieces || !buffer->is_temporary || buffer->pinned ||
        buffer->reads != reads || position_ - buffer->first_write > 2 * most_parts) {
      return;
    }
    ArenaList<Piece> found;
    for (std::size_t at = buffer->first_write; at <= position_; ++at) {
      const Stage* const stage = schedule_.stages[at];
      if (stage == nullptr) return;
      for (const Piece& piece : found) {
        if (!stage->is_nest() || may_overlap(stage->output(), piece.source)) return;
      }
      if (at == position_ || stage->output().buffer != buffer) continue;
      const std::optional<IndexBox> box = IndexBox::of(stage->output());
      // Pieces of short rows would make loops that each skip most of every cache line.
      if (stage->kind != Stage::Kind::copy || !box || buffer->shape.back() < shortest_row) return;
      found.push_back(schedule_.arena,
                      {at, buffer, *box, spread(stage->inputs()[0], stage->output())});
    }
    for (const Piece& piece : found) pieces_.push_back(schedule_.arena, piece);
  }

  /// Cuts the part of the loop that has these operands, by those from number `k` on.
  bool cut_at(std::span<Value> operands, std::size_t k) {
    while (k < operands.size() && !is_pieced(operands[k].buffer)) ++k;
    if (k == operands.size()) {
      parts_.push_back(schedule_.arena,
                       &schedule_.keep<Loop>(schedule_.arena, loop_.body, operands));
      return parts_.size() <= most_parts;
    }
    const std::optional<IndexBox> read = IndexBox::of(operands[k]);
    for (const Piece& piece : pieces_) {
      if (piece.buffer == operands[k].buffer && !(read && cut_within(piece, *read, operands, k)))
        return false;
    }
    return true;
  }

  bool cut_within(const Piece& piece, const IndexBox& read, std::span<const Value> whole,
                  std::size_t k) {
    IndexBox both = read;
    for (std::size_t axis = 0; axis < both.first.size(); ++axis) {
      both.first[axis] = std::max(read.first[axis], piece.box.first[axis]);
      both.extents[axis] = std::min(read.first[axis] + read.extents[axis],
                                    piece.box.first[axis] + piece.box.extents[axis]) -
                           both.first[axis];
      if (both.extents[axis] <= 0) return true;
    }
    const std::span<Value> operands = schedule_.values(whole.size());
    for (std::size_t i = 0; i < whole.size(); ++i)
      operands[i] = is_absent(whole[i])
                        ? whole[i]
                        : schedule_.restrided(whole[i], narrowed(whole[i], read, both));
    const Layout source = narrowed(piece.source, piece.box, both);
    Layout layout{operands[0].shape(), Dims::filled(operands[0].rank, 0), source.offset};
    for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
      for (std::size_t own = 0; own < source.rank(); ++own) {
        if (read.along[axis] != IndexBox::repeats && read.along[axis] == piece.box.along[own])
          layout.strides[axis] = source.strides[own];
      }
    }
    operands[k] = schedule_.restrided(piece.source, layout);
    return cut_at(operands, k + 1);
  }

  /// The part of `value`, whose axes are those that cover `whole`, that covers `part`.
  static Layout narrowed(const Value& value, const IndexBox& whole, const IndexBox& part) {
    Layout layout = value.layout();
    for (std::size_t own = 0; own < layout.rank(); ++own) {
      if (whole.along[own] == IndexBox::repeats) continue;
      const auto axis = static_cast<std::size_t>(whole.along[own]);
      layout.shape[own] = part.extents[axis];
      layout.offset += (part.first[axis] - whole.first[axis]) * layout.strides[own];
    }
    return layout;
  }

  Schedule& schedule_;
  std::size_t position_;
  Loop& loop_;
  ArenaList<Piece> pieces_;
  ArenaList<Stage*> parts_;
};

/// Must come first among the passes.
WEFT_COMPILED void read_pieces_in_place(Schedule& schedule);

#ifdef WEFT_DEFINE_DRIVER

WEFT_COMPILED void read_pieces_in_place(Schedule& schedule) {
  constexpr Index smallest = Index{1} << 15;  // Fewer elements are copied sooner than cut.
  ArenaList<PiecewiseLoop::Part> parts;
  for (std::size_t at = 0; at < schedule.stages.size(); ++at) {
    const Stage& stage = *schedule.stages[at];
    if (stage.kind == Stage::Kind::map && stage.output().size() > smallest)
      PiecewiseLoop(schedule, at).cut(parts);
  }
  if (parts.empty()) return;
  ArenaList<Stage*> stages;
  const PiecewiseLoop::Part* part = parts.begin();
  for (std::size_t at = 0; at < schedule.stages.size(); ++at) {
    if (schedule.stages[at] != nullptr) stages.push_back(schedule.arena, schedule.stages[at]);
    for (; part != parts.end() && part->position == at; ++part)
      stages.push_back(schedule.arena, part->loop);
  }
  for (const Stage* stage : stages) {
    for (const Value& value : stage->values) {
      if (value.buffer != nullptr) value.buffer->forget_stages();
    }
  }
  schedule.stages.clear();
  for (Stage* stage : stages) schedule.add(*stage);
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
