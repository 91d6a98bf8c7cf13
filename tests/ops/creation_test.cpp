#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <random>

#include "checks.hpp"

using namespace weft;
using checks::expect, checks::expect_error, checks::values_of;

static_assert(std::same_as<decltype(full({2, 2}, 7.F)), Tensor<float, 2>>);
static_assert(std::same_as<decltype(zeros<int>({})), Tensor<int, 0>>);
static_assert(std::same_as<decltype(arange(3)), Tensor<std::int64_t, 1>>);
static_assert(std::same_as<decltype(arange(0, 1, 0.5)), Tensor<double, 1>>);
static_assert(std::same_as<decltype(ones_like<bool>(eye(2))), Tensor<bool, 2>>);
static_assert(std::uniform_random_bit_generator<Random>);

TEST_CASE("a shape is braces of mixed integers, empty braces or an array") {
  expect(zeros<float>({std::size_t{1}, short{2}}), {1, 2}, {0, 0});
  expect(ones<int>({}), {}, {1});
  expect(full(std::array{2U, 1U}, 7.5), {2, 1}, {7.5, 7.5});
}

TEST_CASE("the _like forms take the shape of a view or an expression") {
  const auto x = zeros<float>({1, 2});
  expect(ones_like(transpose(x)), {2, 1}, {1, 1});
  expect(zeros_like(x + 1), {1, 2}, {0, 0});
  expect(full_like(x, 2.5), {1, 2}, {2.5, 2.5});
}

TEST_CASE("arange stops short of its end, in either direction") {
  expect(arange<float>(3), {3}, {0, 1, 2});
  expect(arange(5, -2, -3), {3}, {5, 2, -1});
  expect(arange(2, 2), {0}, {});
  expect(arange(-4), {0}, {});
  expect(arange(0, 1, 0.25), {4}, {0, 0.25, 0.5, 0.75});
  // The quotient rounds up, so the end is included here, as it is in NumPy.
  CHECK(arange<float>(0.F, 1.F, 0.01F).size() == 100);
  expect(arange(2, 3, checks::inf), {1}, {2});
  expect(arange(0, -1e-300, -1e300), {1}, {0});
  CHECK(arange(2, 3, -checks::inf).size() == 0);
  CHECK(arange(0, 1, 0.01F).size() == 100);
  CHECK(arange(1e9, 1e9 + 10, 1.F).size() == 10);
  expect(arange(1, 1.3, 0.1), {4}, {1, 1.1, 1.2, 1.3}, 1e-15);
}

TEST_CASE("long tensors are filled to their ends") {
  const auto steps = arange<std::uint8_t>(255, 0, -1);
  const auto halves = linspace<float>(0, 101, 203);
  const auto negative_zeros = full({203}, -0.0);
  for (Index i = 0; i < 203; ++i) {
    REQUIRE(steps(i) == 255 - i);
    REQUIRE(2 * halves(i) == static_cast<float>(i));
    REQUIRE(std::signbit(negative_zeros(i)));
  }
  CHECK(steps(254) == 1);
}

TEST_CASE("linspace includes both ends exactly") {
  expect(linspace(1, 0, 5), {5}, {1, 0.75, 0.5, 0.25, 0});
  expect(linspace<float>(2, 3, 1), {1}, {2});
  expect(linspace(2, 3, 0), {0}, {});
  CHECK(linspace(0, 1)(49) == 1);
}

TEST_CASE("evenly spaced values meet zero, with or without FMA") {
  for (const Index half : {5, 10, 50}) {
    CHECK(linspace(-1, 1, 2 * half + 1)(half) == 0);
    CHECK(arange(-1, 1, 1 / static_cast<double>(half))(half) == 0);
  }
}

TEST_CASE("eye puts ones on any diagonal") {
  expect(eye(2), {2, 2}, {1, 0, 0, 1});
  expect(eye<int>(2, 3, 1), {2, 3}, {0, 1, 0, 0, 0, 1});
  expect(eye<int>(3, 2, -2), {3, 2}, {0, 0, 0, 0, 1, 0});
  expect(eye<int>(1, 2, 2), {1, 2}, {0, 0});
}

TEST_CASE("creation refuses impossible arguments") {
  expect_error([] { zeros<float>({2, -1}); }, {"(2, -1)", "negative"});
  expect_error([] { zeros<float>({Index{1} << 40, Index{1} << 40}); }, {"elements"});
  expect_error([] { full<std::uint8_t>({1}, 300); }, {"full", "300"});
  expect_error([] { arange(0, 3, 0); }, {"arange", "step"});
  expect_error([] { arange<std::uint8_t>(257); }, {"arange", "256", "uint8"});
  expect_error([] { arange<std::uint8_t>(-1, 3); }, {"arange", "-1", "uint8"});
  expect_error([] { arange(0, checks::inf); }, {"arange"});
  expect_error([] { arange(-1e308, 1e308, 1e307); }, {"arange"});
  expect_error([] { linspace(0, 1, -1); }, {"negative"});
}

TEST_CASE("Random gives the outputs of SplitMix64") {
  Random random(1234567);
  for (const std::uint64_t known :
       {6457827717110365317U, 3203168211198807973U, 9817491932198370423U, 4593380528125082431U}) {
    CHECK(random() == known);
  }
}

TEST_CASE("a seed fixes the values, and each call draws new ones") {
  Random a(3);
  Random b(3);
  const naive::Line first = values_of(normal<float>(a, {5})).data;
  CHECK(first == values_of(normal<float>(b, {5})).data);
  CHECK(first != values_of(normal<float>(a, {5})).data);
}

TEST_CASE("uniform values have the right bounds and moments") {
  Random random(4);
  const naive::Line x = values_of(uniform<float>(random, {100, 1000}, -1, 5)).data;
  CHECK(naive::min(x) >= -1);
  CHECK(naive::max(x) < 5);
  CHECK(std::abs(naive::mean(x) - 2) < 0.03);
  CHECK(std::abs(naive::var(x) - 3) < 0.05);
}

TEST_CASE("rounding to float never reaches the upper bound of uniform") {
  Random random(5);
  CHECK(naive::max(values_of(uniform<float>(random, {100}, 1, 1 + 0x1p-23)).data) == 1);
}

TEST_CASE("normal values have the right moments and tails") {
  Random random(6);
  const naive::Line x = values_of(normal<double>(random, {100'001}, 3, 2)).data;
  CHECK(std::abs(naive::mean(x) - 3) < 0.03);
  CHECK(std::abs(naive::var(x) - 4) < 0.09);
  const auto beyond_two_sigma =
      std::count_if(x.begin(), x.end(), [](double v) { return std::abs(v - 3) > 4; });
  CHECK(std::abs(beyond_two_sigma - 4550) < 300);
}

TEST_CASE("randint covers its half-open range evenly") {
  Random random(7);
  const auto x = randint<std::int8_t>(random, {30'000}, -1, 2);
  Index inside = 0;
  for (const int value : {-1, 0, 1}) {
    const Index count = std::count(x.begin(), x.end(), value);
    CHECK(std::abs(count - 10'000) < 400);
    inside += count;
  }
  CHECK(inside == x.size());
}

TEST_CASE("permutation gives every order equally often") {
  Random random(8);
  std::array<int, 27> counts{};
  for (int draw = 0; draw < 6'000; ++draw) {
    const auto order = permutation(random, 3);
    ++counts.at(order(0) * 9 + order(1) * 3 + order(2));
  }
  for (const int code : {5, 7, 11, 15, 19, 21}) CHECK(std::abs(counts[code] - 1'000) < 130);
}

TEST_CASE("random functions refuse impossible bounds") {
  Random random(9);
  expect_error([&] { uniform<float>(random, {1}, 2, 1); }, {"uniform"});
  expect_error([&] { normal<float>(random, {1}, 0, -1); }, {"normal"});
  expect_error([&] { randint(random, {1}, 3, 3); }, {"randint", "[3, 3)"});
  expect_error([&] { randint<std::uint8_t>(random, {1}, 0, 257); }, {"randint", "uint8"});
}
