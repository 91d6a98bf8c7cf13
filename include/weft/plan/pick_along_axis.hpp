#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <weft/core/linkage.hpp>
#include <weft/kernels/indexing.hpp>
#include <weft/plan/picker.hpp>

namespace weft::detail::inline WEFT_ABI {

/// Adds `take_along_axis` with a result of that `shape`, and returns the result.
WEFT_COMPILED Value add_pick_along_axis(Schedule& schedule, std::string_view name,
                                        const Value& source, const Value& indices, std::size_t axis,
                                        IndexSpan shape);

#ifdef WEFT_DEFINE_DRIVER

/// Its output and its indices are row-major.
class PickAlongAxis final : public Stage, public Picker {
 public:
  /// A source is read where it lies, unless so much of it is picked that a copy repays.
  static bool copy_repays(const Value& source, std::size_t along, Index picks) {
    return !source.is_row_major && picks > source.size() / 4 &&
           magnitude(source.strides()[along]) > 1;
  }

  PickAlongAxis(std::string_view stage_name, std::span<Value> operands, std::size_t along)
      : Stage(Kind::opaque, stage_name, operands), Picker(along) {}

  bool can_write(const Value& home) const override { return home.is_row_major; }

  const Picker* as_picker() const override { return this; }
  double picking_cycles() const override {
    constexpr double element_cycles = 2;
    return element_cycles * static_cast<double>(output().size());
  }
  bool would_copy(const Value& source) const override {
    return copy_repays(source, axis, output().size());
  }
  Value pick_from(Schedule& schedule, const Value& source) const override {
    return add_pick_along_axis(schedule, name, source, values[2], axis, output().extents());
  }

  void run(const Epilogue& /*epilogue*/) override {
    const Value& source = values[1];
    const Indices indices = values[2].as<const std::int64_t>();
    const Index length = source.extents()[axis];
    check_indices(name, indices, -length, length);
    const PicksAlongAxis along(output().shape(), source.layout(), indices, axis);
    parallel_for(along.rows(), picking_cycles(), [&](Index first, Index last) {
      along.copy(output().address(), source.address(), source.dtype->size, first, last);
    });
  }
};

WEFT_COMPILED Value add_pick_along_axis(Schedule& schedule, std::string_view name,
                                        const Value& source, const Value& indices, std::size_t axis,
                                        IndexSpan shape) {
  const bool copies = PickAlongAxis::copy_repays(source, axis, element_count(shape));
  const Value read = copies ? schedule.contiguous(source, name) : source;
  const Value picked = schedule.temporary(*source.dtype, shape, {"result of ", name});
  schedule.add(schedule.keep<PickAlongAxis>(
      name, schedule.values({picked, read, schedule.contiguous(indices, name)}), axis));
  return picked;
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
