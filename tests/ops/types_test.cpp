#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <random>
#include <tuple>
#include <utility>
#include <vector>

#include "checks.hpp"

using namespace weft;
using checks::expect, checks::expect_error, checks::inf;
using std::int8_t, std::int16_t, std::int32_t, std::int64_t;
using std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t;

namespace {

template <class T>
const Tensor<T, 1> some;

template <class X, class T>
constexpr bool holds = std::same_as<typename X::value_type, T>;

static_assert(std::same_as<Promoted<int8_t, uint8_t>, int16_t>);
static_assert(std::same_as<Promoted<uint32_t, int8_t>, int64_t>);
static_assert(std::same_as<Promoted<uint16_t, int32_t>, int32_t>);
static_assert(std::same_as<Promoted<uint8_t, uint64_t>, uint64_t>);
static_assert(std::same_as<Promoted<uint64_t, int8_t>, double>);
static_assert(std::same_as<Promoted<bool, uint8_t>, uint8_t>);
static_assert(std::same_as<Promoted<int64_t, float>, float>);
static_assert(std::same_as<Promoted<float, double>, double>);

static_assert(holds<decltype(some<float> * 0.5), float>);
static_assert(holds<decltype(some<int32_t> * 0.5F), float>);
static_assert(holds<decltype(some<int32_t> * 0.5), double>);
static_assert(holds<decltype(some<int8_t> + int64_t{1}), int8_t>);
static_assert(holds<decltype(some<bool> + 1), int64_t>);
static_assert(holds<decltype(some<bool> + some<bool>), bool>);
static_assert(holds<decltype(some<int8_t> / some<int8_t>), double>);
static_assert(holds<decltype(some<float> < some<int32_t>), bool>);
static_assert(holds<decltype(where(some<double>, some<float>, 0.5)), float>);
static_assert(holds<decltype(where(some<bool>, 1, 0)), int64_t>);
static_assert(holds<decltype(tanh(some<float>)), float>);
static_assert(holds<decltype(exp(some<int16_t>)), float>);
static_assert(holds<decltype(exp(some<int32_t>)), double>);
static_assert(holds<decltype(sum(some<bool>)), int64_t>);
static_assert(holds<decltype(sum(some<uint8_t>)), uint64_t>);
static_assert(holds<decltype(prod(some<int8_t>)), int64_t>);
static_assert(holds<decltype(cumsum(some<int16_t>, 0)), int64_t>);
static_assert(holds<decltype(mean(some<int8_t>)), double>);
static_assert(holds<decltype(var(some<float>)), float>);
static_assert(holds<decltype(max(some<uint8_t>)), uint8_t>);
static_assert(holds<decltype(argmax(some<float>)), int64_t>);
static_assert(holds<decltype(dot(some<int8_t>, some<float>)), float>);
static_assert(holds<decltype(concatenate(some<int8_t>, some<uint8_t>)), int16_t>);

static_assert(std::convertible_to<decltype(sum(some<float>) == 0), bool>);
static_assert(!std::convertible_to<decltype(some<float> == 0), bool>);
static_assert(std::convertible_to<decltype(all(some<float> == 0)), bool>);

template <class T, std::size_t N>
bool equal(const Tensor<T, N>& x, std::initializer_list<std::type_identity_t<T>> values) {
  return std::equal(x.begin(), x.end(), values.begin(), values.end());
}

}  // namespace

TEST_CASE_TEMPLATE("integer arithmetic wraps", T, int8_t, int16_t, int32_t, int64_t, uint8_t,
                   uint16_t, uint32_t, uint64_t) {
  constexpr T low = std::numeric_limits<T>::min();
  constexpr T high = std::numeric_limits<T>::max();
  // Each column overflows in one operation: the product, the sum, the difference.
  const Tensor<T, 1> a{high, high, low};
  const Tensor<T, 1> b{high, 1, 1};
  const Tensor<T, 1> c{0, 1, 0};
  const Tensor<T, 1> d{0, 0, 1};
  CHECK(equal(eval(rules::standard, a * b + c - d), {1, low, high}));
}

TEST_CASE("the lowest integer is its own negative and its own absolute value") {
  const Tensor<int32_t, 1> x{INT32_MIN, -5};
  expect(-x, {2}, {INT32_MIN, 5});
  expect(abs(x), {2}, {INT32_MIN, 5});
}

TEST_CASE("integer division rounds down and never traps") {
  const Tensor<int32_t, 1> a{1, -1, 1, -1, INT32_MIN, 7, 0};
  const Tensor<int32_t, 1> b{2, 2, 0, 0, -1, -2, 0};
  expect(floor_divide(a, b), {7}, {0, -1, 0, 0, INT32_MIN, -4, 0});
  expect(a % b, {7}, {1, 1, 0, 0, 0, -1, 0});
  const Tensor<int64_t, 1> wide{13, -13, 0, -7};
  expect(floor_divide(wide, 7), {4}, {1, -2, 0, -1});
  expect(wide % -7, {4}, {-1, -6, 0, 0});
  expect(a / b, {7}, {0.5, -0.5, inf, -inf, 0x1p31, -3.5, checks::nan});
}

TEST_CASE_TEMPLATE("integer division is exact up to the limits of its type", T, int8_t, uint8_t,
                   int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t) {
  __extension__ using Wide = __int128;
  const auto near_limits = [](Index i) {
    const std::array<Wide, 4> centres{0, std::numeric_limits<T>::min(),
                                      std::numeric_limits<T>::max(),
                                      std::numeric_limits<T>::max() / 3};
    return static_cast<T>(centres[i / 7] + i % 7 - 3);
  };
  Index wrong = 0;
  for (Index i = 0; i < 28; ++i) {
    for (Index j = 0; j < 28; ++j) {
      const T a = near_limits(i), b = near_limits(j);
      const Wide rest = b == 0 ? 0 : (a % Wide{b} + b) % b;
      const auto [quotient, remainder] = detail::divide_floored(a, b);
      const auto floored = static_cast<T>(b == 0 ? 0 : (a - rest) / b);
      wrong += remainder != rest || quotient != floored;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE_TEMPLATE("a fixed divisor agrees with long division in every lane", T, int8_t, uint8_t,
                   int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t) {
  __extension__ using Wide = __int128;
  // Every byte; or else powers of two, their neighbours and their negatives, and random bits.
  std::vector<T> values;
  std::mt19937_64 bits(1);
  for (int i = -128; i < 128; ++i) values.push_back(static_cast<T>(i));
  for (std::size_t power = 8; power < 8 * sizeof(T); ++power) {
    for (const uint64_t near : {uint64_t{1} << power, bits() >> (63 - power)}) {
      for (const uint64_t value : {near - 1, near, near + 1, ~near, -near, 1 - near})
        values.push_back(static_cast<T>(value));
    }
  }
  constexpr std::size_t width = detail::register_lanes<T>;
  Index wrong = 0;
  for (const T b : values) {
    const detail::math::FixedDivisor<T> divisor(b);
    for (std::size_t first = 0; first < values.size(); first += width) {
      detail::LaneArray<T, width> a{};
      std::copy_n(&values[first], std::min(width, values.size() - first), a.data());
      const auto quotients = divisor.quotients(a), remainders = divisor.remainders(a);
      for (std::size_t i = 0; i < width; ++i) {
        const Wide rest = b == 0 ? 0 : (a[i] % Wide{b} + b) % b;
        wrong += remainders[i] != rest;
        wrong += quotients[i] != static_cast<T>(b == 0 ? 0 : (a[i] - rest) / b);
      }
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE_TEMPLATE("bytes shift by any scalar", T, int8_t, uint8_t) {
  const Tensor<T, 1> bytes = cast<T>(arange(256));
  for (const T count : std::array<T, 7>{0, 1, 4, 7, 8, 9, static_cast<T>(-1)}) {
    const Tensor<T, 1> left = left_shift(bytes, count), right = right_shift(bytes, count);
    const int places = count >= 0 && count < 8 ? count : 8;
    Index wrong = 0;
    for (Index i = 0; i < 256; ++i)
      wrong += left(i) != static_cast<T>(bytes(i) << places) || right(i) != bytes(i) >> places;
    CHECK(wrong == 0);
  }
}

TEST_CASE_TEMPLATE("comparisons of integers choose among floats", T, uint8_t, int32_t, uint64_t) {
  // They differ in their high bits alone, in their low bits alone, or not at all.
  constexpr T top = std::numeric_limits<T>::max(), half = top / 2;
  const std::array<T, 6> some{0, 1, half, half + 1, top, std::numeric_limits<T>::min()};
  auto a = zeros<T>({37}), b = a;
  for (Index i = 0; i < 37; ++i) std::tie(a(i), b(i)) = std::pair(some[i % 6], some[i / 6 % 6]);
  const auto x = arange<float>(1, 38);
  const Tensor<float, 1> narrow = where(a < b, x, 0) + 100 * cast<float>(a != b && x > 0);
  const Tensor<double, 1> wide = where(a >= b, cast<double>(a), -1);
  Index wrong = 0;
  for (Index i = 0; i < 37; ++i) {
    wrong += narrow(i) != (a(i) < b(i) ? x(i) : 0) + (a(i) != b(i) ? 100.F : 0.F);
    wrong += wide(i) != (a(i) >= b(i) ? static_cast<double>(a(i)) : -1);
  }
  CHECK(wrong == 0);
}

TEST_CASE("integer powers wrap, and negative ones round toward zero") {
  const Tensor<int8_t, 1> base{3, 2, 0, -1, -1, 1, 5, 0};
  const Tensor<int8_t, 1> exponent{5, 8, 0, -3, -2, -128, -1, -1};
  expect(pow(base, exponent), {8}, {-13, 0, 1, -1, 1, 1, 0, 0});
  const Tensor<int8_t, 1> bytes = cast<int8_t>(arange(256));
  for (int power = -3; power <= 13; ++power) {
    const Tensor<int8_t, 1> powers = pow(bytes, power);
    Index wrong = 0;
    for (Index i = 0; i < 256; ++i) {
      int8_t product = power >= 0 || std::abs(bytes(i)) == 1 ? 1 : 0;
      for (int k = 0; k < std::abs(power); ++k) product = static_cast<int8_t>(product * bytes(i));
      wrong += powers(i) != product;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("integer sums are 64-bit") {
  expect(sum(Tensor<int8_t, 1>{100, 100}), {}, {200});
  expect(sum(Tensor<int32_t, 1>{INT32_MAX, 1}), {}, {2147483648});
}

TEST_CASE("64-bit integers of mixed signs compare exactly") {
  const Tensor<int64_t, 1> a{-1, INT64_MAX, INT64_MAX};
  const Tensor<uint64_t, 1> b{UINT64_MAX, uint64_t{INT64_MAX} + 1, INT64_MAX};
  expect(a < b, {3}, {1, 1, 0});
}

TEST_CASE("bools add as or and multiply as and") {
  const Tensor<bool, 1> a{false, false, true, true};
  const Tensor<bool, 1> b{false, true, false, true};
  expect(a + b, {4}, {0, 1, 1, 1});
  expect(a * b, {4}, {0, 0, 0, 1});
}

TEST_CASE("a scalar takes the type of its tensor") {
  expect(Tensor<uint8_t, 1>{250, 3} + 10, {2}, {4, 13});
  expect(Tensor<int32_t, 1>{1, 3} * 0.5, {2}, {0.5, 1.5});
  expect(Tensor<float, 1>{0.1F} == 0.1, {1}, {1});
}

TEST_CASE("an integer scalar that does not fit throws") {
  const Tensor<uint8_t, 1> x{1};
  expect_error([&] { (void)(x + 256); }, {"add", "256", "uint8"});
  expect_error([&] { (void)(x + -1); }, {"add", "-1", "uint8"});
}

TEST_CASE_TEMPLATE("casting floats saturates and turns NaN into zero", Pair,
                   std::pair<float, int8_t>, std::pair<float, int32_t>, std::pair<float, uint64_t>,
                   std::pair<double, uint16_t>, std::pair<double, int64_t>) {
  using From = typename Pair::first_type;
  using To = typename Pair::second_type;
  constexpr To low = std::numeric_limits<To>::min();
  constexpr To high = std::numeric_limits<To>::max();
  constexpr From infinity = std::numeric_limits<From>::infinity();
  const Tensor<From, 1> x{
      From(1e30), From(-1e30), infinity,    -infinity,
      From(high), From(2.75),  From(-0.75), std::numeric_limits<From>::quiet_NaN()};
  CHECK(equal(eval(rules::standard, cast<To>(x)), {high, low, high, low, high, 2, 0, 0}));
}

TEST_CASE("casting integers wraps, and anything but zero casts to true") {
  expect(cast<int8_t>(Tensor<int32_t, 1>{200, 256, -129}), {3}, {-56, 0, 127});
  expect(cast<bool>(Tensor<float, 1>{0.F, -0.F, 0.25F, NAN}), {4}, {0, 0, 1, 1});
}
