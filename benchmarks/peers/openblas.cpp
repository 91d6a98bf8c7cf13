#include <cblas.h>

#include "../side.hpp"

namespace bench {
namespace {

/// c = a b + beta c, for square matrices.
void gemm(blasint n, const Buffer& a, const Buffer& b, float beta, Buffer& c) {
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a.data(), n, b.data(), n, beta,
              c.data(), n);
}

blasint order(const Trial& trial) { return static_cast<blasint>(trial.input(0).shape[0]); }

void add_product(Trial& t) {
  const blasint n = order(t);
  const Buffer a = t.input(0).values, b = t.input(1).values;
  Buffer c = t.input(2).values;
  t.measure([&] { gemm(n, a, b, 1, c); }, c);
}

void product(Trial& t) {
  const blasint n = order(t);
  const Buffer a = t.input(0).values, b = t.input(1).values;
  Buffer c(a.size());
  t.measure([&] { gemm(n, a, b, 0, c); }, c);
}

void chain(Trial& t) {
  const blasint n = order(t);
  const Buffer a = t.input(0).values, b = t.input(1).values, v = t.input(2).values;
  Buffer ab(a.size()), y(v.size());
  const auto statement = [&] {
    gemm(n, a, b, 0, ab);
    cblas_sgemv(CblasRowMajor, CblasNoTrans, n, n, 1, ab.data(), n, v.data(), 1, 0, y.data(), 1);
  };
  t.measure(statement, y);
}

}  // namespace

Side openblas_side() {
  return {"OpenBLAS",
          "the BLAS above, called directly",
          {{"gemm_1024", add_product}, {"gemm_16", product}, {"chain", chain}}};
}

}  // namespace bench
