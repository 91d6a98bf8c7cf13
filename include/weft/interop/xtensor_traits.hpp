#pragma once

#include <concepts>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/core/dtype.hpp>

// xtensor's types are recognised by their members, never by name. So nothing of xtensor is included
// here, and it does not matter where a release keeps its headers.
namespace weft::detail {

template <class X>
concept XtensorExpression = requires(std::remove_cvref_t<X> x) {
  typename decltype(x)::expression_tag;
  decltype(x)::static_layout;
  x.dimension();
};

/// Its element (i, j) is data()[data_offset() + i * strides()[0] + j * strides()[1]].
template <class X>
concept StridedXtensor = XtensorExpression<X> && requires(std::remove_cvref_t<X> x) {
  requires Element<typename decltype(x)::value_type>;
  // Not so for real() of a complex container, whose strides count pairs.
  requires std::same_as<std::remove_cv_t<typename decltype(x)::storage_type::value_type>,
                        typename decltype(x)::value_type>;
  x.data();
  x.data_offset();
  x.strides();
};

template <class X>
using XtensorRank = std::tuple_size<std::remove_cv_t<typename std::remove_cvref_t<X>::shape_type>>;

template <class X>
concept HasStaticRank = requires { XtensorRank<X>::value; };

/// xtensor's containers, adaptors and views all name what they hold in their first template
/// argument, as a reference if they only borrow it. One overload per form of argument list.
template <class Order>
struct FirstArgument {
  template <template <class...> class Kind, class Held, class... Rest>
  static std::type_identity<Held> of(const Kind<Held, Rest...>*);

  template <template <class, class, Order, class> class StridedView, class Held, class S, Order O,
            class Storage>
  static std::type_identity<Held> of(const StridedView<Held, S, O, Storage>*);

  template <template <class, std::size_t, Order, class> class TensorAdaptor, class Held,
            std::size_t N, Order O, class Tag>
  static std::type_identity<Held> of(const TensorAdaptor<Held, N, O, Tag>*);

  template <template <class, Order, class, class> class ArrayAdaptor, class Held, Order O, class S,
            class Tag>
  static std::type_identity<Held> of(const ArrayAdaptor<Held, O, S, Tag>*);

  template <template <class, class, Order, bool, class> class FixedAdaptor, class Held, class S,
            Order O, bool Sharable, class Tag>
  static std::type_identity<Held> of(const FixedAdaptor<Held, S, O, Sharable, Tag>*);

  static std::type_identity<void> of(const void*);
};

/// Whether the values outlive an X. What is not recognised counts as an owner.
template <class X, class Order = std::remove_cv_t<decltype(std::remove_cvref_t<X>::static_layout)>>
constexpr bool borrows_values() {
  if constexpr (!std::is_class_v<X>) {
    return std::is_lvalue_reference_v<X>;
  } else {
    using Held = typename decltype(FirstArgument<Order>::of(std::declval<X*>()))::type;
    if constexpr (std::is_pointer_v<std::remove_reference_t<Held>>) {
      // An adapted pointer, which is freed by the adaptor if it was given ownership.
      return std::is_trivially_destructible_v<X>;
    } else {
      return borrows_values<Held, Order>();
    }
  }
}

}  // namespace weft::detail
