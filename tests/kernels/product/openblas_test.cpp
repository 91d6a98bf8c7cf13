#include <doctest/doctest.h>

#include <weft/kernels/product/openblas.hpp>

#include "checks.hpp"

using namespace product_checks;
namespace blas = weft::detail::products::blas;

TEST_CASE_TEMPLATE("OpenBLAS gets the right flags and leading dimensions", T, float, double) {
  const auto layouts = {Layout::rows, Layout::columns, Layout::padded};
  for (const Extents extents :
       {Extents{33, 47, 21}, Extents{2, 1, 2}, Extents{1, 5, 4}, Extents{4, 5, 1}}) {
    for (const Layout a : layouts) {
      for (const Layout b : layouts) {
        for (const Layout c : layouts) {
          INFO(extents.rows, "x", extents.depth, "x", extents.columns, " ", a, b, c);
          Operands<T> operands(extents, a, b, c);
          REQUIRE(blas::can_multiply(operands.product()));
          CHECK(operands.errors_of(blas::multiply<T>, 2, -3) == 0);
          operands.c.values.fill(not_a_number<T>);
          CHECK(operands.errors_of(blas::multiply<T>) == 0);
        }
      }
    }
  }
}

TEST_CASE("OpenBLAS is not given the meaningless stride of an extent of 1") {
  const float column[] = {1, 2};
  float c[4]{};
  const weft::Gemm<float> outer{{column, 2, 1, 1, 0}, {column, 1, 2, -7, 1}, {c, 2, 2, 2, 1}, 1, 0};
  REQUIRE(blas::can_multiply(outer));
  blas::multiply(outer);
  CHECK(std::vector(c, c + 4) == std::vector<float>{1, 2, 2, 4});
}

TEST_CASE("OpenBLAS is spared strides and sizes that it cannot take") {
  for (const Layout layout :
       {Layout::spaced, Layout::reversed, Layout::windows, Layout::repeated}) {
    CHECK_FALSE(blas::can_multiply(Operands<float>({4, 5, 6}, layout).product()));
    CHECK_FALSE(blas::can_multiply(Operands<float>({4, 5, 6}, Layout::rows, layout).product()));
  }
  constexpr Index huge = Index{1} << 31;
  const auto takes = [](Index rows, Index a_stride) {
    return blas::can_multiply<float>(
        {{nullptr, rows, 4, a_stride, 1}, {nullptr, 4, 4, 4, 1}, {nullptr, rows, 4, 4, 1}, 1, 0});
  };
  CHECK(takes(huge - 1, huge - 1));
  CHECK_FALSE(takes(huge, 4));
  CHECK_FALSE(takes(4, huge));
}

TEST_CASE("the name of OpenBLAS's kernels tells their register width") {
  CHECK(blas::register_bytes("SkylakeX") == 64);
  CHECK(blas::register_bytes("COOPERLAKE") == 64);
  CHECK(blas::register_bytes("Haswell") == 32);
  CHECK(blas::register_bytes("Zen") == 32);
  CHECK(blas::register_bytes("Prescott") == 16);
  CHECK(blas::register_bytes("neoversen1") == 16);
}
