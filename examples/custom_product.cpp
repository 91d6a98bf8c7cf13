// A matrix product of your own for int8, which every later dot and matmul is offered first.

#include <cstdint>
#include <iostream>

#include <weft/weft.hpp>

using namespace weft;
using std::int8_t;

bool is_shallow(const Gemm<int8_t>& product) { return product.a.columns <= 256; }

// c = alpha * a @ b + beta * c, where a beta of zero means that c must not be read.
void multiply(const Gemm<int8_t>& product) {
  const auto& [a, b, c, alpha, beta] = product;
  for (Index i = 0; i < c.rows; ++i) {
    for (Index j = 0; j < c.columns; ++j) {
      int total = 0;
      for (Index k = 0; k < a.columns; ++k) total += a(i, k) * b(k, j);
      c(i, j) = static_cast<int8_t>(alpha * total + (beta == 0 ? 0 : beta * c(i, j)));
    }
  }
}

int main() {
  add_implementation<int8_t>({"my int8 product", is_shallow, multiply});

  const Tensor<int8_t, 2> a{{1, 2}, {3, 4}};
  Tensor<int8_t, 2> c{{1, 1}, {1, 1}};
  const auto update = (defer(c) += 2 * dot(a, transpose(a)));
  const Plan plan = explain(update);
  run(update);

  std::cout << c << '\n' << plan;
  const bool used = plan.kernels[0].description.ends_with("my int8 product");
  return used && array_equal(c, Tensor<int8_t, 2>{{11, 23}, {23, 51}}) ? 0 : 1;
}
