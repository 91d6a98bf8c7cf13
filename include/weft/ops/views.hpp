#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include <weft/core/axis_list.hpp>
#include <weft/core/layout.hpp>
#include <weft/ops/factory.hpp>

// Operations that only rearrange a layout. Of a tensor or view they give a View; of an expression
// they give an expression, and are pushed down to its leaves when it runs.
namespace weft {
namespace detail::inline WEFT_ABI::ops {

/// A view without a `gradient` of its own gets one from its layout. One that is often made in a
/// hot loop has `apply_fixed` too, which returns false to leave anything unusual to `apply`.
struct ViewOp {
  static constexpr OpKind kind = OpKind::view;
  static constexpr bool may_copy = false;
  static constexpr bool read_only = false;
  friend bool operator==(const ViewOp&, const ViewOp&) = default;
};

struct Transpose : ViewOp {
  static constexpr std::string_view name = "transpose";
  static constexpr bool keeps_storage = true;

  Dims order(const Dims& shape) const {
    if (!reverse && axes.size() != shape.size()) {
      fail(name, ": axes ", Dims(axes), " do not name every axis of shape ", shape);
    }
    checked_axes(name, axes, shape);
    Dims resolved;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      resolved.push_back(
          static_cast<Index>(reverse ? shape.size() - 1 - i : checked_axis(name, axes[i], shape)));
    }
    return resolved;
  }
  bool apply(Layout& layout) const {
    layout = permuted(layout, order(layout.shape));
    return true;
  }
  template <std::size_t N>
  [[gnu::always_inline]] constexpr bool apply_fixed(const FixedLayout<N>& from,
                                                    FixedLayout<N>& to) const {
    AxisSet seen;
#pragma GCC unroll 16
    for (std::size_t i = 0; i != N; ++i) {
      const std::size_t axis = reverse ? N - 1 - i : static_cast<std::size_t>(axes[i]);
      if (axis >= N || seen.contains(axis)) return false;
      seen.insert(axis);
      to.shape[i] = from.shape[axis];
      to.strides[i] = from.strides[axis];
    }
    return true;
  }
  static constexpr std::optional<Dims> known_shape(std::size_t /*rank*/, const Dims& x) {
    return x.are_all(x[0]) ? std::optional(x) : std::nullopt;
  }

  auto gradient(const auto& b) const {
    const Dims forward = order(b.shape());
    Dims inverse = forward;
    for (std::size_t i = 0; i < forward.size(); ++i)
      inverse[static_cast<std::size_t>(forward[i])] = static_cast<Index>(i);
    return transpose(b.grad, inverse);
  }
  friend bool operator==(const Transpose&, const Transpose&) = default;

  bool reverse;
  AxisList axes;
};

struct ReversedAxes {
  static constexpr Dims known_shape(std::size_t /*rank*/, const Dims& x) {
    Dims reversed;
    for (const Index extent : x) reversed.insert(0, extent);
    return reversed;
  }
};

template <std::size_t K>
struct PermutedRank {
  template <std::size_t N>
  static constexpr std::size_t rank() {
    static_assert(K == N, "weft: transpose takes exactly one entry per axis.");
    return N;
  }
};

struct Reshape : ViewOp {
  static constexpr std::string_view name = "reshape";
  static constexpr bool may_copy = true;
  static constexpr bool takes_part = true;

  [[gnu::noinline]] bool apply(Layout& layout) const {
    Dims resolved = target;
    Index* unknown = nullptr;
    for (Index& extent : resolved) {
      if (extent != -1) continue;
      if (unknown != nullptr) fail(name, ": shape ", target, " has more than one -1");
      unknown = &extent;
      extent = 1;
    }
    const Index known = checked_count(name, resolved);
    if (unknown != nullptr ? known == 0 || layout.size() % known != 0 : known != layout.size()) {
      fail(name, ": cannot reshape ", layout.shape, " into ", target);
    }
    if (unknown != nullptr) *unknown = layout.size() / known;
    return try_reshape(layout, resolved);
  }
  template <std::size_t N, std::size_t M>
  [[gnu::always_inline]] constexpr bool apply_fixed(const FixedLayout<N>& from,
                                                    FixedLayout<M>& to) const {
    Index count = 1;
#pragma GCC unroll 16
    for (std::size_t i = 0; i != M; ++i) {
      to.shape[i] = target[i];
      if (target[i] < 0 || __builtin_mul_overflow(count, target[i], &count)) return false;
    }
    if (count == 0 || count != element_count(from.shape)) return false;
    to.strides = row_major_strides(to.shape);
    return is_row_major(from.shape, from.strides);
  }
  static constexpr std::optional<Dims> known_shape(std::size_t rank, const Dims& x) {
    return rank == 1 ? std::optional(Dims{x.product()}) : std::nullopt;
  }

  friend bool operator==(const Reshape&, const Reshape&) = default;

  Dims target;
};

struct BroadcastTo : ViewOp {
  static constexpr std::string_view name = "broadcast_to";
  static constexpr bool keeps_storage = true;
  static constexpr bool read_only = true;

  bool apply(Layout& layout) const {
    broadcast(name, layout, target);
    return true;
  }
  auto gradient(const auto& b) const { return b.grad; }
  friend bool operator==(const BroadcastTo&, const BroadcastTo&) = default;

  Dims target;
};

template <std::size_t M>
struct BroadcastRank {
  template <std::size_t N>
  static constexpr std::size_t rank() {
    static_assert(N <= M, "weft: broadcast_to cannot lower the rank.");
    return M;
  }
};

struct Squeeze : ViewOp {
  static constexpr std::string_view name = "squeeze";

  bool apply(Layout& layout) const {
    const AxisSet dropped = checked_axes(name, axes, layout.shape);
    Dims kept;
    for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
      if (!dropped.contains(axis)) {
        kept.push_back(static_cast<Index>(axis));
      } else if (layout.shape[axis] != 1) {
        fail(name, ": axis ", axis, " of shape ", layout.shape, " does not have extent 1");
      }
    }
    layout = permuted(layout, kept);
    return true;
  }
  friend bool operator==(const Squeeze&, const Squeeze&) = default;

  Dims axes;
};

struct ExpandDims : ViewOp {
  static constexpr std::string_view name = "expand_dims";

  bool apply(Layout& layout) const {
    const std::size_t rank = layout.rank() + axes.size();
    for (const Index axis : axes) {
      if (axis < -static_cast<Index>(rank) || axis >= static_cast<Index>(rank)) {
        fail(name, ": axis ", axis, " is out of range for adding ", axes.size(), " to shape ",
             layout.shape);
      }
    }
    const AxisSet added = checked_axes(name, axes, Dims::filled(rank, 1));
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (!added.contains(axis)) continue;
      layout.shape.insert(axis, 1);
      layout.strides.insert(axis, 0);
    }
    return true;
  }
  friend bool operator==(const ExpandDims&, const ExpandDims&) = default;

  Dims axes;
};

struct Flip : ViewOp {
  static constexpr std::string_view name = "flip";
  static constexpr bool keeps_shape = true;

  bool apply(Layout& layout) const {
    const AxisSet flipped =
        every_axis ? AxisSet::first(layout.rank()) : checked_axes(name, axes, layout.shape);
    for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
      if (!flipped.contains(axis) || layout.shape[axis] == 0) continue;
      layout.offset += (layout.shape[axis] - 1) * layout.strides[axis];
      layout.strides[axis] = -layout.strides[axis];
    }
    return true;
  }
  template <std::size_t N>
  [[gnu::always_inline]] constexpr bool apply_fixed(const FixedLayout<N>& from,
                                                    FixedLayout<N>& to) const {
    to = from;
#pragma GCC unroll 16
    for (std::size_t axis = 0; axis != N; ++axis) {
      to.offset += (from.shape[axis] - 1) * from.strides[axis];
      to.strides[axis] = -from.strides[axis];
    }
    return every_axis && element_count(from.shape) > 0;
  }
  auto gradient(const auto& b) const { return make(*this, b.grad); }
  friend bool operator==(const Flip&, const Flip&) = default;

  bool every_axis;
  AxisList axes;
};

}  // namespace detail::inline WEFT_ABI::ops

inline namespace WEFT_ABI {

/// Reverses the order of the axes.
template <Operand X>
[[gnu::always_inline]] constexpr auto transpose(X&& x) {
  return detail::make<detail::ops::ReversedAxes>(detail::ops::Transpose{{}, true, {}},
                                                 std::forward<X>(x));
}
/// Axis `i` of the result is axis `axes[i]` of `x`.
template <Operand X, detail::IndexArray A = Shape<0>>
[[gnu::always_inline]] constexpr auto transpose(X&& x, const A& axes) {
  return detail::make<detail::ops::PermutedRank<detail::length_of<A>>>(
      detail::ops::Transpose{{}, false, detail::to_shape(axes)}, std::forward<X>(x));
}
template <Operand X, std::size_t K>
[[gnu::always_inline]] constexpr auto transpose(X&& x, const detail::Braces<K>& axes) {
  return transpose(std::forward<X>(x), detail::to_shape(axes));
}

/// Reads in row-major order; one extent may be -1. The reshape of a View is an expression, which
/// copies only if the strides force it and can otherwise be written through or made a View.
template <Operand X, detail::IndexArray A = Shape<0>>
[[gnu::always_inline]] constexpr decltype(auto) reshape(X&& x, const A& shape) {
  return detail::make<detail::FixedRank<detail::length_of<A>>>(
      detail::ops::Reshape{{}, detail::to_shape(shape)}, std::forward<X>(x));
}
template <Operand X, std::size_t M>
[[gnu::always_inline]] constexpr decltype(auto) reshape(X&& x, const detail::Braces<M>& shape) {
  return reshape(std::forward<X>(x), detail::to_shape(shape));
}

/// The result is read-only.
template <Operand X, detail::IndexArray A = Shape<0>>
constexpr auto broadcast_to(X&& x, const A& shape) {
  return detail::make<detail::ops::BroadcastRank<detail::length_of<A>>>(
      detail::ops::BroadcastTo{{}, detail::to_shape(shape)}, std::forward<X>(x));
}
template <Operand X, std::size_t M>
constexpr auto broadcast_to(X&& x, const detail::Braces<M>& shape) {
  return broadcast_to(std::forward<X>(x), detail::to_shape(shape));
}

/// Removes axes of extent one. They must be named, since the rank is part of the type.
template <Operand X, detail::IndexArray A = Shape<0>>
constexpr auto squeeze(X&& x, const A& axes) {
  return detail::make<detail::ChangedRank<detail::length_of<A>, detail::length_of<A>>>(
      detail::ops::Squeeze{{}, detail::to_shape(axes)}, std::forward<X>(x));
}
template <Operand X, std::size_t K>
constexpr auto squeeze(X&& x, const detail::Braces<K>& axes) {
  return squeeze(std::forward<X>(x), detail::to_shape(axes));
}

/// Inserts axes of extent one, at these positions of the result.
template <Operand X, detail::IndexArray A = Shape<0>>
constexpr auto expand_dims(X&& x, const A& axes) {
  return detail::make<detail::ChangedRank<0, 0, detail::length_of<A>>>(
      detail::ops::ExpandDims{{}, detail::to_shape(axes)}, std::forward<X>(x));
}
template <Operand X, std::size_t K>
constexpr auto expand_dims(X&& x, const detail::Braces<K>& axes) {
  return expand_dims(std::forward<X>(x), detail::to_shape(axes));
}

/// Reverses every axis, or the given ones.
template <Operand X>
[[gnu::always_inline]] constexpr auto flip(X&& x) {
  return detail::make(detail::ops::Flip{{}, true, {}}, std::forward<X>(x));
}
template <Operand X, detail::IndexArray A = Shape<0>>
[[gnu::always_inline]] constexpr auto flip(X&& x, const A& axes) {
  return detail::make<detail::ChangedRank<detail::length_of<A>, 0>>(
      detail::ops::Flip{{}, false, detail::to_shape(axes)}, std::forward<X>(x));
}
template <Operand X, std::size_t K>
[[gnu::always_inline]] constexpr auto flip(X&& x, const detail::Braces<K>& axes) {
  return flip(std::forward<X>(x), detail::to_shape(axes));
}

}  // namespace WEFT_ABI
}  // namespace weft
