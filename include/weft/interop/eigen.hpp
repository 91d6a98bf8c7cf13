#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/core/view.hpp>
#include <weft/interop/foreign_strides.hpp>

// Eigen's types are recognised by their members, so nothing of Eigen is included here.
namespace weft {
namespace detail {

template <class X>
concept EigenExpression = requires(std::remove_cvref_t<X> x) {
  decltype(x)::IsVectorAtCompileTime;
  decltype(x)::RowsAtCompileTime;
  typename decltype(x)::PlainObject;
  x.derived();
};

/// A matrix, an array, a map, a Ref, or a block or transpose of one of these.
template <class X>
concept StridedEigen = EigenExpression<X> && requires(std::remove_cvref_t<X> x) {
  requires Element<typename decltype(x)::Scalar>;
  // Eigen's DirectAccessBit. Expressions without it may declare a data() that does not compile.
  requires(decltype(x)::Flags & 0x40) != 0;
};

/// A matrix, an array or a Ref, which may hold a copy: whatever a temporary matrix converts to.
template <class X>
concept OwnsValues =
    std::is_convertible_v<typename std::remove_cvref_t<X>::PlainObject, std::remove_cvref_t<X>>;

/// What is a vector by its type has one axis, and all else two.
template <StridedEigen X>
auto view_eigen(X& given) {
  auto& x = given.derived();
  if constexpr (X::IsVectorAtCompileTime != 0) {
    const Shape<1> shape{x.size()};
    return weft::view(x.data(), shape,
                      foreign_strides("view", shape, [&](std::size_t) { return x.innerStride(); }));
  } else {
    const Shape<2> shape{x.rows(), x.cols()};
    const auto stride_of = [&](std::size_t axis) {
      return axis == 0 ? x.rowStride() : x.colStride();
    };
    return weft::view(x.data(), shape, foreign_strides("view", shape, stride_of));
  }
}

template <StridedEigen X>
struct Adapter<X> {
  static auto view(X& x) { return view_eigen(x); }
  static auto view(const X& x) { return view_eigen(x); }
};

}  // namespace detail

/// A view of the memory behind one of Eigen's matrices, arrays, maps or blocks. It borrows as
/// std::span does.
template <detail::EigenExpression X>
auto view(X&& x) {
  static_assert(detail::StridedEigen<X>,
                "weft: view needs an Eigen expression that is strided memory; evaluate it into a "
                "matrix first.");
  static_assert(std::is_lvalue_reference_v<X> || !detail::OwnsValues<X>,
                "weft: a view would outlive this temporary Eigen matrix; give it a name.");
  if constexpr (detail::StridedEigen<X>) return detail::view_eigen(x);
}

}  // namespace weft
