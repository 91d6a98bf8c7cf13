#include <weft/linalg.hpp>

#include <limits>
#include <tuple>

#include <doctest/doctest.h>

#include "numpy/rows.hpp"

namespace {

using namespace numpy_rows;

namespace la = linalg;

TEST_CASE("systems are solved as NumPy solves them") {
  compare({
      key_row<Matrix, Matrix>({"system", "lfdFD", "la.solve(a, b)"},
                              [](const auto& a, const auto& b) { return la::solve(a, b); }),
      row<Matrix, Matrix>({"system", "fdFD",
                           "la.solve(np.tril(a) + 40 * np.eye(a.shape[-1], dtype=a.dtype), b), "
                           "la.solve(np.triu(a) + 40 * np.eye(a.shape[-1], dtype=a.dtype), b)"},
                          [](const auto& a, const auto& b) {
                            const auto heavy = a + 40 * eye<float>(a.shape().back());
                            return listed(
                                std::tuple(la::solve_triangular(heavy, b, la::Part::lower),
                                           la::solve_triangular(heavy, b, la::Part::upper)));
                          }),
      row<Matrix, Matrix>({"system", "fdFD", "[la.solve(a @ a.conj().mT, b)] * 2"},
                          [](const auto& a, const auto& b) {
                            const auto heavy = matmul(a, conj(matrix_transpose(a)));
                            return listed(
                                std::tuple(la::cho_solve(la::cholesky(heavy), b),
                                           la::cho_solve(la::cholesky(heavy, la::Part::upper), b,
                                                         la::Part::upper)));
                          }),
      row<Stack>({"square", "lfdFD", "la.inv(a), la.det(a), *la.slogdet(a)"},
                 [](const auto& a) {
                   const auto [sign, logarithm] = la::slogdet(a);
                   return listed(std::tuple(la::inv(a), la::det(a), sign, logarithm));
                 }),
      row<ComplexMatrix>({"definite", "lfdFD", "la.cholesky(a), la.cholesky(a, upper=True)"},
                         [](const auto& a) {
                           return std::tuple(la::cholesky(a), la::cholesky(a, la::Part::upper));
                         }),
      row<Matrix>({"square", "dD", "[la.matrix_power(a / 30, n) for n in (0, 1, 6, -3)]"},
                  [](const auto& a) {
                    return std::tuple(la::matrix_power(a / 30, 0), la::matrix_power(a / 30, 1),
                                      la::matrix_power(a / 30, 6), la::matrix_power(a / 30, -3));
                  }),
      row<Matrix, Vector>({"fit", "ldD",
                           "(fit := la.lstsq(a, b))[0], 1 + (abs(a @ fit[0] - b) ** "
                           "2).reshape(len(b), -1).sum(0), np.int64(fit[2]), 1 + fit[3]"},
                          [](const auto& a, const auto& b) {
                            const auto [x, residuals, rank, s] = la::lstsq(a, b);
                            return listed(std::tuple(x, 1 + residuals, rank, 1 + s));
                          }),
      row<Matrix>({"oblong", "dD", "la.pinv(a), (la.svdvals(a) > 1e-9).sum(-1)"},
                  [](const auto& a) { return std::tuple(la::pinv(a), la::matrix_rank(a)); }),
  });
}

// Vectors are known only up to a sign or a phase, so their sizes are compared, and what they
// rebuild.
TEST_CASE("decompositions are those of NumPy") {
  compare({
      row<Matrix>({"oblong", "dD", "abs((f := la.qr(a)).Q), abs(f.R), a"},
                  [](const auto& a) {
                    const auto [q, r] = la::qr(a);
                    return listed(std::tuple(abs(q), abs(r), matmul(q, r)));
                  }),
      row<Matrix>({"oblong", "fdFD", "a, np.eye(a.shape[-2], dtype=a.dtype) + 1 + 0 * a @ a.mT",
                   Gradient::unchecked},
                  [](const auto& a) {
                    const auto [q, r] = la::qr(a, la::QrMode::complete);
                    return listed(
                        std::tuple(matmul(q, r), matmul(q, conj(matrix_transpose(q))) + 1));
                  }),
      key_row<Matrix>({"oblong", "dD", "abs((f := la.svd(a, False)).U), f.S, abs(f.Vh), a, f.S"},
                      [](const auto& a) {
                        const auto [u, s, vh] = la::svd(a, false);
                        return listed(std::tuple(abs(u), s, abs(vh),
                                                 matmul(u * expand_dims(s, -2), vh),
                                                 la::svdvals(a)));
                      }),
      row<Matrix>({"oblong", "fdFD",
                   "np.eye(a.shape[-2], dtype=a.dtype) + 1 + 0 * a @ a.mT, la.svdvals(a), "
                   "np.eye(a.shape[-1], dtype=a.dtype) + 1 + 0 * a.mT @ a",
                   Gradient::unchecked},
                  [](const auto& a) {
                    const auto [u, s, vh] = la::svd(a);
                    return listed(std::tuple(matmul(u, conj(matrix_transpose(u))) + 1, s,
                                             matmul(vh, conj(matrix_transpose(vh))) + 1));
                  }),
      row<Matrix>({"square", "lfdFD",
                   "(w := la.eigvalsh(a)), inexact(hermitian(a)) + 9, la.eigvalsh(a, 'U')"},
                  [](const auto& a) {
                    const auto [w, v] = la::eigh(a);
                    return listed(
                        std::tuple(w, matmul(v * expand_dims(w, -2), conj(matrix_transpose(v))) + 9,
                                   la::eigvalsh(a, la::Part::upper)));
                  }),
      row<Matrix>({"definite", "dD", "abs(la.eigh(a)[1]) + 1"},
                  [](const auto& a) { return abs(la::eigh(a).eigenvectors) + 1; }),
      row<Matrix>({"square", "dD",
                   "np.sort((f := la.eig(a))[0].real), np.sort(f[0].imag) + 50, abs(f[1]).sum(-1), "
                   "a + 9 + 0j"},
                  [](const auto& a) {
                    const auto [w, v] = la::eig(a);
                    return listed(std::tuple(sort(real(w)), sort(imag(la::eigvals(a))) + 50,
                                             sum(abs(v), -1),
                                             matmul(v * expand_dims(w, -2), la::inv(v)) + 9));
                  }),
  });
}

TEST_CASE("norms are those of NumPy") {
  compare({
      row<Matrix, Matrix>({"samples", "lfdFD",
                           "[la.vector_norm(a, axis=-1, ord=p) for p in (2, 1, 0, np.inf, -np.inf, "
                           "3.5)] + [la.vector_norm(b)]"},
                          [](const auto& a, const auto& b) {
                            constexpr double infinity = std::numeric_limits<double>::infinity();
                            std::vector<decltype(la::vector_norm(a, -1))> norms;
                            for (const double order : {2.0, 1.0, 0.0, infinity, -infinity, 3.5})
                              norms.push_back(la::vector_norm(a, -1, order));
                            return listed(std::tuple(norms, la::vector_norm(b)));
                          }),
      row<Matrix>({"oblong", "dD",
                   "[la.matrix_norm(a, ord=p) for p in (1, 2, np.inf, -1, -2, 'fro')] + "
                   "[la.matrix_norm(a, ord='nuc', keepdims=True)]"},
                  [](const auto& a) {
                    std::vector<decltype(la::matrix_norm(a))> norms;
                    for (const double order :
                         {1.0, 2.0, std::numeric_limits<double>::infinity(), -1.0, -2.0})
                      norms.push_back(la::matrix_norm(a, order));
                    return listed(std::tuple(norms, la::matrix_norm(a),
                                             la::matrix_norm(a, la::nuclear, keepdims)));
                  }),
      row<Stack>({"oblong", "dD", "la.trace(a, offset=1), la.diagonal(a, offset=-1)"},
                 [](const auto& a) { return std::tuple(la::trace(a, 1), la::diagonal(a, -1)); }),
      row<Matrix, Matrix>({"paired", "d", "la.cond(a), np.tensordot(a, b)"},
                          [](const auto& a, const auto& b) {
                            return std::tuple(la::cond(Array(a)), la::tensordot(a, b));
                          }),
  });
}

}  // namespace
