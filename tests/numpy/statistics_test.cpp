#include <tuple>

#include <doctest/doctest.h>

#include "numpy/rows.hpp"

namespace {

using namespace numpy_rows;

TEST_CASE("sums and products are those of NumPy, in every type") {
  compare({
      row<ComplexMatrix>(
          {"lines", every_type, "a.sum(1), np.cumsum(a[:9], 0), np.trace(a, 1), a.any(0), a.all()"},
          [](const auto& a) {
            return std::tuple(sum(a, 1), cumsum(slice(a, range(0, 9)), 0), trace(a, 1), any(a, 0),
                              all(a));
          }),
      key_row<ComplexMatrix>(
          {"lines", numbers, "a.mean(0), a.var(0, ddof=1), a.std(0)"},
          [](const auto& a) { return std::tuple(mean(a, 0), var(a, 0, ddof(1)), stddev(a, 0)); }),
      row<Matrix, Matrix>(
          {"samples", every_type,
           "a.prod(-1), np.cumprod(a, 0), np.cumulative_prod(b, axis=-1, include_initial=True), "
           "np.cumulative_sum(b, axis=0, include_initial=True)"},
          [](const auto& a, const auto& b) {
            return std::tuple(prod(a, -1), cumprod(a, 0), cumulative_prod(b, -1, true),
                              cumulative_sum(b, 0, true));
          }),
      row<Tensor<float16, 2>>({"lines", reals, "a.max(0), a.argmin(1)"},
                              [](const auto& a) { return std::tuple(max(a, 0), argmin(a, 1)); }),
      key_row<ComplexMatrix, ComplexMatrix>(
          {"samples", every_type, "np.vecdot(a, b), np.dot(a, b.T) if a.ndim < 3 else a @ b.mT"},
          [](const auto& a, const auto& b) {
            return std::tuple(
                vecdot(a, b),
                matmul(a, Dims(b.shape()).size() > 1 ? swapaxes(b, -1, -2) : swapaxes(b, 0, 0)));
          }),
      key_row<ComplexMatrix, ComplexVector>(
          {"factors", "FD", "a @ b"}, [](const auto& a, const auto& b) { return matmul(a, b); }),
      key_row<ComplexVector, ComplexMatrix>({"factors", "FD", "np.dot(a, b)"},
                                            [](const auto& a, const auto& b) { return dot(a, b); }),
      row<Matrix, Matrix>({"samples", "bhilfdFD", "np.cross(a, b)"},
                          [](const auto& a, const auto& b) { return cross(a, b); }),
      row<Vector, Vector>(
          {"vectors", wide_numbers, "np.convolve(a, b, 'full'), np.correlate(a, b, 'full')"},
          [](const auto& a, const auto& b) {
            return std::tuple(convolve(a, b, ConvolveMode::full),
                              correlate(a, b, ConvolveMode::full));
          }),
      row<Vector, Vector>(
          {"vectors", wide_numbers, "np.convolve(a, b, 'same'), np.correlate(a, b, 'same')"},
          [](const auto& a, const auto& b) {
            return std::tuple(convolve(a, b, ConvolveMode::same),
                              correlate(a, b, ConvolveMode::same));
          }),
      row<Vector, Vector>(
          {"vectors", wide_numbers, "np.convolve(a, b, 'valid'), np.correlate(a, b, 'valid')"},
          [](const auto& a, const auto& b) {
            return std::tuple(convolve(a, b, ConvolveMode::valid),
                              correlate(a, b, ConvolveMode::valid));
          }),
  });
}

TEST_CASE("the reductions that skip NaN are those of NumPy") {
  compare({
      row<Matrix>({"holes", wide_numbers,
                   "np.nansum(a, 1), np.nanprod(a, 0), np.nanmean(a, 1), np.nanmean(a)"},
                  [](const auto& a) {
                    return std::tuple(nansum(a, 1), nanprod(a, 0), nanmean(a, 1), nanmean(a));
                  }),
      row<Matrix>(
          {"holes", wide_numbers, "np.nanvar(a, 1, ddof=1), np.nanstd(a, (0, 1), keepdims=True)"},
          [](const auto& a) {
            return std::tuple(nanvar(a, 1, ddof(1)), nanstd(a, {0, 1}, keepdims));
          }),
      row<Matrix>({"holes", reals, "np.nanmin(a, 0), np.nanmax(a, -1)"},
                  [](const auto& a) { return std::tuple(nanmin(a, 0), nanmax(a, -1)); }),
      row<Matrix>({"holes", reals, "np.nanargmin(a, 1), np.nanargmax(a)", Gradient::unchecked},
                  [](const auto& a) { return std::tuple(nanargmin(a, 1), nanargmax(a)); }),
  });
}

TEST_CASE("order statistics are those of NumPy") {
  compare({
      key_row<Matrix>(
          {"holes", "bHilefd", "np.median(a), np.median(a, 1), np.nanmedian(a, -1, keepdims=True)"},
          [](const auto& a) {
            return std::tuple(median(a), median(a, 1), nanmedian(a, -1, keepdims));
          }),
      row<Matrix>({"holes", "hlfd",
                   "[f(a, q, x).astype(inexact(a).dtype) for f, q, x in [(np.quantile, 0.9, 1), "
                   "(np.nanquantile, [0.7, 0, 0.701, 1], (0, 1))]] if a.size else [np.full(0, 0, "
                   "inexact(a).dtype), np.full(4, np.nan, inexact(a).dtype)]"},
                  [](const auto& a) {
                    return std::tuple(quantile(a, 0.9, 1),
                                      nanquantile(a, {0.7, 0, 0.701, 1}, {0, 1}));
                  }),
      row<Matrix>(
          {"lines", reals, "np.sort(a, 1)[:, :2], np.sort(a, 1)[:, 2], np.sort(a, 1)[:, 3:]"},
          [](const auto& a) {
            const auto parted = partition(a, 2, 1);
            return listed(std::tuple(sort(slice(parted, all, range(0, 2)), 1),
                                     slice(parted, all, 2),
                                     sort(slice(parted, all, range(3, none)), 1)));
          }),
      row<Matrix>(
          {"plain", "bIlfd",
           "*np.histogram(a, 7), *np.histogram(a, 4, (-1, 3)), np.histogram(a, [-1, 0, 0.1, 5])[0]",
           Gradient::unchecked},
          [](const auto& a) {
            const auto [counts, edges] = histogram(a, 7);
            const auto ranged = histogram(a, 4, -1, 3);
            return listed(std::tuple(counts, edges, ranged.counts, ranged.edges,
                                     histogram(a, Vector{-1, 0, 0.1, 5}).counts));
          }),
  });
}

TEST_CASE("differences, interpolation and covariances are those of NumPy") {
  compare({
      row<Matrix>({"lines", numbers, "np.diff(a), np.diff(a, 2, 0), np.diff(a, 0, 0)"},
                  [](const auto& a) { return std::tuple(diff(a), diff(a, 0, 2), diff(a, 0, 0)); }),
      row<Matrix>({"lines", wide_numbers,
                   "np.gradient(a, 0.5, axis=1), np.gradient(a, np.arange(len(a)) ** 1.5, axis=0)"},
                  [](const auto& a) {
                    return std::tuple(gradient(a, 0.5, 1),
                                      gradient(a, pow(arange(a.shape()[0]), 1.5), 0));
                  }),
      row<Vector>({"vector", "ld", "np.gradient(a)"}, [](const auto& a) { return gradient(a); }),
      row<Matrix, Vector, Vector>(
          {"points", wide_reals, "np.interp(a, b, c)"},
          [](const auto& a, const auto& b, const auto& c) { return interp(a, b, c); }),
      row<Matrix, Matrix>(
          {"paired", wide_numbers, "np.cov(a), np.cov(a, rowvar=False, ddof=0), np.cov(a, b)"},
          [](const auto& a, const auto& b) {
            return std::tuple(cov(a), cov(a, false, ddof(0)), cov(a, b));
          }),
      row<Matrix, Matrix>(
          {"paired", wide_reals, "np.corrcoef(a), np.corrcoef(a, b)"},
          [](const auto& a, const auto& b) { return std::tuple(corrcoef(a), corrcoef(a, b)); }),
  });
}

}  // namespace
