#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/core/arithmetic.hpp>
#include <weft/core/tensor.hpp>
#include <weft/ops/composing.hpp>
#include <weft/ops/ordering.hpp>
#include <weft/ops/views.hpp>
#include <weft/plan/compute_stage.hpp>
#include <weft/plan/gather.hpp>
#include <weft/plan/pick_along_axis.hpp>
#include <weft/plan/schedule.hpp>

// An index may count from the end. One out of range throws before the result is written.
namespace weft {
namespace detail::inline WEFT_ABI {

template <std::size_t K>
Tensor<std::int64_t, 1> index_tensor(const Braces<K>& indices) {
  Tensor<std::int64_t, 1> tensor(Uninitialized{}, {K});
  for (std::size_t i = 0; i < K; ++i) tensor(i) = indices[i].value;
  return tensor;
}

/// Indices of uint64 must saturate on their way to int64, or huge ones would count from the end.
template <class I>
constexpr decltype(auto) signed_indices(I&& indices) {
  if constexpr (requires { indices.dtype(); }) {
    const bool wraps = &element_of(indices) == &dtype_of<std::uint64_t>;
    return wraps ? cast<std::int64_t>(cast<double>(indices)) : reusable(indices);
  } else if constexpr (requires {
                         requires ops::MixedSigns<typename std::remove_cvref_t<I>::value_type, int>;
                       }) {
    return minimum(std::forward<I>(indices), std::numeric_limits<std::int64_t>::max());
  } else {
    return std::forward<I>(indices);
  }
}

namespace ops {

/// An operation whose second operand holds indices along an axis of the first.
struct Indexed {
  static constexpr OpKind kind = OpKind::opaque;
  static constexpr bool keeps_first_type = true;
  static constexpr bool takes_complex = true;

  template <std::size_t I, class T, class...>
  using input = std::conditional_t<I == 1, std::int64_t, T>;

  template <class T, class I, class... Rows>
  static constexpr TypeFault fault =
      !Integer<I> ? TypeFault::bad_indices
                  : fault_if(((category_of<Rows> > category_of<T>) || ...), TypeFault::narrowing);

  Dims taken_shape(std::string_view operation, const Dims& source, const Dims& indices) const {
    return Picker::shape_of(source, checked_axis(operation, axis, source), indices);
  }

  Lines checked_lines(std::string_view operation, const Dims& source,
                      const Indices& indices) const {
    const Lines lines(source, checked_axis(operation, axis, source));
    check_indices(operation, indices, -lines.length, lines.length);
    return lines;
  }

  friend bool operator==(const Indexed&, const Indexed&) = default;

  Index axis;
};

struct Take : Indexed {
  static constexpr std::string_view name = "take";
  static constexpr bool only_moves = true;
  static constexpr bool adds_nests = true;
  static constexpr bool picks = true;

  template <std::size_t N, std::size_t K>
  static constexpr std::size_t rank() {
    static_assert(N > 0, "weft: take along an axis needs an operand that has one.");
    return N > 0 ? N - 1 + K : 0;
  }
  Dims shape(const Dims& source, const Dims& indices) const {
    return taken_shape(name, source, indices);
  }
  template <class>
  Value plan(Schedule& schedule, IndexSpan shape, const Value& source, Value indices) const {
    // A source that is the indices too needs them wide.
    const MapKernel widening =
        source.buffer != indices.buffer ? Gather::take_widening(schedule, indices) : MapKernel{};
    return add_gather(schedule, name, widening, source, indices,
                      checked_axis(name, axis, source.extents()), shape);
  }
  void describe_loops(auto& loops) const { loops.index(checked_axis(name, axis, loops.shape(0))); }
  /// Touches only the rows that were read.
  auto add_gradient(const auto& b, const auto& total) const {
    return scatter_add(total, b.inputs[1], b.grad, axis);
  }
};

/// True for each index that no later one repeats.
struct IsLastUse {
  static constexpr std::string_view name = "is_last_use";
  static constexpr OpKind kind = OpKind::opaque;
  template <class>
  using result = bool;

  void compute(const Strided<bool>& last, const Indices& indices) const {
    mark_last_uses(last.data, indices, extent);
  }
  friend bool operator==(const IsLastUse&, const IsLastUse&) = default;

  Index extent;
};

template <bool Adds>
struct UpdateRows : Indexed {
  static constexpr bool updates_first = true;
  static constexpr std::string_view name = Adds ? "scatter_add" : "put";
  static constexpr bool keeps_shape = true;

  Layout row_layout(const Dims& target, const Dims& indices, const Dims& rows) const {
    Layout layout = row_major(rows);
    broadcast(name, layout, taken_shape(name, target, indices));
    return layout;
  }
  Dims shape(const Dims& target, const Dims& indices, const Dims& rows) const {
    row_layout(target, indices, rows);
    return target;
  }
  template <class T>
  void compute(const Strided<T>& result, const Strided<const T>& target, const Indices& indices,
               const Strided<const T>& rows) const {
    const Lines lines = checked_lines(name, target.shape, indices);
    if (result.data != target.data) std::copy_n(target.data, target.size(), result.data);
    const Layout layout = row_layout(target.shape, indices.shape, rows.shape);
    const auto add = [](T old, T row) { return wrapping_add(old, row); };
    update_rows(result.data, lines, indices, {rows.data, layout.shape, layout.strides},
                std::conditional_t<Adds, decltype(add), Replacing>{});
  }

  /// A tile holds all the places that one element can go to.
  void describe_loops(auto& loops) const {
    const Dims target = loops.shape(0), taken = taken_shape(name, target, loops.shape(1));
    const std::size_t along = checked_axis(name, axis, target), rank = loops.shape(2).size();
    loops.match_all_but(0, along);
    for (std::size_t loop = 0; loop < target.size(); ++loop) {
      // The rows broadcast to `taken`, so their axes count from the end.
      const std::size_t from_end = (loop < along ? taken.size() : target.size()) - loop;
      if (loop != along && from_end <= rank) loops.match(2, rank - from_end, loop);
    }
    if (!Adds) loops.put_axis = along;
    loops.cost(static_cast<double>(taken.product()));
  }

  auto gradient(const auto& b) const {
    const auto& indices = b.inputs[1];
    if (b.wrt == 0) return Adds ? b.grad : put(b.grad, indices, 0, axis);
    auto rows = take(b.grad, indices, axis);
    if (Adds) return rows;
    const Dims target = b.x().shape();
    const std::size_t along = checked_axis(name, axis, target);
    Dims aligned = indices.shape();
    aligned.append(Dims::filled(target.size() - along - 1, 1));
    return where(b.as(make(IsLastUse{target[along]}, indices), aligned), rows, 0);
  }
};

/// The adjoint of take_along_axis, which is `Forward`.
template <class Forward>
struct AddAlongAxis : Indexed {
  static constexpr std::string_view name = "take_along_axis_gradient";

  Dims shape(const Dims& /*values*/, const Dims& /*indices*/) const { return source; }

  template <Inexact T>
  void compute(const Strided<T>& sums, const Strided<const T>& values,
               const Indices& indices) const {
    checked_lines(Forward::name, source, indices);
    std::fill_n(sums.data, sums.size(), T{0});
    const PicksAlongAxis along(values.shape, row_major(source), indices,
                               checked_axis(name, axis, source));
    along.walk(0, along.rows(), [to = sums.data, from = values.data](Index value, Index cell) {
      to[cell] += from[value];
    });
  }
  void describe_loops(auto& loops) const {
    for (const std::size_t operand : {0, 1})
      loops.match_all_but(operand, checked_axis(name, axis, source));
    loops.head = [along = axis](auto& tile, auto, auto& operands) {
      return make(AddAlongAxis{{along}, tile.extent}, operands[0], operands[1]);
    };
  }
  auto gradient(const auto& b) const { return make(Forward{{axis}}, b.grad, b.inputs[1]); }
  friend bool operator==(const AddAlongAxis&, const AddAlongAxis&) = default;

  Dims source;
};

struct TakeAlongAxis : Indexed {
  static constexpr std::string_view name = "take_along_axis";
  static constexpr bool picks = true;

  template <std::size_t N, std::size_t K>
  static constexpr std::size_t rank() {
    static_assert(N == K, "weft: take_along_axis takes indices of the same rank as the operand.");
    return N;
  }

  Dims shape(const Dims& source, const Dims& indices) const {
    const std::size_t along = checked_axis(name, axis, source);
    Dims result = indices;
    bool fits = source.size() == indices.size();
    for (std::size_t i = 0; fits && i < source.size(); ++i) {
      if (i == along || source[i] == 1) continue;
      fits = indices[i] == source[i] || indices[i] == 1;
      result[i] = source[i];
    }
    if (!fits) fail(name, ": shapes ", source, " and ", indices, " differ off axis ", axis);
    return result;
  }

  template <class>
  Value plan(Schedule& schedule, IndexSpan shape, const Value& source, const Value& indices) const {
    return add_pick_along_axis(schedule, name, source, indices,
                               checked_axis(name, axis, source.extents()), shape);
  }
  void describe_loops(auto& loops) const {
    loops.match_all_but(0, checked_axis(name, axis, loops.extents));
    loops.match_axes(1, loops.parallel);
    loops.flops = 0;
  }
  auto gradient(const auto& b) const {
    return make(AddAlongAxis<TakeAlongAxis>{{axis}, b.shape()}, b.grad, b.inputs[1]);
  }
};

template <class T>
struct OneHot {
  static constexpr std::string_view name = "one_hot";
  static constexpr OpKind kind = OpKind::opaque;

  template <std::size_t, class>
  using input = std::int64_t;
  template <class>
  using result = T;
  template <class I>
  static constexpr TypeFault fault = fault_if(!Integer<I>, TypeFault::bad_indices);

  Dims shape(Dims labels) const {
    labels.push_back(classes);
    return labels;
  }
  void compute(const Strided<T>& hot, const Indices& labels) const {
    check_indices(name, labels, 0, classes);
    std::fill_n(hot.data, hot.size(), T{0});
    for (Index i = 0, count = labels.size(); i < count; ++i) {
      hot.data[i * classes + labels.data[i]] = T{1};
    }
  }
  void describe_loops(auto& loops) const {
    loops.batch(loops.parallel - 1);
    loops.flops = 0;
  }
  friend bool operator==(const OneHot&, const OneHot&) = default;

  Index classes;
};

}  // namespace ops
}  // namespace detail::inline WEFT_ABI

inline namespace WEFT_ABI {

/// The entries of `x` at `indices` along an axis, whose place the axes of `indices` take.
template <Operand X, Operand I>
constexpr auto take(X&& x, I&& indices, Index axis) {
  return detail::make(detail::ops::Take{{axis}}, std::forward<X>(x),
                      detail::signed_indices(std::forward<I>(indices)));
}
template <Operand X, std::size_t K>
auto take(X&& x, const detail::Braces<K>& indices, Index axis) {
  return take(std::forward<X>(x), detail::index_tensor(indices), axis);
}

/// Without an axis, as in NumPy, `x` is flattened first.
template <Operand X, Operand I>
constexpr auto take(X&& x, I&& indices) {
  return take(reshape(std::forward<X>(x), {-1}), std::forward<I>(indices), 0);
}
template <Operand X, std::size_t K>
auto take(X&& x, const detail::Braces<K>& indices) {
  return take(std::forward<X>(x), detail::index_tensor(indices));
}

/// One entry of `x` for each of `indices`, which has the same rank, as argsort gives.
template <Operand X, Operand I>
constexpr auto take_along_axis(X&& x, I&& indices, Index axis = -1) {
  return detail::make(detail::ops::TakeAlongAxis{{axis}}, std::forward<X>(x),
                      detail::signed_indices(std::forward<I>(indices)));
}

/// A new value: `x` with `rows` where take would read. Of repeated indices the last wins.
template <Operand X, Operand I, OperandOrScalar Rows>
constexpr auto put(X&& x, I&& indices, Rows&& rows, Index axis = 0) {
  return detail::make(detail::ops::UpdateRows<false>{{axis}}, std::forward<X>(x),
                      detail::signed_indices(std::forward<I>(indices)), std::forward<Rows>(rows));
}
template <Operand X, std::size_t K, OperandOrScalar Rows>
auto put(X&& x, const detail::Braces<K>& indices, Rows&& rows, Index axis = 0) {
  return put(std::forward<X>(x), detail::index_tensor(indices), std::forward<Rows>(rows), axis);
}

/// A new value: `x` with `rows` added where take would read. Repeated indices all add.
template <Operand X, Operand I, OperandOrScalar Rows>
constexpr auto scatter_add(X&& x, I&& indices, Rows&& rows, Index axis = 0) {
  return detail::make(detail::ops::UpdateRows<true>{{axis}}, std::forward<X>(x),
                      detail::signed_indices(std::forward<I>(indices)), std::forward<Rows>(rows));
}
template <Operand X, std::size_t K, OperandOrScalar Rows>
auto scatter_add(X&& x, const detail::Braces<K>& indices, Rows&& rows, Index axis = 0) {
  return scatter_add(std::forward<X>(x), detail::index_tensor(indices), std::forward<Rows>(rows),
                     axis);
}

/// Adds a last axis that is one at each label, which must lie in [0, classes), and zero elsewhere.
template <Element T = float, Operand X>
constexpr auto one_hot(X&& labels, Index classes) {
  return detail::make<detail::ChangedRank<0, 0, 1>>(detail::ops::OneHot<T>{classes},
                                                    std::forward<X>(labels));
}

}  // namespace WEFT_ABI
}  // namespace weft
