#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include <weft/linalg/operation.hpp>
#include <weft/linalg/solving_kernels.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::matrices {

/// Its operands have one batch.
struct Solve : MatrixOp {
  static constexpr std::string_view name = "solve";

  static Dims shape(const Dims& /*a*/, const Dims& b) { return b; }
  template <Inexact T>
  void compute(const Strided<T>& x, const Strided<const T>& a, const Strided<const T>& b) const {
    solve_each(label, MatrixStack(a), entries, MatrixStack(b), x.data);
  }
  void describe_loops(auto& loops) const {
    MatrixOp::describe_loops(loops, entries == Entries::all ? 2.0 / 3 : 0);
  }
  auto gradient(const auto& b) const {
    const Entries turned = entries == Entries::all     ? entries
                           : entries == Entries::lower ? Entries::upper
                                                       : Entries::lower;
    auto right = make(Solve{{label}, turned}, adjoint(b.x()), b.grad);
    if (b.wrt == 1) return right;
    const auto left = -matmul(right, adjoint(b.result));
    return entries == Entries::all ? left : entries == Entries::lower ? tril(left) : triu(left);
  }
  friend bool operator==(const Solve&, const Solve&) = default;

  Entries entries;
};

[[noreturn]] inline void refuse_right_side(std::string_view operation, const Dims& a,
                                           const Dims& b) {
  fail(operation, ": a right side of shape ", b, " does not suit shape ", a);
}

/// Calls `f(a, b, finish)` with both broadcast to one batch, and a vector `b` as a column, which
/// `finish` takes from a result again.
template <class A, class B, class F>
auto with_right_side(std::string_view operation, const A& a, const B& b, const F& f) {
  constexpr bool is_typed = Typed<A> && Typed<B>;
  constexpr std::size_t rank = is_typed ? std::max(rank_of<A>, rank_of<B>) : 2;
  const Dims given = b.shape();
  const bool is_vector = given.size() == 1;
  Extents left(operation, a), right(operation, is_vector ? Dims{given[0], 1} : given);
  if (left.rows != right.rows) refuse_right_side(operation, a.shape(), given);
  const Dims columns = right.with({right.rows, right.columns});
  left.batch = right.batch = broadcast_shapes(operation, left.batch, right.batch);
  const auto finish = [=]<class X>(X&& x) {
    if constexpr (!is_typed) {
      return is_vector ? squeeze(x, -1) : x;
    } else if constexpr (rank_of<B> == 1) {
      return settled(squeeze(std::forward<X>(x), -1));
    } else {
      return settled(std::forward<X>(x));
    }
  };
  return f(stretched<rank>(beside<B>(a), left.with({left.rows, left.columns})),
           stretched<rank>(shaped<std::max<std::size_t>(rank_of<B>, 2)>(beside<A>(b), columns),
                           right.with({right.rows, right.columns})),
           finish);
}

/// Whether types tell that there is one system and no batch, in a type that the kernel takes.
template <class A, class B>
concept OneSystem =
    rank_of<A> == 2 && rank_of<B> - 1 < 2 && !AnyHalf<Promoted<ValueOf<A>, ValueOf<B>>>;

/// A typed operand's values as T, where they are if that is possible.
template <class T, class X>
View<const T, X::rank> values_as(const X& x) {
  Ref<const T, X::rank> values = [&]() -> decltype(auto) {
    if constexpr (std::same_as<typename X::value_type, T>) {
      return (x);
    } else {
      return cast<T>(x);
    }
  }();
  if (read_observer != nullptr)
    read_observer(values.data(), {values.shape(), values.strides()}, size_of<T>,
                  Access::backing(values).lease);
  return values;
}

template <class A, class B>
auto solved(std::string_view operation, const A& a, const B& b, Entries entries) {
  if constexpr (OneSystem<A, B>) {
    // Broadcasting and planning would make a 3 x 3 system take four times as long.
    using T = QuotientOf<Promoted<typename A::value_type, typename B::value_type>>;
    const Index n = a.shape(0), sides = B::rank == 2 ? b.shape().back() : 1;
    if (n != a.shape(1)) square_extents(operation, a);
    if (n != b.shape(0)) refuse_right_side(operation, a.shape(), b.shape());
    const auto left = values_as<T>(a);
    const auto right = values_as<T>(b);
    Tensor<T, B::rank> x(Uninitialized{}, b.shape());
    solve_each(
        operation,
        MatrixStack(GemmMatrix<const T>{left.data(), n, n, left.strides()[0], left.strides()[1]}),
        entries,
        MatrixStack(GemmMatrix<const T>{right.data(), n, sides, right.strides().front(),
                                        right.strides().back()}),
        x.data());
    return x;
  } else {
    square_extents(operation, a);
    return with_right_side(operation, a, b,
                           [&](const auto& left, const auto& right, const auto& finish) {
                             return finish(make(Solve{{operation}, entries}, left, right));
                           });
  }
}

template <class A>
auto inverse(std::string_view operation, const A& a) {
  const Index n = square_extents(operation, a).rows;
  // Converted before it is broadcast over the batch.
  if constexpr (Typed<A>) {
    return solved(operation, a, eye<QuotientOf<typename A::value_type>>(n), Entries::all);
  } else {
    return solved(operation, a, as_type<QuotientOf>(identity_beside(a, n), a), Entries::all);
  }
}

struct Cholesky : MatrixOp {
  static constexpr std::string_view name = "cholesky";

  template <Inexact T>
  void compute(const Strided<T>& factors, const Strided<const T>& a) const {
    cholesky_each(label, MatrixStack(a), factors.data);
  }
  void describe_loops(auto& loops) const { MatrixOp::describe_loops(loops, 1.0 / 3); }
  auto gradient(const auto& b) const {
    const auto upper = adjoint(b.result);
    const auto lower_part = tril(matmul(upper, tril(b.grad)));
    const auto halved = lower_part - 0.5 * on_diagonals(diagonals_of(lower_part));
    const auto undo = [&](const auto& x) {
      return adjoint(solved(label, upper, x, Entries::upper));
    };
    return onto_lower_triangle(undo(undo(halved)));
  }
};

/// The determinant; or its sign, then the logarithm of its size.
struct Determinant : PackingOp {
  static constexpr std::string_view name = "det";

  Dims shape(const Dims& a) const { return Extents(label, a).with({as_logarithm ? 2 : 1}); }
  template <Inexact T>
  void compute(const Strided<T>& results, const Strided<const T>& a) const {
    determinant_each(label, MatrixStack(a), as_logarithm, results.data);
  }
  void describe_loops(auto& loops) const { MatrixOp::describe_loops(loops, 2.0 / 3); }
  auto gradient(const auto& b) const {
    auto factor = part_along(b.grad * conj(b.result), -1, range(0, 1));
    // Of what comes through a sign, only the part that turns it counts.
    if (as_logarithm) factor = factor - real(factor) + real(part_along(b.grad, -1, range(1, 2)));
    return expand_dims(factor, -1) * adjoint(inverse("the gradient of a determinant", b.x()));
  }
  friend bool operator==(const Determinant&, const Determinant&) = default;

  bool as_logarithm;
};

}  // namespace detail::inline WEFT_ISA::matrices

namespace linalg {

/// Of a triangular or Hermitian matrix, the half that is read or made.
enum class Part : unsigned char { lower, upper };

template <class Sign, class Logarithm>
struct SignAndLog {
  Sign sign;
  Logarithm logabsdet;
};

inline namespace WEFT_ABI {

/// The x for which matmul(a, x) is `b`, which is a vector only if it has a single axis.
template <Operand A, Operand B>
auto solve(const A& a, const B& b) {
  return detail::matrices::solved("solve", a, b, detail::matrices::Entries::all);
}

template <Operand A, Operand B>
auto solve_triangular(const A& a, const B& b, Part part) {
  using detail::matrices::Entries;
  return detail::matrices::solved("solve_triangular", a, b,
                                  part == Part::lower ? Entries::lower : Entries::upper);
}

template <Operand A>
auto inv(const A& a) {
  return detail::matrices::inverse("inv", a);
}

/// The triangular L for which L times its adjoint is `a`; or for the upper part, that adjoint.
template <Operand A>
auto cholesky(const A& a, Part part = Part::lower) {
  detail::matrices::square_extents("cholesky", a);
  const detail::matrices::Cholesky op{{"cholesky"}};
  if (part == Part::lower) return detail::settled(detail::make(op, a));
  return detail::settled(matrix_transpose(detail::make(op, matrix_transpose(a))));
}

/// `solve` for the matrix of which `factor` is the result of `cholesky`.
template <Operand A, Operand B>
auto cho_solve(const A& factor, const B& b, Part part = Part::lower) {
  using detail::matrices::Entries;
  const auto lower = part == Part::lower ? detail::settled(factor)
                                         : detail::settled(detail::matrices::adjoint(factor));
  detail::matrices::square_extents("cho_solve", lower);
  return detail::matrices::with_right_side(
      "cho_solve", lower, b, [](const auto& left, const auto& right, const auto& finish) {
        const auto halfway =
            detail::make(detail::matrices::Solve{{"cho_solve"}, Entries::lower}, left, right);
        return finish(detail::make(detail::matrices::Solve{{"cho_solve"}, Entries::upper},
                                   detail::matrices::adjoint(left), halfway));
      });
}

template <Operand A>
auto det(const A& a) {
  detail::matrices::square_extents("det", a);
  return detail::settled(
      squeeze(detail::make(detail::matrices::Determinant{{{"det"}}, false}, a), -1));
}

/// The determinant as sign * exp(logabsdet), which stays in range.
template <Operand A>
auto slogdet(const A& a) {
  detail::matrices::square_extents("slogdet", a);
  detail::matrices::Unpacker parts(
      detail::settled(detail::make(detail::matrices::Determinant{{{"slogdet"}}, true}, a)));
  auto sign = parts.next();
  auto logarithm = detail::settled(real(parts.next()));
  return SignAndLog<decltype(sign), decltype(logarithm)>{std::move(sign), std::move(logarithm)};
}

/// By repeated squaring. Integers stay integers, and so have no negative powers.
template <Operand A>
auto matrix_power(const A& a, Index power) {
  const detail::matrices::Extents extents = detail::matrices::square_extents("matrix_power", a);
  auto factor = detail::settled(a);
  if (power < 0) {
    if (detail::element_of(a).category < detail::floating_category)
      detail::fail("matrix_power: a negative power needs floats, not ", detail::element_of(a).name);
    factor = detail::settled(detail::cast_like(detail::matrices::inverse("matrix_power", a), a));
  }
  if (power == 0) {
    return detail::settled(
        detail::cast_like(detail::stretched<detail::rank_of<A>>(
                              detail::matrices::identity_beside(a, extents.rows), a.shape()),
                          a));
  }
  const auto square_it = [&] { factor = detail::settled(matmul(factor, factor)); };
  for (; power % 2 == 0; power /= 2) square_it();
  auto product = factor;
  while ((power /= 2) != 0) {
    square_it();
    if (power % 2 != 0) product = detail::settled(matmul(product, factor));
  }
  return product;
}
/// A fraction would be cut off.
template <Operand A>
void matrix_power(const A& a, std::floating_point auto power) = delete;

}  // namespace WEFT_ABI
}  // namespace linalg
}  // namespace weft
