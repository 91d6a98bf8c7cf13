#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>

#include <weft/core/function_ref.hpp>
#include <weft/core/linkage.hpp>
#include <weft/plan/arena.hpp>
#include <weft/plan/loop.hpp>

namespace weft::detail::inline WEFT_ABI {

inline constexpr std::string_view merge_rule = "merge_assignments";

/// Where the types say that a kernel's result is a statement's whole right side, the kernel is
/// offered the destination: it is to write `*alpha` times its result there, or add that.
struct Offer {
  const Value& destination;
  const void* alpha = nullptr;
  bool adds = false;
  bool is_taken = false;
};

/// The kernels of one evaluation, in order, with the temporaries between them. It is first filled,
/// then improved by the passes, then either run or described; so `explain` cannot differ from
/// what runs, and a shape error comes before any write.
class Schedule {
  std::array<Stage*, 8> first_stages_;

 public:
  [[gnu::always_inline]] explicit Schedule(std::span<std::byte> first_block = {})
      : arena(first_block) {
    stages = ArenaList<Stage*>(first_stages_);
  }

  template <class T, class... Args>
  T& keep(Args&&... args) {
    return arena.keep<T>(std::forward<Args>(args)...);
  }

  /// Room for values that the caller will write.
  [[gnu::always_inline]] std::span<Value> values(std::size_t count) {
    return {arena.room_for<Value>(count), count};
  }
  [[gnu::noinline]] std::span<Value> values(std::initializer_list<Value> list) {
    const std::span<Value> kept = values(list.size());
    std::copy(list.begin(), list.end(), kept.begin());
    return kept;
  }

  Value temporary(const ElementInfo& dtype, IndexSpan shape, const Reason& reason);

  /// The memory of `value` under another layout.
  Value restrided(Value value, const Layout& layout);

  /// A view of `value` broadcast to `shape`. If `restride` fails, it is tried again on a copy.
  Value viewed(Value value, IndexSpan shape, std::string_view view,
               FunctionRef<bool(Layout&)> restride);

  /// `size` is that of its domain.
  [[gnu::always_inline]] void add(Stage& stage, Index size) {
    for (const Value& input : stage.inputs()) {
      if (input.buffer != nullptr) ++input.buffer->reads;
    }
    note_write(stage.output(), stages.size());
    largest_stage = std::max(largest_stage, size);
    stages.push_back(arena, &stage);
  }
  [[gnu::noinline]] void add(Stage& stage) { add(stage, stage.output().size()); }

  static void note_write(const Value& output, std::size_t position) {
    if (output.buffer == nullptr) return;
    output.buffer->first_write = std::min(output.buffer->first_write, position);
    output.buffer->last_write = std::max(output.buffer->last_write, position);
  }

  [[gnu::always_inline]] void fired(std::string_view rule) {
    if (will_be_described) [[unlikely]]
      note_rule(rule);
  }

  /// Adds the loop `operands[0] = kernel(operands[1], ...)`, whose inputs broadcast to its output.
  Loop& add_loop(const MapKernel& kernel, std::span<Value> operands);

  void add_copy(const Value& to, const Value& from);

  /// Sets the output, `operands[0]`, of a kernel that can write any layout: to the destination if
  /// it may take `offer`, and otherwise to a temporary.
  [[gnu::always_inline]] bool place(std::span<Value> operands, const ElementInfo& dtype,
                                    IndexSpan shape, const Reason& reason, Offer* offer) {
    bool overlaps = false;
    if (offer != nullptr && shape.size() == offer->destination.rank) {
      bool fits = true;
      for (std::size_t axis = 0; axis < shape.size(); ++axis)
        fits &= shape[axis] == offer->destination.axes[axis];
      overlaps = may_overlap(offer->destination, operands.subspan(1));
      if (fits && !overlaps) {
        operands[0] = offer->destination;
        fired(merge_rule);
        return offer->is_taken = true;
      }
    }
    new (operands.data()) Value(temporary(dtype, shape, reason));
    if (overlaps) operands[0].buffer->reason.text = "the destination is an operand of ";
    return false;
  }

  /// `value` with extent one along the axes that do not move through memory.
  Value without_repeats(const Value& value) {
    const Index* const end = value.axes + std::size_t{2} * value.rank;
    if (std::find(value.axes + value.rank, end, 0) == end) return value;
    Layout layout = value.layout();
    for (std::size_t axis = 0; axis < value.rank; ++axis) {
      if (layout.strides[axis] == 0) layout.shape[axis] = 1;
    }
    return restrided(value, layout);
  }

  /// A row-major copy of `value`.
  [[gnu::noinline]] Value copied(const Value& value, const Reason& reason) {
    const Value copy = temporary(*value.dtype, value.extents(), reason);
    add_copy(copy, value);
    return copy;
  }

  /// `value` itself if it is row-major, or else a copy.
  [[gnu::noinline]] Value contiguous(const Value& value, std::string_view reader) {
    return value.is_row_major ? value : copied(value, {"strides force a copy for ", reader});
  }

  Arena arena;
  ArenaList<Stage*> stages;
  ArenaList<std::string_view> fired_rules;
  Index largest_stage = 0;      // In elements.
  Index largest_temporary = 0;  // In bytes.
  bool will_be_described = false;
  /// Whether the convolutions that are added from now on may take Winograd's form.
  bool allows_winograd = false;
  /// Whether the parts of the joins that are added from now on may be written where they belong.
  bool allows_merging = false;
  /// The first step of `share_passes`, once there is an Interleave for it to work on.
  bool (*join_loops)(Schedule& schedule) = nullptr;

 private:
  /// The strides of an empty temporary; or an error, for one that is too large.
  [[gnu::cold, gnu::noinline]] static Index lay_out_unusual(Index* axes, std::size_t rank) {
    const Index count = checked_count("a temporary", {axes, rank});
    const Dims strides = row_major_strides(Dims(IndexSpan(axes, rank)));
    std::copy_n(strides.data(), rank, axes + rank);
    return count;
  }

  /// Whether a loop could overwrite an element of `input` before it has read that.
  [[gnu::always_inline]] static bool is_hazard(const Value& input, const Value& output) {
    return may_share_memory(input, output) && !coincide(input, output) &&
           may_overlap_within(input, output);
  }

  /// Copies the overlapping inputs first, or goes through a temporary result if that is smaller.
  [[gnu::noinline]] Loop& add_overlapping_loop(const MapKernel& kernel, std::span<Value> operands) {
    const Value destination = operands[0];
    const Reason reason{"the destination overlaps an operand"};
    Index overlapping = 0;
    for (const Value& input : operands.subspan(1)) {
      if (is_hazard(input, destination)) overlapping += without_repeats(input).size();
    }
    if (overlapping < destination.size()) {
      for (Value& input : operands.subspan(1)) {
        if (is_hazard(input, destination)) input = copied(without_repeats(input), reason);
      }
      return add_loop(kernel, operands);
    }
    operands[0] = temporary(*destination.dtype, destination.extents(), reason);
    Loop& loop = add_loop(kernel, operands);
    add_copy(destination, operands[0]);
    return loop;
  }

  [[gnu::cold, gnu::noinline]] void note_rule(std::string_view rule) {
    if (std::find(fired_rules.begin(), fired_rules.end(), rule) == fired_rules.end())
      fired_rules.push_back(arena, rule);
  }
};

#ifdef WEFT_DEFINE_DRIVER

[[gnu::noinline]] WEFT_COMPILED Value Schedule::temporary(const ElementInfo& dtype, IndexSpan shape,
                                                          const Reason& reason) {
  const std::size_t rank = shape.size();
  auto* const axes = arena.room_for<Index>(2 * rank + sizeof(Buffer) / sizeof(Index));
  Index count = 1;
  bool overflows = false;
  for (std::size_t axis = rank; axis-- > 0;) {
    axes[axis] = shape[axis];
    axes[rank + axis] = count;
    overflows |= __builtin_mul_overflow(count, shape[axis], &count);
  }
  if (overflows || count == 0 || count > max_elements) [[unlikely]]
    count = lay_out_unusual(axes, rank);
  const Index bytes = count * dtype.size;
  largest_temporary = std::max(largest_temporary, bytes);
  auto* const buffer = new (axes + 2 * rank) Buffer{&dtype, {axes, rank}, bytes, reason};
  return {&dtype, buffer, 0, 0, bytes, axes, count, static_cast<std::uint32_t>(rank), true};
}

[[gnu::noinline]] WEFT_COMPILED Value Schedule::restrided(Value value, const Layout& layout) {
  auto* const axes = arena.room_for<Index>(2 * layout.rank());
  std::copy_n(layout.strides.data(), layout.rank(),
              std::copy_n(layout.shape.data(), layout.rank(), axes));
  value.axes = axes;
  value.count = layout.size();
  value.rank = static_cast<std::uint32_t>(layout.rank());
  value.is_row_major = is_row_major(layout);
  // An empty view's offset may lie outside the memory, where no pointer may be formed.
  value.origin = value.low + (value.count == 0 ? 0 : layout.offset * value.dtype->size);
  return value;
}

[[gnu::noinline]] WEFT_COMPILED Value Schedule::viewed(Value value, IndexSpan shape,
                                                       std::string_view view,
                                                       FunctionRef<bool(Layout&)> restride) {
  Layout layout = value.layout();
  broadcast(view, layout, Dims(shape));
  if (!restride(layout)) {
    value = contiguous(restrided(value, layout), view);
    layout = value.layout();
    restride(layout);
  }
  return restrided(value, layout);
}

[[gnu::noinline]] WEFT_COMPILED Loop& Schedule::add_loop(const MapKernel& kernel,
                                                         std::span<Value> operands) {
  for (const Value& input : operands.subspan(1)) {
    if (is_hazard(input, operands[0])) [[unlikely]]
      return add_overlapping_loop(kernel, operands);
  }
  auto& loop = *new (arena.room_for<Loop>()) Loop(arena, kernel, operands);
  add(loop, loop.count);
  return loop;
}

[[gnu::noinline]] WEFT_COMPILED void Schedule::add_copy(const Value& to, const Value& from) {
  if (coincide(to, from)) return;
  const std::span<Value> operands = values(2);
  operands[0] = to;
  operands[1] = from;
  add_loop({}, operands);
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
