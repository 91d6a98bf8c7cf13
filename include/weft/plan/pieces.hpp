#pragma once

#include <cstddef>
#include <string_view>

#include <weft/core/linkage.hpp>
#include <weft/plan/merge_assignments.hpp>

namespace weft::detail::inline WEFT_ABI {

/// A temporary that is cut into affine pieces, each with a source of its own, as the results of
/// joins and of padding are. A source that a kernel makes is written straight into its piece.
class Pieces {
 public:
  Pieces(Schedule& schedule, const ElementInfo& dtype, IndexSpan shape, std::string_view operation)
      : schedule_(schedule),
        whole_(schedule.temporary(dtype, shape, {"result of ", operation})),
        first_(schedule.stages.size()) {}

  /// The part of `layout` that is `extent` long from `start` along one axis.
  static Layout part_of(Layout layout, std::size_t axis, Index start, Index extent) {
    layout.shape[axis] = extent;
    layout.offset += start * layout.strides[axis];
    return layout;
  }

  Layout layout() const { return whole_.layout(); }

  /// `source` broadcasts to the piece.
  void fill(const Layout& piece, const Value& source) {
    // Even an empty result needs a stage that writes it.
    if (piece.size() > 0 || (whole_.size() == 0 && schedule_.stages.size() == first_))
      schedule_.add_copy(schedule_.restrided(whole_, piece), source);
  }

  Value finish();

 private:
  Schedule& schedule_;
  Value whole_;
  std::size_t first_;
};

#ifdef WEFT_DEFINE_DRIVER

[[gnu::noinline]] WEFT_COMPILED Value Pieces::finish() {
  for (std::size_t at = schedule_.stages.size(); schedule_.allows_merging && at-- > first_;) {
    const Buffer* const source = schedule_.stages[at]->inputs()[0].buffer;
    if (source != nullptr && source->unplanned_reads == 0) Merge(schedule_, at, true).run();
  }
  whole_.buffer->last_write = schedule_.stages.size() - 1;
  whole_.buffer->has_pieces = whole_.rank > 0;
  return whole_;
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
