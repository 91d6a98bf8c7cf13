#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/ops/arithmetic.hpp>
#include <weft/ops/slice.hpp>
#include <weft/plan/copy.hpp>

namespace weft {
namespace detail::inline WEFT_ABI {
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
  void compute(const Strided<T>& result, const Strided<const T>& whole) const {
    if (part.size() > 0)
      copy(result, Strided<const T>{whole.data + part.offset, part.shape, part.strides});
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
  static constexpr bool any_strides = true;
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
  void compute(const Strided<T>& result, const Strided<const T>& whole,
               const Strided<const T>& values) const {
    if (result.data != whole.data) copy(result, whole);
    if (part.size() == 0) return;
    const Strided<T> target{result.data + part.offset, part.shape, part.strides};
    if constexpr (Adds) {
      add_into(target, values);
    } else {
      copy(target, values);
    }
  }

  auto gradient(const auto& b) const {
    if (b.wrt == 1) return make(ReadPart{part}, b.grad);
    return Adds ? b.grad : make(*this, b.grad, 0);
  }
  friend bool operator==(const UpdatePart&, const UpdatePart&) = default;

  Layout part;

 private:
  /// The target may overlap itself, as that of as_strided's gradient does.
  template <class T>
  void add_into(const Strided<T>& target, const Strided<const T>& values) const {
    if (!overlaps_itself(part)) {
      static const Apply<Add, BodyInput<T>, BodyInput<T>> program{Add{}, {}};
      ImmediateLoop loop;
      const Value sums = loop.value_of(target);
      return loop.run(erase(program), {sums, sums, loop.value_of(values)});
    }
    Layout read{values.shape, values.strides};
    broadcast(name, read, part.shape);
    for (Index i = 0, count = part.size(); i < count; ++i) {
      T& cell = target.data[offset_at(part.shape, part.strides, i)];
      cell = wrapping_add(cell, values.data[offset_at(read.shape, read.strides, i)]);
    }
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
