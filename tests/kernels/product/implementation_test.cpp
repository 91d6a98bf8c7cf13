#include <doctest/doctest.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

#include <weft/kernels/product/batched_gemm.hpp>
#include <weft/kernels/product/gemm.hpp>

#include "checks.hpp"

using namespace product_checks;
using weft::Gemm;
using weft::detail::gemm;
using weft::detail::gemm_implementation;

// Added implementations last as long as the program, so each accepts only a depth of its own.
namespace {

using Int = std::int32_t;

template <Index Depth>
bool has_depth(const Gemm<Int>& product) {
  return product.a.columns == Depth;
}

template <Int Value>
void fill_with(const Gemm<Int>& product) {
  for (Index i = 0; i < product.c.rows; ++i) {
    for (Index j = 0; j < product.c.columns; ++j) product.c(i, j) = Value;
  }
}

}  // namespace

TEST_CASE("the newest implementation that accepts a product runs it") {
  Operands<Int> operands({2, 1231, 3});
  weft::add_implementation<Int>({"older", has_depth<1231>, fill_with<10>});
  CHECK(gemm_implementation(operands.product(), false) == "older");

  weft::add_implementation<Int>({"newer", has_depth<1231>, fill_with<20>});
  weft::add_implementation<Int>({"declines", has_depth<1237>, fill_with<30>});
  CHECK(gemm_implementation(operands.product(), true) == "newer");
  ranges_adding_one(
      6, [&](Index i) -> Int& { return operands.c.values[i]; },
      [&](const auto& done) { gemm(operands.product(), done); });
  CHECK(operands.c.values[0] == 21);
  CHECK(operands.c.values[5] == 21);

  CHECK(gemm_implementation(Operands<Int>({2, 1230, 3}).product(), false) == "micro-kernel");
  CHECK(gemm_implementation(Operands<Int>({0, 1231, 3}).product(), false) == "empty product");
  CHECK(gemm_implementation(Operands<float>({2, 1231, 3}).product(), false) == "micro-kernel");
}

TEST_CASE("an added implementation runs each product of a batch") {
  weft::add_implementation<Int>({"sevens", has_depth<1249>, fill_with<7>});
  Values<Int> factors(2 * 1249, 1);
  Values<Int> result(2, 2);
  const weft::Strided<const Int> a{factors.data(), {2, 1, 1249}, {1249, 0, 1}};
  const weft::Strided<const Int> b{factors.data(), {2, 1249, 1}, {1249, 1, 0}};
  const weft::Strided<Int> c{result.data(), {2, 1, 1}, {1, 1, 1}};
  CHECK(weft::detail::batched_gemm_implementation(c, a, b, false) == "sevens");
  weft::detail::batched_gemm(c, a, b, 1, 0, {});
  CHECK(result[0] == 7);
  CHECK(result[1] == 7);
}

TEST_CASE("an implementation needs both of its functions") {
  CHECK_THROWS_WITH_AS(weft::add_implementation<Int>({"half", has_depth<1259>, nullptr}),
                       "add_implementation: 'half' needs both accepts and run", weft::Error);
}

TEST_CASE("implementations can be added while other threads add and multiply") {
  static std::atomic<int> times_asked = 0;
  const auto add_many = [] {
    const auto count_and_decline = [](const Gemm<Int>& product) {
      if (has_depth<1277>(product)) ++times_asked;
      return false;
    };
    for (int i = 0; i < 50; ++i) {
      weft::add_implementation<Int>({"counter", count_and_decline, fill_with<0>});
    }
  };
  std::thread first(add_many);
  std::thread second(add_many);
  for (int i = 0; i < 50; ++i) {
    CHECK(Operands<Int>({3, 4, 5}).errors_of([](const auto& product) { gemm(product, {}); }) == 0);
  }
  first.join();
  second.join();
  gemm(Operands<Int>({2, 1277, 2}).product(), {});
  CHECK(times_asked == 100);
}

TEST_CASE("an added implementation is offered even the smallest product") {
  // No other test has this stride.
  const auto accepts = [](const Gemm<Int>& product) { return product.a.row_stride == 1259; };
  weft::add_implementation<Int>({"nines", accepts, fill_with<9>});
  const Int factor = 2;
  Int result = 0;
  gemm<Int>({{&factor, 1, 1, 1259, 1}, {&factor, 1, 1, 1, 1}, {&result, 1, 1, 1, 1}, 1, 0});
  CHECK(result == 9);
}
