#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/core/fixed.hpp>
#include <weft/core/view.hpp>

namespace weft::detail {
namespace leaf {

/// A named tensor inside an expression. It is known to be row-major and costs nothing to copy.
template <class T, std::size_t N>
struct Borrowed : OperandBase {
  using value_type = T;
  static constexpr std::size_t rank = N;

  [[gnu::always_inline]] explicit Borrowed(const Tensor<T, N>& tensor)
      : values(Access::lent(tensor)), extents(tensor.shape()), lease(Access::lease(tensor)) {}

  const T* data() const { return values; }
  [[gnu::always_inline]] Shape<N> shape() const { return extents; }
  Shape<N> strides() const { return row_major_strides(extents); }
  Index size() const { return element_count(extents); }

  const T* values;
  Shape<N> extents;
  Lease lease;
};

/// A plain scalar inside an expression, already of the type that its operation computes in.
template <class T>
struct Number : OperandBase {
  using value_type = T;
  static constexpr std::size_t rank = 0;
  static constexpr bool is_number = true;

  static constexpr Shape<0> shape() { return {}; }
  static constexpr Index size() { return 1; }

  T value;
};

}  // namespace leaf

template <class T, std::size_t N>
struct TierTrait<leaf::Borrowed<T, N>> : std::type_identity<TypedTier> {};
template <class T>
struct TierTrait<leaf::Number<T>> : std::type_identity<TypedTier> {};

template <class X>
concept BorrowedLeaf = std::same_as<X, leaf::Borrowed<typename X::value_type, X::rank>>;

/// Something that a View can be made of at once, without evaluating anything.
template <class X>
concept InMemory = AnyTensor<X> || AnyView<X> || Adapted<X>;

template <InMemory X>
auto view_of(X&& x) {
  if constexpr (Adapted<X>) {
    return Adapter<std::remove_cvref_t<X>>::view(x);
  } else {
    return weft::view(std::forward<X>(x));
  }
}

/// An operand as an expression holds it: named tensors are borrowed, temporary ones shared, and
/// everything else copied.
template <OperandOrForeign X>
[[gnu::always_inline]] constexpr decltype(auto) held(X&& x) {
  if constexpr (Inline<X>) {
    return static_cast<const typename std::remove_cvref_t<X>::InlineValues&>(x);
  } else if constexpr (AnyTensor<X> && std::is_lvalue_reference_v<X>) {
    return leaf::Borrowed(x);
  } else if constexpr (InMemory<X>) {
    using Source = decltype(view_of(std::forward<X>(x)));
    return View<const typename Source::value_type, Source::rank>(view_of(std::forward<X>(x)));
  } else {
    return std::forward<X>(x);
  }
}

template <class X>
using HeldAs = std::remove_cvref_t<decltype(held(std::declval<X>()))>;

template <class X>
using ValueOf = typename HeldAs<X>::value_type;

}  // namespace weft::detail
