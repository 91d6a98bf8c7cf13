#pragma once

#include <array>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/expr/fixed/compute.hpp>
#include <weft/ops/compound.hpp>

// Slices, diagonals and blocks of a Fixed. Each is a copy, so reading it is always safe. One of a
// named Fixed also knows where it came from, for an assignment in the same statement.
namespace weft::detail {
namespace leaf {

/// Up to Capacity values in row-major order, whose shape is known only at run time.
template <class T, std::size_t N, Index Capacity>
class Bounded : public OperandBase {
 public:
  using value_type = T;
  using InlineValues = Bounded;
  static constexpr std::size_t rank = N;

  [[gnu::always_inline]] constexpr Bounded(const T* from, const Shape<N>& shape,
                                           const Shape<N>& strides)
      : shape_(shape) {
    for (Index i = 0, count = size(); i < count; ++i)
      values_[i] = from[offset_at(shape, strides, i)];
  }

  constexpr Bounded(const Bounded&) = default;
  constexpr ~Bounded() = default;
  Bounded& operator=(const Bounded&) = delete;

  constexpr Shape<N> shape() const { return shape_; }
  constexpr Index shape(Index axis) const { return extent_at(shape_, axis); }
  constexpr Shape<N> strides() const { return row_major_strides(shape_); }
  constexpr Index size() const { return element_count(shape_); }
  constexpr const T* data() const { return values_.data(); }
  constexpr const T* begin() const { return data(); }
  constexpr const T* end() const { return data() + size(); }

  template <Position... Is>
  constexpr ReadOnly<T> operator()(Is... indices) const {
    return values_[row_major_position(shape_, element_index(shape_, indices...))];
  }

  constexpr ReadOnly<T> operator[](const auto& index) const { return subscripted(*this, index); }

 private:
  std::array<T, static_cast<std::size_t>(Capacity)> values_{};
  Shape<N> shape_;
};

/// Values, a Fixed or a Bounded, that were copied from a named Fixed. Only a const rvalue writes
/// there. That is what `slice` gives, and `auto` drops the const, so a part that a function returns
/// cannot reach a Fixed that ended with the function.
template <class Values>
class FixedPart : public Values {
  using T = typename Values::value_type;
  using Listed = std::conditional_t<AnyFixed<Values>, Values, Braced<T, Values::rank>>;

 public:
  // NOLINTNEXTLINE(readability-const-return-type)
  [[gnu::always_inline]] static constexpr const FixedPart fresh(const Values& values, T* origin,
                                                                const Shape<Values::rank>& steps) {
    return FixedPart(values, origin, steps);
  }

  constexpr FixedPart(const FixedPart&) = default;
  constexpr ~FixedPart() = default;

  // The copy cannot be changed.
  constexpr const T* data() const { return Values::data(); }
  constexpr const T* begin() const { return Values::begin(); }
  constexpr const T* end() const { return Values::end(); }
  constexpr ReadOnly<T> operator()(Position auto... indices) const {
    return Values::operator()(indices...);
  }
  constexpr ReadOnly<T> operator[](const auto& index) const { return Values::operator[](index); }

  template <std::size_t I>
  constexpr T get() const {
    return Values::template get<I>();
  }

  template <Index... Sizes>
  [[gnu::always_inline]] constexpr auto block(Position auto... starts) const& {
    return Values::template block<Sizes...>(starts...);
  }

  template <Index... Sizes>
  [[gnu::always_inline]] constexpr auto block(Position auto... starts) && {
    return block<Sizes...>(starts...);
  }

  template <Index... Sizes>
  [[gnu::always_inline]] constexpr decltype(auto) block(Position auto... starts) const&& {
    const auto values = block<Sizes...>(starts...);
    Index offset = 0;
    std::size_t axis = 0;
    ((offset += index_from(starts) * steps_[axis++]), ...);
    return FixedPart<Fixed<T, Sizes...>>::fresh(values, origin_ + (values.size() == 0 ? 0 : offset),
                                                steps_);
  }

  /// With the values that the origin has after a write to it.
  [[gnu::always_inline]] constexpr FixedPart read_again() const {
    FixedPart again = *this;
    T* const copy = const_cast<T*>(again.data());
    const Index count = this->size();
#pragma GCC unroll 16
    for (Index i = 0; i < count; ++i) copy[i] = origin_[offset_at(this->shape(), steps_, i)];
    return again;
  }

  View<T, Values::rank> origin() const&& { return Access::unowned(origin_, this->shape(), steps_); }
  void origin() && = delete;

  /// Writes through, broadcasting the source.
  template <class X = Listed, class Isa = ThisIsa>
  // NOLINTNEXTLINE(misc-unconventional-assign-operator)
  [[gnu::always_inline]] constexpr void operator=(X&& source) const&& {
    if constexpr (AnyFixed<Values> && (AnyFixed<X> || Scalar<X>)) {
      scatter(Blocks<Isa>::template filling<Values>(source));
    } else {
      if constexpr (requires {
                      requires Inline<X> && std::remove_cvref_t<X>::rank == Values::rank;
                    }) {
        if (same_shape(source.shape(), this->shape())) return scatter(source);
      }
      std::move(*this).origin() = std::forward<X>(source);
    }
  }

  template <class X = Listed>
  // NOLINTNEXTLINE(misc-unconventional-assign-operator)
  void operator=(X&& /*source*/) const& {
    static_assert(std::is_void_v<X>,
                  "weft: a named slice of a Fixed is a copy; assign to the slice itself, or name "
                  "slice(view(m), ...).");
  }

  template <class X = Listed>
  // NOLINTNEXTLINE(misc-unconventional-assign-operator)
  void operator=(X&& /*source*/) && {
    static_assert(std::is_void_v<X>,
                  "weft: a slice of a Fixed that a function returns is a copy; to write to it, "
                  "return slice(view(m), ...).");
  }

  FixedPart& operator=(const FixedPart&) const& = delete;

 private:
  constexpr FixedPart(const Values& values, T* origin, const Shape<Values::rank>& steps)
      : Values(values), origin_(origin), steps_(steps) {}

  template <class X>
  [[gnu::always_inline]] constexpr void scatter(const X& x) const {
    check_assignable<T, typename X::value_type>();
    const typename X::InlineValues values = x;  // The source may be the whole that is written to.
#pragma GCC unroll 16
    for (Index i = 0, count = values.size(); i < count; ++i)
      origin_[offset_at(values.shape(), steps_, i)] = convert<T>(values.data()[i]);
  }

  T* origin_;
  Shape<Values::rank> steps_;
};

}  // namespace leaf

inline namespace WEFT_ABI {
namespace fixed {

/// `values`, which lie in `whole` as the layout says, as a FixedPart if `whole` can be written.
template <class X, class Values>
[[gnu::always_inline]] constexpr decltype(auto) tied_to(X&& whole,
                                                        const FixedLayout<Values::rank>& layout,
                                                        const Values& values) {
  if constexpr (std::is_lvalue_reference_v<X> &&
                !std::is_const_v<std::remove_pointer_t<decltype(whole.data())>>) {
    return leaf::FixedPart<Values>::fresh(values, whole.data() + layout.offset, layout.strides);
  } else {
    return Values(values);
  }
}

/// A view that reads each value of `whole` at most once.
template <class Ranks, std::size_t Rank, class Op, class X>
[[gnu::always_inline]] constexpr decltype(auto) part_of(const Op& op, X&& whole) {
  using Whole = typename std::remove_cvref_t<X>::InlineValues;
  using T = typename Whole::value_type;
  constexpr bool is_known = has_known_shape<Ranks, Op, Rank, Whole>();
  const auto layout = layout_under<Rank, Whole, (is_known && !Op::may_copy)>(op);
  const T* const first = whole.data() + layout.offset;
  if constexpr (is_known) {
    return tied_to(std::forward<X>(whole), layout,
                   gathered<ResultOf<T, Ranks, Op, Rank, Whole>>(first, layout.strides));
  } else {
    return tied_to(std::forward<X>(whole), layout,
                   leaf::Bounded<T, Rank, Whole::size()>(first, layout.shape, layout.strides));
  }
}

}  // namespace fixed

template <Inline D, class X>
struct UpdaterFor<D, X> {
  template <class Op>
  [[gnu::always_inline]] static constexpr void apply(std::string_view symbol, D& destination,
                                                     X&& x) {
    if constexpr (AnyFixed<D> && (AnyFixed<X> || Scalar<X>)) {
      std::forward<D>(destination) = make(Op{}, destination, x);
    } else {
      const auto target = target_in(destination);
      UpdaterFor<decltype(target)&, X>::template apply<Op>(symbol, target, std::forward<X>(x));
    }
  }

  static void reduce(D& destination, X&& x) {
    const auto target = target_in(destination);
    UpdaterFor<decltype(target)&, X>::reduce(target, std::forward<X>(x));
  }

 private:
  static auto target_in(D& destination) {
    if constexpr (FreshPart<D>) {
      return std::move(destination).origin();
    } else {
      static_assert(std::is_lvalue_reference_v<D>,
                    "weft: this Fixed is a computed value, so a write to it would be lost; write "
                    "through view(m).");
      return view(destination);
    }
  }
};

}  // namespace WEFT_ABI

template <>
struct Blocks<ThisIsa> {
  template <Index... Sizes, class X, class... Starts>
  [[gnu::always_inline]] static constexpr decltype(auto) of(X& whole, Starts... starts) {
    using Values = Fixed<typename X::value_type, Sizes...>;
    static_assert(
        sizeof...(Sizes) == X::rank && sizeof...(Starts) == X::rank,
        "weft: block takes an extent and a start for each axis, as in m.block<2, 2>(0, 1).");
    if constexpr (!lies_within(Values::shape(), {}, X::shape())) {
      refuse<Sentence("weft: a block of shape ", Values::shape(), " does not fit in shape ",
                      X::shape())>();
    }
    const Shape<X::rank> corner{index_from(starts)...};
    if (!lies_within(Values::shape(), corner, X::shape()))
      fail("block: shape ", Values::shape(), " at ", corner, " does not fit in shape ", X::shape());
    const FixedLayout<X::rank> layout{
        Values::shape(), X::strides(),
        Values::size() == 0 ? 0 : row_major_position(X::shape(), corner)};
    return fixed::tied_to(whole, layout,
                          fixed::gathered<Values>(whole.data() + layout.offset, layout.strides));
  }

  /// The Values that assigning a scalar or a Fixed to a part gives it.
  template <class Values, class X>
  [[gnu::always_inline]] static constexpr auto filling(const X& source) {
    if constexpr (Scalar<X>) {
      Values values;
      return values = source;
    } else if constexpr (requires {
                           requires std::bool_constant<broadcast_shapes("", X::shape(),
                                                                        Values::shape()) ==
                                                       Dims(Values::shape())>::value;
                         }) {
      return fixed::stretched_to<Values>(source);
    } else {
      refuse<does_not_fit<X, Values>()>();
      return Values{};
    }
  }

 private:
  template <std::size_t N>
  [[gnu::always_inline]] static constexpr bool lies_within(const Shape<N>& block,
                                                           const Shape<N>& corner,
                                                           const Shape<N>& whole) {
    bool fits = true;
#pragma GCC unroll 16
    for (std::size_t axis = 0; axis != N; ++axis)
      fits = fits && corner[axis] >= 0 && corner[axis] <= whole[axis] - block[axis];
    return fits;
  }
};

}  // namespace weft::detail
// NOLINTBEGIN(bugprone-std-namespace-modification): these are the means of structured bindings.
template <class T, weft::Index N>
struct std::tuple_size<weft::detail::leaf::FixedPart<weft::Fixed<T, N>>>
    : std::tuple_size<weft::Fixed<T, N>> {};

template <std::size_t I, class T, weft::Index N>
struct std::tuple_element<I, weft::detail::leaf::FixedPart<weft::Fixed<T, N>>>
    : std::type_identity<const T> {};
// NOLINTEND(bugprone-std-namespace-modification)
