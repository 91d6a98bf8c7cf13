#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/linalg/decomposing_kernels.hpp>
#include <weft/linalg/solving.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::matrices {

struct QrFactors : PackingOp {
  static constexpr std::string_view name = "qr";

  Index inner(const Extents& a) const { return is_complete ? a.rows : a.least(); }
  Dims shape(const Dims& given) const {
    const Extents a(label, given);
    return a.with({checked_count(label, Dims{a.rows + a.columns, inner(a)})});
  }
  template <Inexact T>
  void compute(const Strided<T>& results, const Strided<const T>& a) const {
    qr_each(label, MatrixStack(a), inner(Extents(label, a.shape)), results.data);
  }
  template <class Packed>
  auto parts(const Extents& a, Packed packed) const {
    Unpacker unpacker(std::move(packed));
    auto q = unpacker.next(a.rows, inner(a));
    return std::pair{std::move(q), unpacker.next(inner(a), a.columns)};
  }

  void describe_loops(auto& loops) const { MatrixOp::describe_loops(loops, 8.0 / 3); }

  /// The columns beyond a square only multiply by Q's adjoint.
  auto gradient(const auto& b) const {
    const Extents a(label, b.x());
    const auto [whole_q, whole_r] = parts(a, b.result);
    const auto [whole_dq, whole_dr] = parts(a, b.grad);
    const auto head = [&](const auto& x, Index axis) {
      return part_along(x, axis, range(0, a.least()));
    };
    const auto tail = [&](const auto& x) { return part_along(x, -1, range(a.least(), none)); };
    const auto q = head(whole_q, -1), r = head(head(whole_r, -2), -1),
               dr = triu(head(whole_dr, -2));
    const auto dq = head(whole_dq, -1) + matmul(tail(b.x()), adjoint(tail(dr)));
    const auto mixed = matmul(r, adjoint(head(dr, -1))) - matmul(adjoint(dq), q);
    const auto mirrored =
        tril(mixed, -1) + adjoint(tril(mixed, -1)) + on_diagonals(real(diagonals_of(mixed)));
    const auto square =
        adjoint(solved("the gradient of qr", r, adjoint(dq + matmul(q, mirrored)), Entries::upper));
    return concatenate(square, matmul(q, tail(dr)), -1) + through_completion(tail(whole_dq));
  }
  friend bool operator==(const QrFactors&, const QrFactors&) = default;

  bool is_complete;
};

template <bool IsHermitian>
struct Eigenvalues : PackingOp {
  static constexpr std::string_view name = IsHermitian ? "eigh" : "eig";
  template <class T>
  using result = std::conditional_t<IsHermitian, T, ComplexFor<T>>;

  Dims shape(const Dims& given) const {
    const Extents a(label, given);
    return a.with({a.rows + (has_vectors ? a.rows * a.rows : 0)});
  }
  template <Inexact T>
  void compute(const Strided<result<T>>& results, const Strided<const T>& a) const {
    if constexpr (IsHermitian) {
      eigh_each(label, MatrixStack(a), has_vectors, results.data);
    } else {
      eig_each(label, MatrixStack(a), has_vectors, results.data);
    }
  }

  auto gradient(const auto& b) const {
    const Index n = b.shape().back();
    Unpacker results(has_vectors ? b.result : make(Eigenvalues{{{label}}, true}, b.x())),
        flows(b.grad);
    const auto w = results.next(n), v = results.next(n, n);
    auto inner = on_diagonals(flows.next(n));
    if (has_vectors) {
      auto turning = matmul(adjoint(v), flows.next(n, n));
      // The vectors keep their length.
      if (!IsHermitian)
        turning = turning - matmul(adjoint(v), v * expand_dims(real(diagonals_of(turning)), -2));
      inner = inner + off_diagonal_share(turning, conj(gaps_between(w)));
    }
    if constexpr (IsHermitian) {
      return onto_lower_triangle(matmul(v, matmul(inner, adjoint(v))));
    } else {
      return solved("the gradient of eig", adjoint(v), matmul(inner, adjoint(v)), Entries::all);
    }
  }
  friend bool operator==(const Eigenvalues&, const Eigenvalues&) = default;

  bool has_vectors;
};

struct SingularValues : PackingOp {
  static constexpr std::string_view name = "svd";

  Dims shape(const Dims& given) const {
    const Extents a(label, given);
    return a.with({a.least() +
                   checked_count(label, Dims{a.rows, basis_size(bases, a.rows, a.columns)}) +
                   checked_count(label, Dims{a.columns, basis_size(bases, a.columns, a.rows)})});
  }
  template <Inexact T>
  void compute(const Strided<T>& results, const Strided<const T>& a) const {
    svd_each(label, MatrixStack(a), bases, results.data);
  }
  /// U, the values and Vh.
  template <class Packed>
  auto parts(const Extents& a, Packed packed) const {
    Unpacker unpacker(std::move(packed));
    auto s = settled(real(unpacker.next(a.least())));
    auto u = unpacker.next(a.rows, basis_size(bases, a.rows, a.columns));
    return std::tuple{std::move(u), std::move(s),
                      unpacker.next(basis_size(bases, a.columns, a.rows), a.columns)};
  }

  /// The gradient for `x` of its singular values alone.
  template <class A>
  static A through_values(const A& x, const A& flow) {
    const SingularValues reduced{{{name}}, Bases::reduced};
    const auto [u, s, vh] = reduced.parts(Extents(name, x), make(reduced, x));
    return matmul(u * expand_dims(real(flow), -2), vh);
  }

  auto gradient(const auto& b) const {
    if (bases == Bases::none) return through_values(b.x(), b.grad);
    const Extents a(label, b.x());
    const auto [whole_u, s, whole_vh] = parts(a, b.result);
    const auto [whole_du, ds, whole_dvh] = parts(a, b.grad);
    const auto head = [&](const auto& x) { return part_along(x, -1, range(0, a.least())); };
    const auto tail = [&](const auto& x) { return part_along(x, -1, range(a.least(), none)); };
    const auto u = head(whole_u), du = head(whole_du), v = head(adjoint(whole_vh)),
               dv = head(adjoint(whole_dvh));
    const auto row = expand_dims(s, -2), column = expand_dims(s, -1);
    const auto left = matmul(adjoint(u), du), right = matmul(adjoint(v), dv);
    const auto left_turn = left - adjoint(left), right_turn = right - adjoint(right);
    const auto inner =
        off_diagonal_share(left_turn * row + column * right_turn, gaps_between(square(s))) +
        on_diagonals(ds + share_of(diagonals_of(left_turn), 2 * s));
    auto gradient = matmul(matmul(u, inner), adjoint(v));
    if (a.rows > a.columns)
      gradient = gradient + matmul(share_of(du - matmul(u, left), row), adjoint(v));
    if (a.rows < a.columns)
      gradient = gradient + matmul(u, adjoint(share_of(dv - matmul(v, right), row)));
    return gradient + through_completion(tail(whole_du)) +
           through_completion(tail(adjoint(whole_dvh)));
  }
  friend bool operator==(const SingularValues&, const SingularValues&) = default;

  Bases bases;
};

template <bool IsHermitian, class A>
auto eigen_parts(std::string_view operation, const A& a, bool has_vectors) {
  square_extents(operation, a);
  return Unpacker(settled(make(Eigenvalues<IsHermitian>{{{operation}}, has_vectors}, a)));
}

template <class A>
auto hermitian_parts(std::string_view operation, const A& a, linalg::Part part, bool has_vectors) {
  if (part == linalg::Part::lower) return eigen_parts<true>(operation, a, has_vectors);
  return eigen_parts<true>(operation, adjoint(a), has_vectors);
}

}  // namespace detail::inline WEFT_ISA::matrices

namespace linalg {

/// Whether Q has only as many columns as R needs, or is square.
enum class QrMode : unsigned char { reduced, complete };

template <class Matrix>
struct Qr {
  Matrix q;
  Matrix r;
};

template <class Values, class Vectors>
struct Eigenpairs {
  Values eigenvalues;
  Vectors eigenvectors;  // As columns, of length one.
};

template <class Matrix, class Values>
struct Svd {
  Matrix u;
  Values s;
  Matrix vh;
};

inline namespace WEFT_ABI {

template <Operand A>
auto qr(const A& a, QrMode mode = QrMode::reduced) {
  const detail::matrices::Extents extents("qr", a);
  const detail::matrices::QrFactors op{{{"qr"}}, mode == QrMode::complete};
  auto [q, r] = op.parts(extents, detail::settled(detail::make(op, a)));
  return Qr<decltype(q)>{std::move(q), std::move(r)};
}

/// Of a symmetric or Hermitian matrix. The values rise.
template <Operand A>
auto eigh(const A& a, Part part = Part::lower) {
  auto parts = detail::matrices::hermitian_parts("eigh", a, part, true);
  const Index n = Dims(a.shape()).back();
  auto values = detail::settled(real(parts.next(n)));
  auto vectors = parts.next(n, n);
  return Eigenpairs<decltype(values), decltype(vectors)>{std::move(values), std::move(vectors)};
}

template <Operand A>
auto eigvalsh(const A& a, Part part = Part::lower) {
  auto parts = detail::matrices::hermitian_parts("eigvalsh", a, part, false);
  return detail::settled(real(parts.next(Dims(a.shape()).back())));
}

/// Of any square matrix. The results are always complex.
template <Operand A>
auto eig(const A& a) {
  auto parts = detail::matrices::eigen_parts<false>("eig", a, true);
  const Index n = Dims(a.shape()).back();
  auto values = parts.next(n);
  auto vectors = parts.next(n, n);
  return Eigenpairs<decltype(values), decltype(vectors)>{std::move(values), std::move(vectors)};
}

template <Operand A>
auto eigvals(const A& a) {
  auto parts = detail::matrices::eigen_parts<false>("eigvals", a, false);
  return parts.next(Dims(a.shape()).back());
}

/// The values fall. Without `full_matrices`, u and vh have only as many vectors as there are
/// values.
template <Operand A>
auto svd(const A& a, bool full_matrices = true) {
  using detail::matrices::Bases;
  const detail::matrices::Extents extents("svd", a);
  const detail::matrices::SingularValues op{{{"svd"}},
                                            full_matrices ? Bases::full : Bases::reduced};
  auto [u, s, vh] = op.parts(extents, detail::settled(detail::make(op, a)));
  return Svd<decltype(u), decltype(s)>{std::move(u), std::move(s), std::move(vh)};
}

template <Operand A>
auto svdvals(const A& a) {
  const detail::matrices::Extents extents("svdvals", a);
  return detail::settled(real(detail::make(
      detail::matrices::SingularValues{{{"svdvals"}}, detail::matrices::Bases::none}, a)));
}

}  // namespace WEFT_ABI
}  // namespace linalg
}  // namespace weft
