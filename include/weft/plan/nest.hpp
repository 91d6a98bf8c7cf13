#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

#include <weft/kernels/map/tile.hpp>
#include <weft/kernels/threads.hpp>
#include <weft/plan/arena.hpp>
#include <weft/plan/stage.hpp>

namespace weft::detail::inline WEFT_ABI {

/// The work in one task. Tasks are cut by this alone, never by the thread count.
inline constexpr double task_cycles = 15'000;

/// How the nests that share a pass over memory take turns: on so many rows at a time.
struct SharedPass {
  Index rows;
  Index block_rows;
  Index block_bytes;  // Of the temporaries that only this pass uses.
  /// A pointer, so that programs which never share a pass do not compile that code.
  void (*run)(const SharedPass& pass, std::span<Stage* const> nests);
};

/// Loops over a domain, around a body. Each input is broadcast to the domain, unless the nest is a
/// Gather, and the output has one element for each index along the axes that are not folded. Only a
/// Reduction folds any.
///
/// Before it first runs, its axes are arranged into levels, innermost first. Axes that all operands
/// step through evenly share a level. The body always gets a block of two levels.
class Nest : public Stage {
 public:
  /// Whether the outputs may be walked in any order, or ranges of them must be row-major.
  enum class Order : unsigned char { free, row_major };

  struct Level {
    Index extent;
    AxisSet axes;
    Index* steps;  // In bytes, for each operand.
  };

  /// Only the first call has any effect. The operands must stay as they are from then on.
  virtual void arrange(Order order) = 0;
  /// The outputs from `begin` to `end`, in the arranged order, on this thread.
  virtual void run_range(Index begin, Index end, const PassBlock& block) const = 0;
  /// Those that the body's vectors run along, and on through.
  virtual AxisSet vector_axes() const { return {}; }
  /// Whether each range may transpose the same inputs again, so that it had better be long.
  virtual bool rereads_inputs() const { return false; }
  /// Throws if `run_range` could not use the inputs' values.
  virtual void check() const {}

  bool can_write(const Value& /*home*/) const override { return true; }

  std::span<const Level> levels() const { return {levels_, depth_}; }

  double cycles_per_element() const {
    constexpr double batch_bytes = sizeof(Batch<float>);
    return body.cycles * static_cast<double>(std::max<Index>(body_size_, 4)) / batch_bytes;
  }
  double cycles() const { return static_cast<double>(count) * cycles_per_element(); }

  /// The stride of an operand along an axis of the domain.
  Index stride(std::size_t operand, std::size_t axis) const {
    std::size_t back = domain.size() - 1 - axis;
    if (operand == 0 && folded.bits != 0) {
      if (folded.contains(axis)) return 0;
      if (output().rank < domain.size()) back -= std::popcount(folded.bits >> axis);
    }
    return values[operand].stride_from_end(back);
  }

  MapKernel body;
  IndexSpan domain;
  Index count;  // Of the indices in the domain.
  AxisSet folded;

  const SharedPass* pass = nullptr;  // Set in the first nest of one.

 protected:
  /// `body_size` is that of one value that the body gives.
  [[gnu::always_inline]] Nest(Arena& arena, Kind nest_kind, std::string_view nest_name,
                              const MapKernel& kernel, Index body_size, std::span<Value> operands,
                              IndexSpan extents, Index size, AxisSet folded_axes)
      : Stage(nest_kind, nest_name, operands),
        body(kernel),
        domain(extents),
        count(size),
        folded(folded_axes),
        arena_(&arena),
        body_size_(body_size) {}
  Nest(const Nest&) = default;
  Nest& operator=(const Nest&) = default;
  ~Nest() = default;

  /// Works out each operand's step along each axis. Returns false if that is done already.
  [[gnu::always_inline]] bool start_arranging() {
    if (levels_ != nullptr) return false;
    const std::size_t rank = domain.size(), operands = values.size();
    // After the sizes come a row of steps for each axis, last first, and a row of zeros.
    auto* const room =
        arena_->room_for<Index>((rank + 2) * (operands + sizeof(Level) / sizeof(Index)));
    sizes_ = room;
    levels_ = reinterpret_cast<Level*>(room + (rank + 2) * operands);
    for (std::size_t k = 0; k < operands; ++k) {
      const Value& value = values[k];
      // The inputs of an empty nest may have no memory to step through.
      const Index size = count == 0 && k > 0 ? 0 : value.dtype->size;
      Index* step = room + k;
      *step = size;
      const Index* const end = room + (rank + 2) * operands;
      for (std::size_t axis = value.rank; axis-- > 0;)
        *(step += operands) = value.axes[axis] == 1 ? 0 : value.axes[value.rank + axis] * size;
      while ((step += operands) < end) *step = 0;
    }
    sizes_[0] = body_size_;
    return true;
  }

  Index* steps_along(std::size_t axis) const {
    return sizes_ + (domain.size() - axis) * values.size();
  }

  /// Puts `axes` around the levels so far, and at least a level of extent one. With a `leader`,
  /// they go from that operand's shortest step to its longest, and otherwise last axis first.
  [[gnu::always_inline]] void enclose(AxisSet axes, const std::size_t* leader) {
    Level* const first = levels_ + depth_;
    Level* end = first;
    for (std::size_t axis = domain.size(); axis-- > 0;) {
      if (!axes.contains(axis) || domain[axis] == 1) continue;
      Index* const steps = steps_along(axis);
      Level* at = end++;
      for (; leader != nullptr && at != first &&
             magnitude(at[-1].steps[*leader]) > magnitude(steps[*leader]);
           --at)
        *at = at[-1];
      *at = {domain[axis], {1U << axis}, steps};
    }
    if (end == first) return add_unit_level();
    Level* inner = first;
    for (const Level* outer = first + 1; outer != end; ++outer) {
      std::size_t even = 0;
      while (even < values.size() && outer->steps[even] == inner->steps[even] * inner->extent)
        ++even;
      if (even == values.size()) {
        inner->extent *= outer->extent;
        inner->axes.bits |= outer->axes.bits;
      } else if (++inner != outer) {
        *inner = *outer;
      }
    }
    depth_ = static_cast<std::size_t>(inner + 1 - levels_);
  }

  /// Calls of the body on a few elements would not repay aiming at them. So if the levels from
  /// `first` on start with short ones, and one index along them stands for `weight` elements,
  /// blocks run along a longer level further out.
  void find_long_level(std::size_t first, Index weight) {
    constexpr Index small_block = 128;
    long_level_ = first;
    Index inside = 1;
    for (std::size_t level = first + 1; level < depth_; ++level) {
      if (levels_[long_level_].extent * weight >= small_block) break;
      inside *= levels_[level - 1].extent;
      if (inside >= small_block) break;
      if (levels_[level].extent <= 2 * levels_[long_level_].extent) continue;
      long_level_ = level;
      inside_long_ = inside;
    }
  }

  /// Positions that are `length` indices along one level, with `inside` positions under each.
  struct Stretch {
    std::size_t level;
    Index length;
    Index inside;
  };
  /// The first stretch of the positions [begin, end) along the levels from `first` on. One with
  /// several positions inside is walked once for each, so it is kept short enough to stay in cache.
  [[gnu::always_inline]] Stretch stretch_at(std::size_t first, Index begin, Index end) const {
    if (inside_long_ > 1 && begin % inside_long_ == 0 && end - begin >= inside_long_) {
      constexpr Index in_cache = 1024, shortest = 64;
      const Index extent = levels_[long_level_].extent;
      return {long_level_,
              std::min({(end - begin) / inside_long_, extent - begin / inside_long_ % extent,
                        std::max(in_cache / inside_long_, shortest)}),
              inside_long_};
    }
    const Index extent = levels_[first].extent;
    return {first, std::min(end - begin, extent - (begin < extent ? begin : begin % extent)), 1};
  }

  /// Whether some input is contiguous along that level, and not along the innermost.
  bool is_transposed_along(std::size_t level) const {
    for (std::size_t k = 1; k < values.size(); ++k) {
      if (magnitude(levels_[level].steps[k]) == sizes_[k] &&
          magnitude(levels_[0].steps[k]) > sizes_[k]) {
        return true;
      }
    }
    return false;
  }

  void add_unit_level() {
    levels_[depth_++] = {1, {}, sizes_ + (domain.size() + 1) * values.size()};
  }

  /// Points each operand's cursor at a block with those levels for its rows and columns.
  [[gnu::always_inline]] void aim(TileCursor* cursors, std::size_t rows, std::size_t columns,
                                  const PassBlock& block) const {
    const Index* const row_steps = levels_[rows].steps;
    const Index* const column_steps = levels_[columns].steps;
    for (std::size_t k = 0; k < values.size(); ++k)
      cursors[k] = {values[k].address(block), row_steps[k], column_steps[k]};
  }

  /// Moves the cursors on to the `position`-th index along the levels [first, last).
  [[gnu::always_inline]] void advance(std::span<TileCursor> cursors, std::size_t first,
                                      std::size_t last, Index position) const {
    if (position > 0) advance_far(cursors, first, last, position);
  }
  [[gnu::noinline]] void advance_far(std::span<TileCursor> cursors, std::size_t first,
                                     std::size_t last, Index position) const {
    for (std::size_t level = first; position > 0; ++level) {
      Index index = std::exchange(position, 0);
      if (level + 1 < last) {
        position = index / levels_[level].extent;
        index %= levels_[level].extent;
      }
      const Index* const steps = levels_[level].steps;
      for (std::size_t k = 0; k < cursors.size(); ++k) cursors[k].data += index * steps[k];
    }
  }

  Level* levels_ = nullptr;
  std::size_t depth_ = 0;
  std::size_t long_level_ = 1;
  Index inside_long_ = 1;  // The positions under one index of it.
  Index* sizes_;           // Of the body's result and of each input.

 private:
  Arena* arena_;
  Index body_size_;
};

}  // namespace weft::detail::inline WEFT_ABI
