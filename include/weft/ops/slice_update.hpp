#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include <weft/ops/arithmetic.hpp>
#include <weft/ops/slice.hpp>
#include <weft/plan/copy.hpp>

namespace weft {
namespace detail::inline WEFT_ABI {

/// Reads a part of its one input. With two, it gives the first with that part written or added to.
/// The part lies in row-major values.
class PartStage final : public Stage {
 public:
  /// How to add the values of one type: in a loop, and one by one.
  struct Adder {
    MapKernel loop;
    void (*one)(std::byte* cell, const std::byte* value);
  };

  /// Adds such a stage, whose output is to be the first of `operands`.
  [[gnu::noinline]] static Value add(Schedule& schedule, std::string_view name, IndexSpan shape,
                                     const Layout& part, std::initializer_list<Value> operands,
                                     const Adder& adder = {}) {
    const std::span<Value> kept = schedule.values(operands);
    kept[0] = schedule.temporary(*kept[1].dtype, shape, {"result of ", name});
    schedule.add(schedule.keep<PartStage>(name, kept, schedule.restrided(kept[0], part), adder));
    return kept[0];
  }

  PartStage(std::string_view stage_name, std::span<Value> operands, const Value& part,
            const Adder& adder)
      : Stage(Kind::opaque, stage_name, operands), part_(part), adder_(adder) {}

  bool can_write(const Value& home) const override { return home.is_row_major; }

  void run(const Epilogue& /*epilogue*/) override {
    const Value result = placed(values[0], values[0].address());
    const Value whole = placed(values[1], values[1].address());
    const bool updates = values.size() > 2;
    if (updates && result.origin != whole.origin) ImmediateLoop().run({}, {result, whole});
    if (part_.size() == 0) return;
    const Value part = placed(part_, (updates ? result : whole).address() + part_.origin);
    if (!updates) return ImmediateLoop().run({}, {result, part});
    const Value given = placed(values[2], values[2].address());
    if (adder_.one == nullptr) return ImmediateLoop().run({}, {part, given});
    const Layout to = part.layout();
    if (!overlaps_itself(to)) return ImmediateLoop().run(adder_.loop, {part, part, given});
    // As it may for the gradient of as_strided.
    Layout from = given.layout();
    broadcast(name, from, to.shape);
    for (Index i = 0, size = part.dtype->size; i < part.size(); ++i) {
      adder_.one(part.address() + offset_at(to.shape, to.strides, i) * size,
                 given.address() + offset_at(from.shape, from.strides, i) * size);
    }
  }

 private:
  static Value placed(Value value, const std::byte* address) {
    value.buffer = nullptr;
    value.origin = value.low = value.high = reinterpret_cast<Index>(address);
    return value;
  }

  Value part_;  // Its origin counts from that of the whole.
  Adder adder_;
};

namespace ops {

template <bool Adds>
struct UpdatePart;

/// What `part` points at in the operand's row-major values. Being a copy and no view, it leaves the
/// operand free to be updated in place.
struct ReadPart {
  static constexpr std::string_view name = "read_slice";
  static constexpr bool takes_complex = true;
  static constexpr OpKind kind = OpKind::opaque;

  Dims shape(const Dims& /*whole*/) const { return part.shape; }

  template <Inexact T>
  Value plan(Schedule& schedule, IndexSpan result, const Value& whole) const {
    return PartStage::add(schedule, name, result, part, {whole, schedule.contiguous(whole, name)});
  }

  template <bool Adds = true>
  auto add_gradient(const auto& b, const auto& total) const {
    return make(UpdatePart<Adds>{part}, total, b.grad);
  }
  friend bool operator==(const ReadPart&, const ReadPart&) = default;

  Layout part;
};

/// The first operand, with the second written or added where `part` points in its row-major values.
template <bool Adds>
struct UpdatePart {
  static constexpr std::string_view name = Adds ? "add_to_slice" : "set_slice";
  static constexpr bool keeps_shape = true;
  static constexpr bool takes_complex = true;
  static constexpr OpKind kind = OpKind::opaque;
  static constexpr bool keeps_first_type = true;
  static constexpr bool updates_first = true;

  template <std::size_t, class T, class>
  using input = T;
  template <class T, class Values>
  static constexpr TypeFault fault =
      fault_if(category_of<Values> > category_of<T>, TypeFault::narrowing);

  Dims shape(const Dims& whole, const Dims& values) const {
    Layout layout = row_major(values);
    broadcast(name, layout, part.shape);
    return whole;
  }

  template <class T>
  Value plan(Schedule& schedule, IndexSpan result, const Value& whole, const Value& values) const {
    PartStage::Adder adder{};
    if constexpr (Adds) {
      static constexpr Apply<Add, BodyInput<T>, BodyInput<T>> program{Add{}, {}};
      adder = {erase(program), &add_one<T>};
    }
    return PartStage::add(schedule, name, result, part, {whole, whole, values}, adder);
  }

  /// It splits along the axes of step 1, if the part is a box.
  void describe_loops(auto& loops) const {
    const std::optional<Box> box = as_box(loops.extents, loops.spread(1, part.shape));
    if (!box) return;
    loops.restride(1, box->values);
    for (std::size_t axis = 0; axis < loops.parallel; ++axis) {
      if (box->step[axis] != 1) continue;
      loops.match(0, axis, axis);
      loops.follow(1, axis, {.loop = axis, .shift = box->begin[axis]});
    }
    loops.flops = Adds ? 1 : 0;
    loops.head = [begin = box->begin, step = box->step](auto& tile, auto parts, auto& operands) {
      Layout own{parts[1].layout.shape, row_major_strides(tile.extent), 0};
      for (std::size_t axis = 0; axis < own.rank(); ++axis) {
        own.offset += (step[axis] == 1 ? parts[1].before[axis] : begin[axis]) * own.strides[axis];
        own.strides[axis] *= step[axis];
      }
      return make(UpdatePart{own}, operands[0], operands[1]);
    };
  }

  auto gradient(const auto& b) const {
    if (b.wrt == 1) return make(ReadPart{part}, b.grad);
    return Adds ? b.grad : make(*this, b.grad, 0);
  }
  friend bool operator==(const UpdatePart&, const UpdatePart&) = default;

  Layout part;

 private:
  /// Along each axis of a tensor, some positions that are `step` apart from `begin` on.
  struct Box {
    Dims begin;
    Dims step;
    Layout values;  // What goes there, with an axis for each of the tensor's.
  };

  /// `values` has the part's shape. Each axis of the part must run along one of the whole's.
  std::optional<Box> as_box(const Dims& whole, const Layout& values) const {
    if (part.size() == 0) return std::nullopt;
    const Dims packed = row_major_strides(whole);
    const Dims ones = Dims::filled(whole.size(), 1);
    Box box{{}, ones, {ones, Dims::filled(whole.size(), 0), values.offset}};
    for (std::size_t axis = 0; axis < whole.size(); ++axis)
      box.begin.push_back(part.offset / packed[axis] % whole[axis]);
    for (std::size_t k = 0; k < part.rank(); ++k) {
      if (part.shape[k] == 1) continue;
      std::size_t axis = 0;
      while (axis < whole.size() && packed[axis] > magnitude(part.strides[k])) ++axis;
      if (axis == whole.size() || part.strides[k] % packed[axis] != 0 || box.values.shape[axis] > 1)
        return std::nullopt;
      box.step[axis] = part.strides[k] / packed[axis];
      const Index last = box.begin[axis] + (part.shape[k] - 1) * box.step[axis];
      if (last < 0 || last >= whole[axis]) return std::nullopt;
      box.values.shape[axis] = part.shape[k];
      box.values.strides[axis] = values.strides[k];
    }
    return box;
  }

  template <class T>
  static void add_one(std::byte* cell, const std::byte* value) {
    T& sum = *reinterpret_cast<T*>(cell);
    sum = wrapping_add(sum, *reinterpret_cast<const T*>(value));
  }
};

}  // namespace ops

template <bool Adds, class X, class Values, class... Subscripts>
auto update_slice(X&& x, Values&& values, Subscripts... subscripts) {
  const std::array<ops::SliceEntry, sizeof...(Subscripts)> entries{ops::SliceEntry(subscripts)...};
  Layout part = row_major(x.shape());
  ops::apply_slice(part, entries.data(), entries.size());
  return make(ops::UpdatePart<Adds>{part}, std::forward<X>(x), std::forward<Values>(values));
}

}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// A new value: `x` with `values`, broadcast, in the place of slice(x, subscripts...).
template <Operand X, OperandOrScalar Values, detail::Subscript... Subscripts>
auto set_slice(X&& x, Values&& values, Subscripts... subscripts) {
  return detail::update_slice<false>(std::forward<X>(x), std::forward<Values>(values),
                                     subscripts...);
}

/// A new value: `x` with `values`, broadcast, added to slice(x, subscripts...).
template <Operand X, OperandOrScalar Values, detail::Subscript... Subscripts>
auto add_to_slice(X&& x, Values&& values, Subscripts... subscripts) {
  return detail::update_slice<true>(std::forward<X>(x), std::forward<Values>(values),
                                    subscripts...);
}

}  // namespace WEFT_ABI
}  // namespace weft
