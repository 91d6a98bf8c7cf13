#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/core/scalar.hpp>
#include <weft/core/sentence.hpp>
#include <weft/core/view.hpp>

namespace weft {
namespace detail {

template <class T, auto Extents, class Axes = std::make_index_sequence<Extents.size()>>
struct FixedOfShape;
template <class T, auto Extents, std::size_t... Axes>
struct FixedOfShape<T, Extents, std::index_sequence<Axes...>>
    : std::type_identity<Fixed<T, Extents[Axes]...>> {};

/// The Fixed whose extents are a constant Shape.
template <class T, auto Extents>
using FixedOf = typename FixedOfShape<T, Extents>::type;

template <class T, Index... Extents>
struct BracedEntry : std::type_identity<T> {};
template <class T, Index First, Index Second, Index Third, Index... Rest>
struct BracedEntry<T, First, Second, Third, Rest...>
    : std::type_identity<Fixed<T, Third, Rest...>> {};

template <class X>
concept SingleValue = Scalar<X> || ZeroD<X>;

template <class From, class To>
concept OtherExtents =
    AnyFixed<From> && Dims(std::remove_cvref_t<From>::shape()) != Dims(To::shape());

template <class From, class To>
  requires OtherExtents<From, To>
consteval Sentence does_not_fit() {
  return {"weft: a Fixed of shape ", To::shape(), " cannot take values of shape ",
          std::remove_cvref_t<From>::shape()};
}

/// A part of a named Fixed in the expression that made it, where it may write to its origin.
template <class X>
concept FreshPart = Inline<X> && requires(X&& part) { std::forward<X>(part).origin(); };

/// Gives `block`, in expr/fixed/parts.hpp.
template <class Isa>
struct Blocks;

}  // namespace detail

/// A tensor whose extents are part of its type, and whose values lie inside it in row-major order.
/// Operations on such operands alone are computed at once.
template <Element T, Index... Extents>
class Fixed {
  static_assert(sizeof...(Extents) <= max_rank, "weft: a tensor has at most 16 axes.");
  static_assert(((Extents >= 0) && ...), "weft: the extents of a Fixed cannot be negative.");
  static constexpr Index count = (Index{1} * ... * Extents);
  using Entry = typename detail::BracedEntry<T, Extents...>::type;

 public:
  using value_type = T;
  using InlineValues = Fixed;
  static constexpr std::size_t rank = sizeof...(Extents);

  /// Zeros.
  constexpr Fixed() : values_{} {}
  constexpr explicit Fixed(detail::Uninitialized /*tag*/) {}
  constexpr Fixed(const Fixed&) = default;
  constexpr ~Fixed() = default;

  /// {1, 2, 3}.
  template <detail::SingleValue... Values>
    requires(sizeof...(Values) == count && (rank == 1 || (rank == 0 && (Scalar<Values> && ...))))
  constexpr explicit(rank == 0) Fixed(const Values&... values) : values_{stored(values)...} {}

  template <detail::SingleValue First, detail::SingleValue... Rest,
            detail::Sentence Why = detail::does_not_fit<Fixed<T, 1 + sizeof...(Rest)>, Fixed>()>
    requires(rank > 1 || (rank == 1 && 1 + sizeof...(Rest) != count))
  Fixed(const First&, const Rest&...) = delete;

  /// {{1, 2}, {3, 4}}.
  template <std::size_t First, std::size_t... Rest>
    requires(rank > 1)
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  constexpr Fixed(const Entry (&first)[First], const Entry (&... rest)[Rest]) {
    constexpr Shape<2> given{1 + sizeof...(Rest), First};
    static_assert(((Rest == First) && ...), "weft: the rows in these braces differ in length.");
    if constexpr (given[0] != shape()[0] || given[1] != shape()[1])
      detail::refuse<detail::does_not_fit<detail::FixedOf<T, given>, Fixed>()>();
    T* to = values_.data();
    const auto copy = [&](const auto& row) {
#pragma GCC unroll 16
      for (const Entry& entry : row) {
        if constexpr (rank == 2) {
          *to++ = entry;
        } else {
          for (const T& value : entry) *to++ = value;
        }
      }
    };
    (copy(first), ..., copy(rest));
  }

  /// Takes the values of an operand, and throws unless that has this shape.
  template <OperandOrForeign X, class Isa = detail::ThisIsa>
    requires(!std::derived_from<std::remove_cvref_t<X>, Fixed> && !detail::OtherExtents<X, Fixed> &&
             (rank == 0 || !detail::ZeroD<X>))
  [[gnu::always_inline]] constexpr Fixed(X&& source) {
    assign<Isa>(std::forward<X>(source));
  }

  template <detail::OtherExtents<Fixed> X, detail::Sentence Why = detail::does_not_fit<X, Fixed>()>
    requires(!detail::ZeroD<X>)
  Fixed(X&&) = delete;  // NOLINT(bugprone-forwarding-reference-overload)

  constexpr Fixed& operator=(const Fixed&) & = default;

  /// As the constructor; a scalar fills it.
  template <OperandOrScalar X, class Isa = detail::ThisIsa>
    requires(!std::derived_from<std::remove_cvref_t<X>, Fixed> && !detail::OtherExtents<X, Fixed>)
  [[gnu::always_inline]] constexpr Fixed& operator=(X&& source) & {
    assign<Isa>(std::forward<X>(source));
    return *this;
  }

  template <detail::OtherExtents<Fixed> X, detail::Sentence Why = detail::does_not_fit<X, Fixed>()>
  Fixed& operator=(X&&) & = delete;

  template <class X = Fixed,
            detail::Sentence Why =
                "weft: this Fixed is a computed value or a part of a const one, so a write to it "
                "would be lost; write to a part of a named Fixed, or through view(m)">
  Fixed& operator=(X&&) const&& = delete;

  static constexpr Shape<rank> shape() { return {Extents...}; }
  static constexpr Index shape(Index axis) { return detail::extent_at(shape(), axis); }
  static constexpr Shape<rank> strides() { return detail::row_major_strides(shape()); }
  static constexpr Index size() { return count; }

  constexpr T* data() { return values_.data(); }
  constexpr const T* data() const { return values_.data(); }
  constexpr T* begin() { return data(); }
  constexpr const T* begin() const { return data(); }
  constexpr T* end() { return data() + count; }
  constexpr const T* end() const { return data() + count; }

  template <detail::Position... Is>
  [[gnu::always_inline]] constexpr T& operator()(Is... indices) & {
    return data()[position(indices...)];
  }

  template <detail::Position... Is>
  [[gnu::always_inline]] constexpr const T& operator()(Is... indices) const& {
    return data()[position(indices...)];
  }

  template <detail::Position... Is>
  [[gnu::always_inline]] constexpr detail::ReadOnly<T> operator()(Is... indices) const&& {
    return data()[position(indices...)];
  }

  constexpr decltype(auto) operator[](const auto& index) & {
    return detail::subscripted(*this, index);
  }
  constexpr decltype(auto) operator[](const auto& index) const& {
    return detail::subscripted(*this, index);
  }
  constexpr detail::ReadOnly<T> operator[](const auto& index) const&& {
    return detail::subscripted(*this, index);
  }

  /// For `auto [x, y, z] = p`.
  template <std::size_t I>
  constexpr T& get() & {
    return std::get<I>(values_);
  }
  template <std::size_t I>
  constexpr const T& get() const& {
    return std::get<I>(values_);
  }
  template <std::size_t I>
  constexpr T&& get() && {
    return std::move(std::get<I>(values_));
  }

  constexpr operator detail::Unpacked<T>() const
    requires(rank == 0)
  {
    return values_[0];
  }

  explicit operator bool() const
    requires(rank > 0)
  {
    return detail::refuse_truth<Fixed>();
  }

  /// The part with these extents that starts at these indices. Like a slice, it can be assigned to.
  template <Index... Sizes, class Isa = detail::ThisIsa>
  [[gnu::always_inline]] constexpr decltype(auto) block(detail::Position auto... starts) & {
    return detail::Blocks<Isa>::template of<Sizes...>(*this, starts...);
  }

  template <Index... Sizes, class Isa = detail::ThisIsa>
  [[gnu::always_inline]] constexpr auto block(detail::Position auto... starts) const& {
    return detail::Blocks<Isa>::template of<Sizes...>(*this, starts...);
  }

 private:
  template <class... Is>
  [[gnu::always_inline]] static constexpr Index position(const Is&... indices) {
    return detail::row_major_position(shape(), detail::element_index(shape(), indices...));
  }

  template <class X>
  [[gnu::always_inline]] static constexpr T stored(const X& value) {
    if constexpr (Scalar<X>) {
      return detail::stored_value<T>("Fixed", value);
    } else {
      detail::check_assignable<T, typename X::value_type>();
      return detail::convert<T>(static_cast<detail::Unpacked<typename X::value_type>>(value));
    }
  }

  template <class Isa, class X>
  [[gnu::always_inline]] constexpr void assign(X&& source) {
    using Plain = std::remove_cvref_t<X>;
    if constexpr (Scalar<X>) {
      for (T& value : values_) value = stored(source);
    } else if constexpr (detail::Adapted<X>) {
      assign<Isa>(detail::Adapter<Plain>::view(source));
    } else if constexpr (requires { requires Plain::rank != rank; }) {
      static_assert(Plain::rank == rank,
                    "weft: a Fixed takes a right side of the same rank; slice(m) = broadcasts.");
    } else {
      const auto given = source.shape();
      if constexpr (detail::Typed<X>) {
        if (!detail::same_shape(given, shape())) refuse_shape(given);
      } else {
        if (given != Dims(shape())) refuse_shape(given);
      }
      if constexpr (detail::Inline<X>) {
        detail::check_assignable<T, typename Plain::value_type>();
#pragma GCC unroll 16
        for (Index i = 0; i != count; ++i) data()[i] = detail::convert<T>(source.data()[i]);
      } else {
        const View<T, rank> whole = detail::Access::unowned(data(), shape());
        detail::Assigner<detail::TierOf<X>, Isa>::assign(whole, std::forward<X>(source));
      }
    }
  }

  [[noreturn]] static void refuse_shape(const Dims& given) {
    detail::fail("assignment: a Fixed of shape ", shape(), " cannot take values of shape ", given);
  }

  std::array<T, static_cast<std::size_t>(count)> values_;
};

/// A view of a named Fixed, which borrows as std::span does. Of a temporary it is a read-only copy.
template <detail::Inline X>
auto view(X&& whole) {
  if constexpr (std::is_lvalue_reference_v<X>) {
    return detail::Access::unowned(whole.data(), whole.shape());
  } else {
    using T = typename X::value_type;
    return View<const T, X::rank>(Tensor<T, X::rank>(std::forward<X>(whole)));
  }
}

}  // namespace weft
// NOLINTBEGIN(bugprone-std-namespace-modification): these are the means of structured bindings.
template <class T, weft::Index N>
struct std::tuple_size<weft::Fixed<T, N>> : std::integral_constant<std::size_t, N> {};

template <std::size_t I, class T, weft::Index N>
struct std::tuple_element<I, weft::Fixed<T, N>> : std::type_identity<T> {};
// NOLINTEND(bugprone-std-namespace-modification)
