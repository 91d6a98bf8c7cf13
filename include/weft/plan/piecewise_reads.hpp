#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <weft/core/linkage.hpp>
#include <weft/plan/stack_fold.hpp>

// A loop that reads a join or a padding needs no such tensor. Its domain is cut where its reads
// pass from one piece to the next, and each part reads that piece's source.
namespace weft::detail::inline WEFT_ABI {

class PiecewiseLoop {
 public:
  /// `rest` is a loop and the stages that follow it, none of which are in the schedule.
  PiecewiseLoop(Schedule& schedule, std::span<Stage* const> rest)
      : schedule_(schedule), rest_(rest), loop_(static_cast<Loop&>(*rest[0])) {}

  /// Adds the loops that take this one's place, or returns false. Pieces that nothing else reads
  /// are no longer copied.
  [[gnu::cold]] bool cut() {
    for (const Value& input : loop_.inputs()) {
      if (is_pieced(input.buffer) || !gains_from(input)) continue;
      const ArenaList<Piece> found = find_pieces(schedule_, input.buffer, loop_);
      if (!std::ranges::all_of(found, &Piece::is_copied)) continue;
      for (const Piece& piece : found) pieces_.push_back(schedule_.arena, piece);
    }
    if (pieces_.empty()) return false;
    const std::span<Value> operands = schedule_.values(loop_.values.size());
    for (std::size_t k = 0; k < operands.size(); ++k)
      operands[k] = spread(schedule_, loop_.values[k], loop_.output());
    if (!cut_at(operands, 1)) return false;
    forget_reads(loop_);
    for (const Piece& piece : pieces_) {
      if (piece.buffer->reads == 0 || overwrites(piece.buffer)) remove_loop_of(schedule_, piece);
    }
    for (Stage* part : parts_) schedule_.add(*part);
    return true;
  }

 private:
  /// Pieces of shorter rows would make loops that each skip most of every cache line.
  static constexpr Index shortest_row = 32;

  bool is_pieced(const Buffer* buffer) const {
    return std::ranges::count(pieces_, buffer, &Piece::buffer) > 0;
  }

  bool overwrites(const Buffer* buffer) const {
    return loop_.output().buffer == buffer && loop_.output().fills_buffer();
  }

  /// Whether the pieces would have no other readers than this loop and the copies just after it,
  /// as when slices of a join are joined again. A copy of all of them is merged instead.
  bool gains_from(const Value& input) const {
    const Buffer* const buffer = input.buffer;
    if (!has_large_pieces(buffer) || buffer->shape.back() < shortest_row || loop_.count == 0 ||
        (loop_.kind == Stage::Kind::copy && input.size() == element_count(buffer->shape))) {
      return false;
    }
    std::uint32_t reads = reads_of(loop_, buffer);
    for (std::size_t k = 1;
         k < std::min(rest_.size(), most_piecewise_loops) && rest_[k]->kind == Stage::Kind::copy;
         ++k)
      reads += reads_of(*rest_[k], buffer);
    return overwrites(buffer) || (buffer->is_temporary && buffer->reads == reads);
  }

  /// Cuts the part of the loop that has these operands, by those from number `k` on.
  bool cut_at(std::span<Value> operands, std::size_t k) {
    while (k < operands.size() && !is_pieced(operands[k].buffer)) ++k;
    if (k == operands.size()) {
      parts_.push_back(schedule_.arena,
                       &schedule_.keep<Loop>(schedule_.arena, loop_.body, operands));
      return parts_.size() <= most_piecewise_loops;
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
    const Layout source = piece.layout();
    Layout layout{operands[0].shape(), Dims::filled(operands[0].rank, 0), source.offset};
    for (std::size_t axis = 0; axis < source.rank(); ++axis)
      layout.offset += (both.first[axis] - piece.box.first[axis]) * source.strides[axis];
    for (std::size_t own = 0; own < layout.rank(); ++own) {
      if (read.along[own] != IndexBox::repeats)
        layout.strides[own] = source.strides[static_cast<std::size_t>(read.along[own])];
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
  std::span<Stage* const> rest_;
  Loop& loop_;
  ArenaList<Piece> pieces_;
  ArenaList<Stage*> parts_;
};

/// Must come before the passes that merge or link stages.
WEFT_COMPILED void read_pieces_in_place(Schedule& schedule);

#ifdef WEFT_DEFINE_DRIVER

WEFT_COMPILED void read_pieces_in_place(Schedule& schedule) {
  if (schedule.largest_temporary <= fewest_read_in_place) return;
  replace_stages(schedule, [&](std::span<Stage* const> rest) {
    Stage& stage = *rest[0];
    if (stage.is_loop()) return PiecewiseLoop(schedule, rest).cut();
    return stage.kind == Stage::Kind::reduce &&
           StackFold::replace(schedule, static_cast<Reduction&>(stage));
  });
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
