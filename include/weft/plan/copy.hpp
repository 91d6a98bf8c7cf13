#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <type_traits>

#include <weft/core/linkage.hpp>
#include <weft/plan/schedule.hpp>

// Loops that a kernel runs at once, over arrays that it was given.
namespace weft::detail::inline WEFT_ABI {

/// A schedule for one loop.
class ImmediateLoop {
 public:
  template <class T>
  Value value_of(const Strided<T>& array) {
    return value_at(array.data, dtype_of<std::remove_const_t<T>>, array.shape, array.strides);
  }

  /// Each input broadcasts to the output, and is that very output or does not overlap it.
  void run(const MapKernel& kernel, std::initializer_list<Value> operands);

 private:
  [[gnu::noinline]] Value value_at(const void* data, const ElementInfo& dtype, const Dims& shape,
                                   const Dims& strides) {
    const auto at = reinterpret_cast<Index>(data);
    return schedule_.restrided({&dtype, nullptr, at, at, at, {}, 0, 0, {}}, {shape, strides});
  }

  using Room = std::array<std::byte, 4096>;

  OffStack<Room> room_;
  Schedule schedule_{*room_};
};

/// Copies with broadcasting between arrays that do not overlap.
template <class T>
void copy(const Strided<T>& to, const Strided<const T>& from) {
  ImmediateLoop loop;
  loop.run({}, {loop.value_of(to), loop.value_of(from)});
}

#ifdef WEFT_DEFINE_DRIVER

[[gnu::noinline]] WEFT_COMPILED void ImmediateLoop::run(const MapKernel& kernel,
                                                        std::initializer_list<Value> operands) {
  Loop(schedule_.arena, kernel, schedule_.values(operands)).run({});
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
