#include <array>
#include <cmath>
#include <cstdint>
#include <random>

#include "checks.hpp"
#include "memory.hpp"

using namespace weft;
using checks::difference, checks::expect, checks::inf, checks::no_difference, checks::values_of;

namespace {

using Volume = View<const float, 4>;
constexpr double no_number = checks::nan;

/// Calls `reduction` with the axes as an array, whose length is part of its type.
template <class F>
naive::Values over(const Dims& axes, F reduction) {
  switch (axes.size()) {
    case 0:
      return values_of(reduction(Shape<0>{}));
    case 1:
      return values_of(reduction(Shape<1>{axes[0]}));
    case 2:
      return values_of(reduction(Shape<2>{axes[1], axes[0] - 4}));
    case 3:
      return values_of(reduction(Shape<3>{axes[2], axes[0], axes[1]}));
    default:
      return values_of(reduction(Shape<4>{0, 1, 2, 3}));
  }
}

/// The values are small integers, so that sums are exact and extremes tie.
void check_every_subset(naive::Values (*reduction)(const Volume&, const Dims&),
                        double (*fold)(const naive::Line&), double range) {
  using enum table::Order;
  std::minstd_rand random(2);
  for (const Dims& shape : {Dims{3, 4, 5, 6}, Dims{2, 33, 1, 70}, Dims{5, 9, 21, 67},
                            Dims{15'000, 1, 2, 2}, Dims{2, 2, 3, 5'003}}) {
    for (const table::Order order : {row_major, transposed, reversed, padded_rows}) {
      table::Placed x(table::codec<float>, shape, order);
      const table::Memory memory = x.fill({-range, range, 1}, random);
      const naive::Values values = x.values();
      for (unsigned subset = 0; subset < 16; ++subset) {
        Dims axes;
        for (Index axis = 0; axis < 4; ++axis) {
          if ((subset >> axis & 1U) != 0) axes.push_back(axis);
        }
        if (axes.empty() && shape.product() > 10'000) continue;
        INFO(
            detail::join(shape, " over ", axes, ", ", table::order_names[static_cast<int>(order)]));
        CHECK(difference(reduction(x.as<const float, 4>(), axes),
                         naive::reduce(values, axes, fold, true)) == no_difference);
      }
    }
  }
}

}  // namespace

TEST_CASE("a fused sum is right over every subset of four axes") {
  check_every_subset(
      [](const Volume& x, const Dims& axes) {
        return over(axes, [&](auto listed) { return sum(-x, listed, keepdims); });
      },
      [](const naive::Line& x) { return -naive::sum(x); }, 9);
}

TEST_CASE("argmax finds the first largest value over every subset of four axes") {
  check_every_subset(
      [](const Volume& x, const Dims& axes) {
        return over(axes, [&](auto listed) { return argmax(x, listed, keepdims); });
      },
      naive::argmax, 2'000);
}

TEST_CASE("an empty axis sums to zero and has no maximum") {
  const auto x = zeros<float>({0, 3});
  expect(sum(x, 1), {0}, {});
  expect(sum(x, 0), {3}, {0, 0, 0});
  expect(max(x, 1), {0}, {});
  checks::expect_error([&] { (void)max(x, 0); }, {"max", "(0, 3)"});
  checks::expect_error([&] { (void)argmin(x); }, {"argmin", "(0, 3)"});
}

TEST_CASE("a float sum keeps counting past 2^24 along the leading axis") {
  expect(sum(ones<float>({(1 << 24) + 1024, 2}), 0), {2}, {16'778'240, 16'778'240});
}

TEST_CASE_TEMPLATE("sums of a million tenths are accurate along each axis", T, float, double) {
  const T tenth = T(0.1);
  const auto total = static_cast<double>(1'000'000.0L * tenth);
  const double tolerance = 8 * std::numeric_limits<T>::epsilon();
  expect(sum(full({1'000'000, 2}, tenth), 0), {2}, {total, total}, tolerance);
  expect(sum(full({2, 1'000'000}, tenth), 1), {2}, {total, total}, tolerance);
  const auto running = eval(cumsum(full({1'000'000}, tenth), 0));
  CHECK(std::abs(running(999'999) - total) <= tolerance * total);
}

TEST_CASE_TEMPLATE("sums carry infinities and NaN along each axis", T, float, double) {
  auto x = ones<T>({40, 40});
  x(0, 0) = x(1, 1) = std::numeric_limits<T>::infinity();
  x(1, 39) = x(39, 1) = -std::numeric_limits<T>::infinity();
  for (const Index axis : {0, 1}) {
    const naive::Values sums = values_of(sum(x, axis));
    CHECK(sums.data[0] == inf);
    CHECK(std::isnan(sums.data[1]));
    CHECK(sums.data[2] == 40);
    CHECK(sums.data[39] == -inf);
  }
}

TEST_CASE("the variance of a million equal rows is zero") {
  auto x = full({1'000'000, 2}, 100.F);
  for (Index row = 0; row < 1'000'000; ++row) x(row, 1) = -100;
  expect(var(x, 0), {2}, {0, 0});
}

TEST_CASE("the first NaN is both the largest and the smallest value") {
  const Tensor<float, 2> x{{3, NAN, 1, 5}};
  expect(max(x, 1), {1}, {no_number});
  expect(argmax(x, 1), {1}, {1});
  expect(argmin(x, 1), {1}, {1});

  for (const Index first : {0, 15, 16, 50'000, 99'998}) {
    auto rows = zeros<float>({1, 100'000});
    auto columns = zeros<float>({100'000, 2});
    rows(0, first) = rows(0, 99'999) = columns(first, 1) = columns(99'999, 1) = NAN;
    const auto position = static_cast<double>(first);
    expect(max(rows, 1), {1}, {no_number});
    expect(argmax(rows, 1), {1}, {position});
    expect(max(columns, 0), {2}, {0, no_number});
    expect(argmin(columns, 0), {2}, {0, position});
  }
}

TEST_CASE("the extremes of nothing but infinities are found at the first position") {
  const auto x = full({2, 40}, -INFINITY);
  expect(max(x, 1), {2}, {-inf, -inf});
  expect(argmax(x, 1), {2}, {0, 0});
}

TEST_CASE("logsumexp neither overflows nor turns infinities into NaN") {
  const Tensor<float, 2> x{{1000, 1000}, {-INFINITY, -INFINITY}, {INFINITY, 0}, {NAN, 0}};
  expect(logsumexp(x, 1), {4}, {1000 + std::log(2.0), -inf, inf, no_number}, 1e-6);
}

TEST_CASE("an option in place of the axes reduces all of them") {
  const Tensor<float, 2> x{{1, 2}, {3, 6}};
  expect(var(x, ddof(1)), {}, {14.0 / 3}, 1e-6);
  expect(logsumexp(x, keepdims), {1, 1}, {6.072172422}, 1e-6);
}
