#pragma once

#include <cstddef>

#include <weft/plan/schedule.hpp>

namespace weft::detail::inline WEFT_ABI {

/// A stage that only copies elements of its first input, at indices along one axis. Another source
/// must have that input's shape, or extent one off the axis.
class Picker {
 public:
  /// `source` with the shape of the indices in place of the axis.
  static Dims shape_of(const Dims& source, std::size_t axis, const Dims& indices) {
    Dims taken = source.part(0, axis);
    taken.append(indices);
    taken.append(source.part(axis + 1, source.size()));
    return taken;
  }

  virtual double picking_cycles() const = 0;
  /// Whether `pick_from` would first copy all of that source.
  virtual bool would_copy(const Value& source) const = 0;
  /// Adds a stage that picks the same places of `source`. Its result broadcasts to this one's.
  virtual Value pick_from(Schedule& schedule, const Value& source) const = 0;

  std::size_t axis;

 protected:
  explicit Picker(std::size_t along) : axis(along) {}
  Picker(const Picker&) = default;
  Picker& operator=(const Picker&) = default;
  ~Picker() = default;
};

}  // namespace weft::detail::inline WEFT_ABI
