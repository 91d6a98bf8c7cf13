#pragma once

#include <concepts>
#include <string_view>

#include <weft/linalg/decompositions.hpp>
#include <weft/linalg/fixed/rotations.hpp>
#include <weft/linalg/least_squares.hpp>
#include <weft/linalg/norms.hpp>

// The functions that give a Fixed for one small, real Fixed matrix.
namespace weft {
namespace detail::inline WEFT_ISA::matrices {

template <class X>
concept RealFixed = AnyFixed<X> && std::floating_point<QuotientOf<typename X::value_type>>;

template <class X>
concept SmallMatrix = RealFixed<X> && X::rank == 2 && X::size() > 0 &&
                      (X::shape()[0] <= largest_small) && (X::shape()[1] <= largest_small);

template <class X>
concept SmallSquare = SmallMatrix<X> && X::shape()[0] == X::shape()[1];

template <class X>
concept RightSide = RealFixed<X> && (X::rank == 1 || X::rank == 2) && X::size() > 0;

/// `a` in the type that it is solved in beside the Others.
template <Sentence Operation, class... Others, class A>
[[gnu::always_inline]] constexpr auto square_matrix(const A& a) {
  using T = QuotientOf<Promoted<typename A::value_type, typename Others::value_type...>>;
  if constexpr (!SmallSquare<A>) {
    refuse<Sentence("weft: ", Operation.text, ": shape ", A::shape(), " is not square")>();
    return Fixed<T, A::shape()[0], A::shape()[0]>{};
  } else {
    return fixed::copied<FixedOf<T, A::shape()>>(a);
  }
}

/// `solve(square, columns)`, for a right side that may be a vector.
template <Sentence Operation, class A, class B, class Solve>
[[gnu::always_inline]] constexpr auto for_right_side(const A& a, const B& b, const Solve& solve) {
  const auto square = square_matrix<Operation, B>(a);
  using T = typename decltype(square)::value_type;
  constexpr Index n = A::shape()[0];
  if constexpr (B::shape()[0] != n) {
    refuse<Sentence("weft: ", Operation.text, ": a right side of shape ", B::shape(),
                    " does not suit shape ", A::shape())>();
    return b;
  } else if constexpr (B::rank == 1) {
    return slice(solve(square, Fixed<T, n, 1>(slice(b, all, newaxis))), all, 0);
  } else {
    return solve(square, fixed::copied<FixedOf<T, B::shape()>>(b));
  }
}

template <class Square>
[[gnu::always_inline]] constexpr Square lower_from(const Square& a, linalg::Part part) {
  return part == linalg::Part::lower ? a : transpose(a);
}

template <bool IsSymmetric, class T, Index N>
Diagonalized<T, N, IsSymmetric> diagonalized(std::string_view operation, const Fixed<T, N, N>& a,
                                             bool has_bases) {
  return {operation, a, has_bases};
}

}  // namespace detail::inline WEFT_ISA::matrices

// GCC leaves constraints out of symbols, so these need a namespace to differ from the general ones.
namespace linalg::inline WEFT_ABI::inline on_fixed {

template <Operand A, Operand B>
  requires detail::matrices::SmallMatrix<A> && detail::matrices::RightSide<B>
[[gnu::always_inline]] constexpr auto solve(const A& a, const B& b) {
  using namespace detail::matrices;
  return for_right_side<"solve">(
      a, b, [](const auto& left, const auto& right) __attribute__((always_inline)) {
        return solution<Entries::all>("solve", left, right);
      });
}

template <Operand A, Operand B>
  requires detail::matrices::SmallMatrix<A> && detail::matrices::RightSide<B>
constexpr auto solve_triangular(const A& a, const B& b, Part part) {
  using namespace detail::matrices;
  return for_right_side<"solve_triangular">(a, b, [part](const auto& left, const auto& right) {
    return part == Part::lower ? solution<Entries::lower>("solve_triangular", left, right)
                               : solution<Entries::upper>("solve_triangular", left, right);
  });
}

template <Operand A, Operand B>
  requires detail::matrices::SmallMatrix<A> && detail::matrices::RightSide<B>
constexpr auto cho_solve(const A& factor, const B& b, Part part = Part::lower) {
  using namespace detail::matrices;
  return for_right_side<"cho_solve">(factor, b, [part](const auto& left, const auto& right) {
    const auto lower = lower_from(left, part);
    auto x = solution<Entries::lower>("cho_solve", lower, right);
    substitute<false>("cho_solve", transpose(lower), x);
    return x;
  });
}

template <Operand A>
  requires detail::matrices::SmallMatrix<A>
[[gnu::always_inline]] constexpr auto inv(const A& a) {
  using namespace detail::matrices;
  const auto square = square_matrix<"inv">(a);
  return solution<Entries::all>("inv", square,
                                eye<typename decltype(square)::value_type, A::shape()[0]>());
}

template <Operand A>
  requires detail::matrices::SmallMatrix<A>
constexpr auto det(const A& a) {
  using namespace detail::matrices;
  return Fixed<detail::QuotientOf<typename A::value_type>>(determinant(square_matrix<"det">(a)));
}

template <Operand A>
  requires detail::matrices::SmallMatrix<A>
auto cholesky(const A& a, Part part = Part::lower) {
  using namespace detail::matrices;
  return lower_from(cholesky_factor(lower_from(square_matrix<"cholesky">(a), part)), part);
}

template <Operand A>
  requires detail::matrices::SmallMatrix<A>
auto eigh(const A& a, Part part = Part::lower) {
  using namespace detail::matrices;
  const auto found = diagonalized<true>("eigh", lower_from(square_matrix<"eigh">(a), part), true);
  return Eigenpairs<decltype(found.values), decltype(found.right)>{found.values,
                                                                   transpose(found.right)};
}

template <Operand A>
  requires detail::matrices::SmallMatrix<A>
auto eigvalsh(const A& a, Part part = Part::lower) {
  using namespace detail::matrices;
  return diagonalized<true>("eigvalsh", lower_from(square_matrix<"eigvalsh">(a), part), false)
      .values;
}

template <Operand A>
  requires detail::matrices::SmallSquare<A>
auto svd(const A& a, bool /*full_matrices*/ = true) {
  using namespace detail::matrices;
  const auto found = diagonalized<false>("svd", square_matrix<"svd">(a), true);
  return Svd<decltype(found.left), decltype(found.values)>{transpose(found.left), found.values,
                                                           found.right};
}

template <Operand A>
  requires detail::matrices::SmallSquare<A>
auto svdvals(const A& a) {
  using namespace detail::matrices;
  return diagonalized<false>("svdvals", square_matrix<"svdvals">(a), false).values;
}

template <Operand X>
  requires detail::AnyFixed<X>
auto norm(const X& x) {
  return weft::norm(x);
}

template <Operand X>
  requires detail::AnyFixed<X>
auto vector_norm(const X& x) {
  return weft::norm(x);
}

}  // namespace linalg::inline WEFT_ABI::inline on_fixed
}  // namespace weft
