#include <doctest/doctest.h>
#include <cmath>
#include <tuple>

#include <cstdint>
#include <limits>
#include <stdexcept>

#include <weft/kernels/product/gemm.hpp>

#include "checks.hpp"

using namespace product_checks;
using weft::detail::gemm;
using weft::detail::gemm_implementation;

namespace {

const auto run_gemm = [](const auto& product) { gemm(product, {}); };

/// One for each way through the kernels: small, blocked in each direction, with a vector, and by
/// each direct loop.
constexpr Extents varied_extents[] = {
    {3, 5, 7},   {16, 16, 16}, {75, 9, 33}, {13, 70, 10}, {7, 20, 290}, {37, 45, 1},
    {1, 45, 83}, {1, 77, 1},   {41, 3, 1},  {19, 1, 21},  {21, 70, 1},  {1, 1, 1},
    {2, 4, 2},   {1, 16, 2},   {5, 7, 3},   {2, 9, 7},    {23, 4, 2},   {2, 3, 23},
    {3, 4, 133}, {2, 130, 5},  {2, 20, 3},  {37, 3, 3},   {4, 4, 37}};

}  // namespace

TEST_CASE_TEMPLATE("gemm matches a naive loop in every layout", T, float, double, std::int32_t) {
  for (const Extents extents : varied_extents) {
    for (const Layout a : all_layouts) {
      for (const Layout b : all_layouts) {
        for (const Layout c : writable_layouts) {
          INFO(extents.rows, "x", extents.depth, "x", extents.columns, " ", a, b, c);
          REQUIRE(Operands<T>(extents, a, b, c).errors_of(run_gemm, 2, -3) == 0);
        }
      }
    }
  }
}

TEST_CASE_TEMPLATE("gemm wraps integers and takes the or of ands", T, bool, std::int8_t,
                   std::uint16_t, std::int64_t) {
  for (const Extents extents : varied_extents) {
    for (const Layout layout : {Layout::rows, Layout::columns, Layout::spaced}) {
      INFO(extents.rows, "x", extents.depth, "x", extents.columns, " ", layout);
      const Operands<T> operands(extents, layout, layout);
      CHECK(Operands(operands).errors_of(run_gemm) == 0);
      CHECK(Operands(operands).errors_of(run_gemm, static_cast<T>(-1), static_cast<T>(3)) == 0);
    }
  }
}

TEST_CASE("gemm handles every edge of a tile") {
  for (Index rows = 0; rows <= 17; ++rows) {
    for (Index columns = 0; columns <= 81; ++columns) {
      for (const Index depth : {0, 1, 9}) {
        INFO(rows, "x", depth, "x", columns);
        REQUIRE(Operands<float>({rows, depth, columns}).errors_of(run_gemm, 1, 2) == 0);
      }
    }
  }
}

TEST_CASE_TEMPLATE("small products are right at every extent", T, float, double) {
  for (Index rows = 1; rows <= 17; ++rows) {
    for (Index columns = 1; columns <= 17; ++columns) {
      for (const Index depth : {1, 3, 6, 15, 33}) {
        for (const Layout a : {Layout::rows, Layout::columns}) {
          for (const Layout b : {Layout::rows, Layout::columns, Layout::padded}) {
            INFO(rows, "x", depth, "x", columns, " ", a, b);
            REQUIRE(Operands<T>({rows, depth, columns}, a, b).errors_of(run_gemm, 2, -3) == 0);
          }
        }
      }
    }
  }
}

TEST_CASE_TEMPLATE("products with a vector are right at every length", T, float, double) {
  for (Index length = 1; length <= 140; ++length) {
    for (const Extents extents : {Extents{1, length, 1}, Extents{5, length, 1},
                                  Extents{1, length, 6}, Extents{1, 5, length}}) {
      for (const Layout b : {Layout::rows, Layout::columns, Layout::padded}) {
        INFO(extents.rows, "x", extents.depth, "x", extents.columns, " ", b);
        REQUIRE(Operands<T>(extents, Layout::rows, b).errors_of(run_gemm, 2, -3) == 0);
      }
    }
  }
}

TEST_CASE_TEMPLATE("a matrix times its own transpose matches a naive loop", T, float, double) {
  using weft::detail::products::transposed;
  enum class Old { ignored, symmetric, lopsided };
  for (const auto& [extent, depth] : {std::pair{7, 9}, {73, 40}, {131, 300}, {1050, 32}}) {
    for (const auto& [of_a, of_c] : {std::pair{Layout::rows, Layout::rows},
                                     {Layout::columns, Layout::padded},
                                     {Layout::rows, Layout::columns},
                                     {Layout::spaced, Layout::reversed}}) {
      for (const Old old : {Old::ignored, Old::symmetric, Old::lopsided}) {
        INFO(extent, "x", depth, " ", of_a, of_c, " ", old);
        Operands<T> operands({extent, depth, extent}, of_a, Layout::rows, of_c);
        const auto given = operands.product();
        for (Index i = 0; i < extent; ++i) {
          for (Index k = 0; k < depth; ++k) operands.b.matrix()(k, i) = given.a(i, k);
          for (Index j = 0; j <= i; ++j) given.c(j, i) = given.c(i, j);
        }
        if (old == Old::ignored) operands.c.values.fill(not_a_number<T>);
        if (old == Old::lopsided) given.c(extent - 2, extent - 1) += 1;
        const auto run = [](weft::Gemm<T> product) {
          product.b = transposed(product.a);
          with_threads(3, [&] { gemm(product); });
        };
        CHECK(operands.errors_of(run, 2, old == Old::ignored ? 0 : -3) == 0);
      }
    }
  }
}

TEST_CASE("a matrix times its own transpose is exactly symmetric, also for its epilogue") {
  for (const Index extent : {3, 6, 13, 30, 200, 520}) {
    for (const Layout layout : {Layout::rows, Layout::columns}) {
      Operands<float> operands({extent, extent + 1, extent}, layout);
      operands.a.values.make_inexact();
      weft::Gemm<float> product = operands.product(0.3F);
      product.b = weft::detail::products::transposed(product.a);
      const auto asymmetries = [&] {
        Index count = 0;
        for (Index i = 0; i < extent; ++i) {
          for (Index j = 0; j < i; ++j) count += product.c(i, j) != product.c(j, i);
        }
        return count;
      };
      gemm(product);
      CHECK(asymmetries() == 0);
      const auto with_epilogue = [&] {
        ranges_adding_one(
            extent * extent, [&](Index i) -> float& { return operands.c.values[i]; },
            [&](const auto& done) { gemm(product, done); });
        CHECK(asymmetries() == 0);
        return operands.c.values;
      };
      if (gemm_implementation(product, true) != "OpenBLAS")
        CHECK(differences(with_threads(1, with_epilogue), with_threads(3, with_epilogue)) == 0);
    }
  }
}

TEST_CASE_TEMPLATE("gemm is right across the edges of its blocks", T, float, double, std::int8_t) {
  for (const Extents extents :
       {Extents{14, 300, 1700}, Extents{21, 500, 530}, Extents{1130, 17, 20}, Extents{101, 600, 17},
        Extents{3, 2100, 70}, Extents{9, 17000, 1}, Extents{1, 11, 17000}, Extents{1, 300000, 1}}) {
    for (const Layout layout : {Layout::rows, Layout::columns, Layout::spaced}) {
      INFO(extents.rows, "x", extents.depth, "x", extents.columns, " ", layout);
      CHECK(Operands<T>(extents, layout, layout).errors_of(run_gemm, -1, 2) == 0);
    }
  }
}

TEST_CASE_TEMPLATE("a tall, shallow product overwrites exactly its result", T, float, double) {
  for (const Extents extents : {Extents{2101, 6, 64}, Extents{2101, 7, 64}, Extents{1157, 32, 130},
                                Extents{95, 64, 128}, Extents{1100, 65, 64}}) {
    for (const Layout c : writable_layouts) {
      for (const int threads : {1, 3}) {
        INFO(extents.rows, "x", extents.depth, "x", extents.columns, " ", c, " on ", threads);
        Operands<T> operands(extents, Layout::rows, Layout::rows, c);
        CHECK(with_threads(threads, [&] { return operands.errors_of(run_gemm); }) == 0);
      }
    }
  }
}

TEST_CASE_TEMPLATE("a thin product is right when it is cut into tasks", T, float, std::int8_t) {
  for (const auto& [extents, of_a, of_b] :
       {std::tuple{Extents{19, 2, 2100}, Layout::rows, Layout::rows},
        std::tuple{Extents{23001, 3, 1}, Layout::columns, Layout::rows},
        std::tuple{Extents{9001, 4, 2}, Layout::spaced, Layout::spaced},
        std::tuple{Extents{2, 4, 9001}, Layout::rows, Layout::columns},
        std::tuple{Extents{3, 300, 131}, Layout::rows, Layout::columns}}) {
    Operands<T> operands(extents, of_a, of_b);
    CHECK(gemm_implementation(operands.product(), false) == "direct loop");
    CHECK(with_threads(3, [&] { return operands.errors_of(run_gemm, -1, 2); }) == 0);
  }
}

TEST_CASE("a sum of products that are all -0 is 0, as in a naive loop") {
  for (const Extents extents : varied_extents) {
    Operands<float> operands(extents);
    operands.a.values.fill(-1);
    operands.b.values.fill(0);
    run_gemm(operands.product());
    CHECK(!std::signbit(operands.c.values[0]));
  }
}

TEST_CASE("a vector's unused stride changes neither the kernel nor the rounding") {
  for (const Extents extents : varied_extents) {
    Operands<float> dense(extents);
    dense.a.values.make_inexact();
    Operands<float> other = dense;
    weft::Gemm<float> product = other.product();
    if (extents.rows == 1) product.a.row_stride = product.c.row_stride = 0;
    if (extents.columns == 1) product.b.column_stride = product.c.column_stride = 0;
    run_gemm(product);
    run_gemm(dense.product());
    CHECK(gemm_implementation(product, false) == gemm_implementation(dense.product(), false));
    CHECK(differences(dense.c.values, other.c.values) == 0);
  }
}

TEST_CASE("gemm with beta 0 overwrites NaN") {
  for (const Extents extents : varied_extents) {
    for (const Layout layout : writable_layouts) {
      for (const Index depth : {extents.depth, Index{0}}) {
        Operands<float> operands({extents.rows, depth, extents.columns}, layout, layout, layout);
        operands.c.values.fill(not_a_number<float>);
        CHECK(operands.errors_of(run_gemm, 0.5, 0) == 0);
      }
    }
  }
}

TEST_CASE("NaN and infinity reach the elements that a naive loop takes them to, and no others") {
  for (const Extents extents : varied_extents) {
    for (const Layout layout : {Layout::rows, Layout::columns}) {
      for (const float special : {not_a_number<float>, std::numeric_limits<float>::infinity()}) {
        Operands<float> in_a(extents, layout, layout);
        in_a.a.matrix()(extents.rows - 1, extents.depth - 1) = special;
        in_a.b.matrix()(extents.depth - 1, 0) = 0;
        CHECK(in_a.errors_of(run_gemm) == 0);

        Operands<float> in_b(extents, layout, layout);
        in_b.b.matrix()(0, extents.columns - 1) = special;
        in_b.a.matrix()(0, 0) = 0;
        CHECK(in_b.errors_of(run_gemm) == 0);
      }
    }
  }
}

TEST_CASE("the epilogue of gemm gets each finished element once") {
  for (const Extents extents :
       {Extents{5, 4, 3}, Extents{0, 4, 3}, Extents{90, 0, 70}, Extents{9000, 9, 1},
        Extents{1, 9, 9000}, Extents{4100, 5, 10}, Extents{200, 400, 170}, Extents{30, 6, 2000},
        Extents{12'001, 3, 3}, Extents{4, 4, 7001}}) {
    for (const Layout layout : {Layout::rows, Layout::columns, Layout::reversed}) {
      INFO(extents.rows, "x", extents.depth, "x", extents.columns, " ", layout);
      Operands<float> expected(extents, Layout::rows, Layout::rows, layout);
      const Operands<float> fresh = expected;
      naive_gemm(expected.product(1, 1));
      for (Index i = 0; i < expected.c.values.size(); ++i) expected.c.values[i] += 1;

      const auto run = [&] {
        Operands<float> operands = fresh;
        const auto product = operands.product(1, 1);
        const Ranges ranges = ranges_adding_one(
            extents.rows * extents.columns,
            [&](Index i) -> float& { return product.c(i / extents.columns, i % extents.columns); },
            [&](const auto& done) { gemm(product, done); });
        CHECK(differences(operands.c.values, expected.c.values) == 0);
        return ranges;
      };
      CHECK(with_threads(1, run) == with_threads(3, run));
    }
  }
}

TEST_CASE("the epilogue of a tall product runs before later rows are computed") {
  Operands<float> operands({4000, 8, 32});
  operands.c.values.fill(not_a_number<float>);
  const auto product = operands.product();
  Index early_calls = 0;
  with_threads(1, [&] {
    gemm(product, [&](Index, Index) { early_calls += product.c(3999, 0) != product.c(3999, 0); });
  });
  CHECK(early_calls > 10);
}

TEST_CASE("an exception from the epilogue reaches the caller of gemm") {
  Operands<float> operands({4000, 16, 32});
  const auto throw_at_end = [](Index, Index end) {
    if (end == 4000 * 32) throw std::range_error("from the epilogue");
  };
  CHECK_THROWS_AS(with_threads(3, [&] { gemm(operands.product(), throw_at_end); }),
                  std::range_error);
}

TEST_CASE("gemm rounds the same way on any number of threads") {
  for (const Extents extents : {Extents{203, 500, 30}, Extents{11, 500, 700}, Extents{1001, 300, 1},
                                Extents{1, 300, 1001}, Extents{1, 200001, 1}, Extents{5003, 37, 1},
                                Extents{3, 2000, 301}, Extents{301, 3, 1100}}) {
    for (const Layout layout : {Layout::rows, Layout::columns}) {
      const auto run = [&] {
        Operands<float> operands(extents, layout, layout);
        operands.a.values.make_inexact();
        gemm(operands.product(0.3F, 0.7F), {});
        return operands.c.values;
      };
      const Values<float> on_one = with_threads(1, run);
      for (const int threads : {2, 3, 4})
        CHECK(differences(with_threads(threads, run), on_one) == 0);
    }
  }
}

TEST_CASE("gemm names its implementation without seeing any data") {
  const auto name = []<class T>(T, Index rows, Index depth, Index columns, Index step = 1) {
    return gemm_implementation<T>({{nullptr, rows, depth, depth * step, step},
                                   {nullptr, depth, columns, columns, 1},
                                   {nullptr, rows, columns, columns, 1},
                                   T{1},
                                   T{}},
                                  false);
  };
  CHECK(name(0.F, 16, 16, 16) == "micro-kernel");
  CHECK(name(0.F, 4096, 4096, 10) == "micro-kernel");
  CHECK(name(0.F, 4096, 4096, 4096, 2) == "micro-kernel");
  CHECK(name(0, 4096, 4096, 4096) == "micro-kernel");
  CHECK(name(0.F, 4096, 4096, 1) == "matrix-vector");
  CHECK(name(0.F, 1, 4096, 4096) == "matrix-vector");
  CHECK(name(0.F, 2, 2, 2) == "direct loop");
  CHECK(name(0.F, 4096, 1, 4096) == "direct loop");
  CHECK(name(0.F, 5, 0, 5) == "empty product");

  using namespace weft::detail::products;
  const bool wide_enough = blas::running_register_bytes() >= vector_bytes;
  CHECK(name(0.F, 4096, 4096, 4096) == (wide_enough ? "OpenBLAS" : "micro-kernel"));
}
