#include <tuple>

#include <doctest/doctest.h>

#include "numpy/rows.hpp"

namespace {

using namespace numpy_rows;

TEST_CASE("axes move, repeat and join as in NumPy") {
  compare({
      key_row<Matrix>({"lines", every_type,
                       "np.moveaxis(a, 0, -1), np.moveaxis(a, (0, 1), (1, 0)), np.swapaxes(a, 0, "
                       "-1), a.mT, a.ravel()"},
                      [](const auto& a) {
                        return std::tuple(moveaxis(a, 0, -1), moveaxis(a, {0, 1}, {1, 0}),
                                          swapaxes(a, 0, -1), matrix_transpose(a), ravel(a));
                      }),
      row<Matrix>({"lines", "d", "np.permute_dims(a, (1, 0))"},
                  [](const auto& a) { return permute_dims(a, {1, 0}); }),
      row<Matrix>(
          {"lines", every_type, "np.diagonal(a), np.diagonal(a, 1, -1, 0), np.diagonal(a, -9)"},
          [](const auto& a) {
            return std::tuple(diagonal(a), diagonal(a, 1, -1, 0), diagonal(a, -9));
          }),
      row<Matrix>({"lines", every_type, "np.diag(a, -1)"},
                  [](const auto& a) { return diag(a, -1); }),
      row<Vector, Vector>({"vectors", every_type, "np.diag(a), np.diag(b, 2), np.diag(b, -1)"},
                          [](const auto& a, const auto& b) {
                            return std::tuple(diag(a), diag(b, 2), diag(b, -1));
                          }),
      row<Matrix>({"square", "hdD", "[a, *np.unstack(a, axis=-1)]"},
                  [](const auto& a) { return std::tuple(a, unstack(a, -1)); }),
      row<Matrix, Vector>({"two", every_type, "np.broadcast_arrays(a, b)"},
                          [](const auto& a, const auto& b) { return broadcast_arrays(a, b); }),
      row<Vector, Vector>(
          {"vectors", "bd", "np.meshgrid(a, b) + np.meshgrid(a, b, a[:2], indexing='ij')"},
          [](const auto& a, const auto& b) {
            return std::tuple(meshgrid(a, b), meshgrid<Indexing::ij>(a, b, slice(a, range(0, 2))));
          }),
      row<Matrix>(
          {"lines", every_type, "np.roll(a, 2, 1), np.roll(a, -7), np.roll(a, (1, -1), (0, 1))"},
          [](const auto& a) {
            return std::tuple(roll(a, 2, 1), roll(a, -7), roll(a, {1, -1}, {0, 1}));
          }),
      row<Matrix>(
          {"plain", every_type, "np.tile(a, 2), np.tile(a, (2, 1, 3)), np.tile(a, 0)"},
          [](const auto& a) { return std::tuple(tile(a, 2), tile(a, {2, 1, 3}), tile(a, 0)); }),
      row<Matrix>(
          {"lines", every_type,
           "np.repeat(a, 2, 0), np.repeat(a, 3), np.repeat(a, np.arange(a.shape[1]) % 3, 1)"},
          [](const auto& a) {
            return std::tuple(repeat(a, 2, 0), repeat(a, 3),
                              repeat(a, arange(a.shape()[1]) % 3, 1));
          }),
      row<Matrix, Vector>({"mixed", numbers, "np.kron(a, b)"},
                          [](const auto& a, const auto& b) { return kron(a, b); }),
      row<Matrix, Matrix>({"paired", every_type, "np.concat((a, b), axis=-1), np.stack((a, b), 1)"},
                          [](const auto& a, const auto& b) {
                            return std::tuple(concat(a, b, -1), stack(a, b, 1));
                          }),
      key_row<ComplexMatrix>(
          {"lines", every_type,
           "np.tril(a, 1), np.flip(a, 0), np.take(a, [0, -1], 1), np.pad(a, 1, constant_values=1)"},
          [](const auto& a) {
            return std::tuple(tril(a, 1), flip(a, 0), take(a, {0, -1}, 1), pad(a, 1, true));
          }),
      row<Matrix>({"lines", "?hedD", "np.pad(a, (2, 7), 'edge')"},
                  [](const auto& a) { return pad(a, {{2, 7}}, PadMode::edge); }),
      row<Matrix>({"lines", "?hedD", "np.pad(a, (2, 7), 'reflect')"},
                  [](const auto& a) { return pad(a, {{2, 7}}, PadMode::reflect); }),
      row<Matrix>({"lines", "?hedD", "np.pad(a, (2, 7), 'symmetric')"},
                  [](const auto& a) { return pad(a, {{2, 7}}, PadMode::symmetric); }),
      row<Matrix>({"lines", "?hedD", "np.pad(a, (2, 7), 'wrap')"},
                  [](const auto& a) { return pad(a, {{2, 7}}, PadMode::wrap); }),
  });
}

TEST_CASE("masks and counts select as in NumPy") {
  compare({
      row<Matrix>(
          {"ragged", every_type, "np.flatnonzero(a), np.count_nonzero(a)", Gradient::unchecked},
          [](const auto& a) { return std::tuple(flatnonzero(a), count_nonzero(a)); }),
      row<Matrix>({"lines", reals, "np.nonzero(a > 0)", Gradient::unchecked},
                  [](const auto& a) { return nonzero(a > 0); }),
      key_row<Matrix>(
          {"lines", reals, "a[a > 0], np.compress(np.arange(a.shape[1]) % 3 == 0, a, 1)",
           Gradient::unchecked},
          [](const auto& a) {
            return std::tuple(extract(a > 0, a), compress(arange(a.shape()[1]) % 3 == 0, a, 1));
          }),
      row<Tensor<std::uint8_t, 1>>(
          {"vector", "?BhIl",
           "np.bincount(a), np.bincount(a, np.arange(a.size) / 2, 12).astype(float)"},
          [](const auto& a) {
            return std::tuple(bincount(a), bincount(a, arange(a.size()) / 2, 12));
          }),
      row<Matrix>(
          {"ragged", reals, "np.unique(a), np.sort(np.unique_values(a)), *np.unique_counts(a)",
           Gradient::unchecked},
          [](const auto& a) {
            const auto [values, counts] = unique_counts(a);
            return listed(std::tuple(unique(a), unique_values(a), values, counts));
          }),
      row<Matrix>({"ragged", reals, "*np.unique_all(a), np.unique_inverse(a).inverse_indices",
                   Gradient::unchecked},
                  [](const auto& a) {
                    const auto [values, indices, inverse, counts] = unique_all(a);
                    return listed(std::tuple(values, indices, inverse, counts,
                                             unique_inverse(a).inverse_indices));
                  }),
      row<ComplexMatrix>(
          {"ragged", "FD",
           "np.sort(a.ravel()), np.argsort(a.ravel(), stable=True), *np.unique_all(a)",
           Gradient::unchecked},
          [](const auto& a) {
            const auto [values, indices, inverse, counts] = unique_all(a);
            return listed(
                std::tuple(sort(ravel(a)), argsort(ravel(a)), values, indices, inverse, counts));
          }),
      row<Vector, Matrix>({"sorted", every_type,
                           "np.searchsorted(a, b), np.searchsorted(a, b, 'right'), "
                           "np.searchsorted(a, 1.5), np.isin(b, a)",
                           Gradient::unchecked},
                          [](const auto& a, const auto& b) {
                            return std::tuple(searchsorted(a, b), searchsorted(a, b, Side::right),
                                              searchsorted(a, 1.5), isin(b, a));
                          }),
      row<Matrix>(
          {"holes", reals,
           "np.sort(a, 1)[:, ::-1], a.shape[1] - 1 - np.argsort(a[:, ::-1], 1, 'stable')[:, ::-1]"},
          [](const auto& a) {
            return std::tuple(sort(a, 1, descending), argsort(a, 1, descending));
          }),
  });
}

}  // namespace
