#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/core/children.hpp>
#include <weft/expr/leaves.hpp>
#include <weft/ops/comparison.hpp>
#include <weft/ops/slice.hpp>
#include <weft/rules/pattern.hpp>

namespace weft::detail {
inline namespace WEFT_ABI {

/// Views, one over another, of a View. They name memory, though a reshape among them may turn out
/// at run time to need a copy.
template <class X>
constexpr bool is_place() {
  if constexpr (NodeOfKind<X, OpKind::view>) return is_place<ArgOf<X, 0>>();
  return AnyView<X>;
}

/// The View that a place stands for; throws if there is none.
template <class X>
auto resolve(const X& place) {
  if constexpr (AnyView<X>) {
    return place;
  } else {
    const auto inner = resolve(child<0>(place.args));
    using T = std::remove_pointer_t<decltype(inner.data())>;
    Layout layout = layout_of(inner);
    if (!place.op.apply(layout)) {
      fail(X::Operation::name, ": shape ", inner.shape(), " with strides ", inner.strides(),
           " needs a copy to become ", place.shape(), ", so it has no memory to write or point to");
    }
    return Access::view<std::conditional_t<X::Operation::read_only, const T, T>, X::rank>(
        Access::backing(inner), layout);
  }
}

/// The element of a place at a row-major position. This never needs a copy.
template <class X>
auto& element_at(const X& place, Index position) {
  if constexpr (AnyView<X>) {
    return place.begin()[position];
  } else {
    Layout layout = row_major(child<0>(place.args).shape());
    place.op.apply(layout);
    using T = std::remove_pointer_t<decltype(resolve(place).data())>;
    return static_cast<T&>(element_at(
        child<0>(place.args), layout.offset + offset_at(layout.shape, layout.strides, position)));
  }
}

template <class X>
bool needs_copy(const X& place) {
  if constexpr (AnyView<X>) {
    return false;
  } else {
    if (needs_copy(child<0>(place.args))) return true;
    Layout layout = layout_of(resolve(child<0>(place.args)));
    return !place.op.apply(layout);
  }
}

template <class T, class X>
inline T single_value(const X& x);

template <class X>
constexpr int view_count() {
  if constexpr (AnyNode<X>) return X::views;
  return AnyView<X> ? 1 : 0;
}

/// Whether a tree is worth building inline, where it can then live in registers. The code for that
/// grows with the square of its size, and fastest for views, which may own their memory.
template <class... Xs>
inline constexpr bool is_small = (sizeof(Xs) + ...) <= 1024 && (view_count<Xs>() + ...) <= 2;

/// Whether X holds more than maps and views of operands that may be large.
template <class X>
inline constexpr bool runs_kernels = false;
template <IsBoxed X>
inline constexpr bool runs_kernels<X> = runs_kernels<typename X::Content>;

template <class X>
inline constexpr bool reads_only_copies = Inline<X> || NumberLeaf<X>;
template <IsBoxed X>
inline constexpr bool reads_only_copies<X> = reads_only_copies<typename X::Content>;

namespace typed {

/// The one node of the typed tier: an operation and its operands, by value. Nothing is computed
/// until it is assigned, but its shape has been checked.
template <class Op, class T, std::size_t N, class... Args>
struct Expression : OperandBase {
  static_assert(N <= max_rank, "weft: a tensor has at most 16 axes.");

  using value_type = T;
  using Operation = Op;
  static constexpr std::size_t rank = N;
  static constexpr std::size_t arity = sizeof...(Args);
  static constexpr int views = (view_count<Args>() + ...);

  /// Whether all views down to a View; see is_place.
  static constexpr bool place = Op::kind == OpKind::view && (is_place<Args>() && ...);

  template <class... Given>
  [[gnu::always_inline]] Expression(const Shape<N>& shape, Op operation, Given&&... given)
      : op(std::move(operation)), args{{std::forward<Given>(given)}...}, extents(shape) {}

  // Member by member: GCC copies a large trivial struct through memory, even when it is inlined.
  // NOLINTBEGIN(modernize-use-equals-default)
  [[gnu::always_inline]] Expression(const Expression& other)
    requires is_small<Args...>
      : op(other.op), args(other.args), extents(other.extents) {}
  [[gnu::always_inline]] Expression(Expression&& other) noexcept(
      std::is_nothrow_move_constructible_v<Op>)
    requires is_small<Args...>
      : op(std::move(other.op)), args(std::move(other.args)), extents(other.extents) {}
  // NOLINTEND(modernize-use-equals-default)
  [[gnu::noinline]] Expression(const Expression&)
    requires(!is_small<Args...>)
  = default;
  [[gnu::noinline]] Expression(Expression&&) noexcept(std::is_nothrow_move_constructible_v<Op>)
    requires(!is_small<Args...>)
  = default;
  ~Expression()
    requires is_small<Args...>
  = default;
  [[gnu::noinline]] ~Expression()
    requires(!is_small<Args...>)
  = default;

  [[gnu::always_inline]] Shape<N> shape() const { return extents; }
  Index shape(Index axis) const { return extent_at(extents, axis); }
  Index size() const { return element_count(extents); }

  /// `double s = sum(v)` and `if (norm(v) < 1)` evaluate.
  [[gnu::always_inline]] operator Unpacked<T>() const
    requires(N == 0)
  {
    return single_value<T>(*this);
  }

  explicit operator bool() const
    requires(N > 0)
  {
    return refuse_truth<Expression>();
  }

  // A place acts as the View it stands for.

  Expression& operator=(const Expression&) & = delete;

  template <OperandOrScalar X>
    requires(!std::same_as<std::remove_cvref_t<X>, Expression>)
  // NOLINTNEXTLINE(misc-unconventional-assign-operator)
  const Expression& operator=(X&& source) const& {
    Assigner<TierOf<X>, ThisIsa>::assign(*this, std::forward<X>(source));
    return *this;
  }
  template <OperandOrScalar X>
  // NOLINTNEXTLINE(misc-unconventional-assign-operator)
  const Expression& operator=(X&& source) && {
    Assigner<TierOf<X>, ThisIsa>::assign(*this, std::forward<X>(source));
    return *this;
  }

  // NOLINTNEXTLINE(misc-unconventional-assign-operator)
  const Expression& operator=(const Braced<T, N>& values) const&
    requires(place && N > 0)
  {
    resolve(*this) = values;
    return *this;
  }

  template <class U>
    requires(place && std::same_as<std::remove_const_t<U>, T> &&
             std::convertible_to<decltype(resolve(std::declval<Nth<0, Args...>>()).data()), U*> &&
             (std::is_const_v<U> || !Op::read_only))
  operator View<U, N>() const {
    if constexpr (std::is_const_v<U>) {
      if (needs_copy(*this)) return Tensor<T, N>(*this);
    }
    return resolve(*this);
  }

  template <Position... Is>
    requires place
  auto& operator()(Is... indices) const& {
    return element_at(*this, row_major_position(extents, element_index(extents, indices...)));
  }

  /// Computes one element. Maps and views compute no others, but a kernel computes all of its own.
  template <Position... Is>
    requires(!place)
  ReadOnly<T> operator()(Is... indices) const&& {
    element_index(extents, indices...);
    return single_value<T>(slice(*this, indices...));
  }

  template <Position... Is>
    requires(!place)
  ReadOnly<T> operator()(Is... indices) const& {
    static_assert(!runs_kernels<Expression>,
                  "weft: this would compute the whole product or reduction again for each element; "
                  "index eval(x).");
    return std::move(*this)(indices...);
  }

  decltype(auto) operator[](const auto& index) const& { return subscripted(*this, index); }
  decltype(auto) operator[](const auto& index) const&& {
    return subscripted(std::move(*this), index);
  }
  auto* data() const
    requires place
  {
    return resolve(*this).data();
  }
  Shape<N> strides() const
    requires place
  {
    return resolve(*this).strides();
  }
  auto begin() const
    requires place
  {
    return resolve(*this).begin();
  }
  auto end() const
    requires place
  {
    return resolve(*this).end();
  }

  [[no_unique_address]] Op op;
  Children<Args...> args;
  Shape<N> extents;
};

}  // namespace typed

using typed::Expression;

template <class Op, class T, std::size_t N, class... Args>
inline constexpr bool reads_only_copies<Expression<Op, T, N, Args...>> =
    (reads_only_copies<Args> && ...);

template <class Op, class T, std::size_t N, class... Args>
inline constexpr bool runs_kernels<Expression<Op, T, N, Args...>> =
    Op::kind == OpKind::map || Op::kind == OpKind::view ? (runs_kernels<Args> || ...)
                                                        : !(reads_only_copies<Args> && ...);

template <class X>
inline constexpr bool has_assignment = false;
template <class Op, class T, std::size_t N, class... Args>
inline constexpr bool has_assignment<Expression<Op, T, N, Args...>> =
    Op::kind == OpKind::assignment || (has_assignment<Args> || ...);

}  // namespace WEFT_ABI

template <class Op, class T, std::size_t N, class... Args>
struct TierTrait<Expression<Op, T, N, Args...>> : std::type_identity<TypedTier> {};

}  // namespace weft::detail
