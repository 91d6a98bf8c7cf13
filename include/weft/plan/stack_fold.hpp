#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include <weft/kernels/tiles.hpp>
#include <weft/plan/piece_search.hpp>
#include <weft/plan/reduction.hpp>

namespace weft::detail::inline WEFT_ABI {

/// A reduction across the few parts of a join, as the body of a loop that has an input for each
/// term. It stacks a stretch of each in L1, and runs the reduction on that.
class StackFold {
 public:
  /// Adds such a loop to the schedule in the place of `reduction`, or returns false.
  [[gnu::cold]] static bool replace(Schedule& schedule, Reduction& reduction) {
    const Buffer* const buffer = reduction.inputs()[0].buffer;
    if (!has_large_pieces(buffer) || !buffer->is_temporary ||
        buffer->reads != reduction.inputs().size() || !std::has_single_bit(reduction.folded.bits) ||
        !std::ranges::equal(reduction.domain, buffer->shape)) {
      return false;
    }
    for (const Value& input : reduction.inputs()) {
      if (input.buffer != buffer || !input.fills_buffer() ||
          !std::ranges::equal(input.extents(), buffer->shape))
        return false;
    }
    const auto axis = static_cast<std::size_t>(std::countr_zero(reduction.folded.bits));
    const Index terms = reduction.domain[axis];
    const Dims shape = Dims(buffer->shape).without(axis);
    if (terms > most_terms) return false;
    const ArenaList<Piece> pieces = find_pieces(schedule, buffer, reduction);
    if (pieces.empty() || !std::ranges::all_of(pieces, [&](const Piece& piece) {
          return piece.box.extents.without(axis) == shape;
        }))
      return false;

    const std::span<Value> operands = schedule.values(static_cast<std::size_t>(terms) + 1);
    Layout result = reduction.output().layout();
    try_reshape(result, shape);
    operands[0] = schedule.restrided(reduction.output(), result);
    for (Piece& piece : pieces) {
      if (!piece.is_copied()) {
        piece.source = schedule.temporary(*buffer->dtype, piece.source.extents(),
                                          {"operand of ", reduction.name});
        schedule.stages[piece.position]->output() = piece.source;
      } else {
        remove_loop_of(schedule, piece);
      }
      const Layout all = piece.layout();
      for (Index i = 0; i < all.shape[axis]; ++i) {
        operands[static_cast<std::size_t>(1 + piece.box.first[axis] + i)] = schedule.restrided(
            piece.source, {shape, all.strides.without(axis), all.offset + i * all.strides[axis]});
      }
    }
    const auto& fold = schedule.keep<StackFold>(schedule, reduction, terms);
    const MapKernel kernel{&run,
                           &fold,
                           {fold.operations_.begin(), fold.operations_.size()},
                           static_cast<int>(terms) * (reduction.body.cycles + 2)};
    schedule.add(schedule.keep<Loop>(schedule.arena, kernel, operands));
    return true;
  }

  /// Aims the reduction at a stack and its results in a PassBlock.
  StackFold(Schedule& schedule, Reduction& reduction, Index terms)
      : reduction_(reduction),
        terms_(terms),
        size_(reduction.inputs()[0].dtype->size),
        result_size_(reduction.output().dtype->size),
        width_(tile_bytes / (terms * size_ + result_size_) / storage_alignment *
               storage_alignment) {
    const auto in_block = [&](const Value& like, const Dims& shape, Index place) {
      const Value value = schedule.temporary(*like.dtype, shape, {});
      value.buffer->bytes_per_row = 1;
      value.buffer->place_in_block = static_cast<std::uint32_t>(place);
      return value;
    };
    const Value stack = in_block(reduction.inputs()[0], {terms, width_}, 0);
    reduction.output() = in_block(reduction.output(), {width_}, stack.buffer->bytes);
    std::ranges::fill(reduction.inputs(), stack);
    reduction.domain = stack.extents();
    reduction.count = stack.size();
    reduction.folded = AxisSet::first(1);
    reduction.arrange(Nest::Order::row_major);
    for (const ListedOperation& operation : reduction.body.operations)
      operations_.push_back(schedule.arena, operation);
    operations_.push_back(schedule.arena, {reduction.name});
  }

 private:
  static constexpr Index most_terms = 15;
  /// Leaves a width of 64 for the most terms of the largest type.
  static constexpr Index tile_bytes = Index{16} * 1024;

  static void run(const void* erased, const TileCursor* cursors, Index rows, Index columns) {
    const auto& self = *static_cast<const StackFold*>(erased);
    const OffStack<std::array<std::byte, tile_bytes>> memory;
    for (const Tiles::Tile tile : Tiles::holding(self.width_, rows, columns)) {
      const auto place = [&](Index term, Index size) {
        return TileCursor{memory->data() + term * self.width_ * self.size_, tile.width * size,
                          size};
      };
      for (Index term = 0; term < self.terms_; ++term)
        copy_tile(place(term, self.size_), moved(cursors[term + 1], tile.row, tile.column),
                  tile.height, tile.width, self.size_);
      self.reduction_.run_range(0, tile.height * tile.width, {memory->data(), 0});
      copy_tile(moved(cursors[0], tile.row, tile.column), place(self.terms_, self.result_size_),
                tile.height, tile.width, self.result_size_);
    }
  }

  const Reduction& reduction_;
  Index terms_;
  Index size_;  // Of an element of the stack.
  Index result_size_;
  Index width_;
  ArenaList<ListedOperation> operations_;
};

}  // namespace weft::detail::inline WEFT_ABI
