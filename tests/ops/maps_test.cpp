#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "checks.hpp"

using namespace weft;
using checks::difference, checks::expect, checks::inf, checks::no_difference, checks::values_of;

namespace {

const Tensor<float, 1> special{NAN, INFINITY, -INFINITY, 0.F, -0.F, -0.25F};
const Tensor<float, 1> other{1.F, INFINITY, NAN, -0.F, 0.F, NAN};
constexpr double no_number = checks::nan;

std::vector<bool> last_three_sign_bits(const naive::Values& x) {
  return {std::signbit(x.data[3]), std::signbit(x.data[4]), std::signbit(x.data[5])};
}

template <class T>
Tensor<T, 2> sawtooth(Index rows, Index columns, Index period) {
  auto x = zeros<T>({rows, columns});
  for (Index i = 0; i < x.size(); ++i) x.data()[i] = static_cast<T>(i * 7 % period);
  return x;
}

/// Tails of every vector width, short rows, and enough elements for threads.
constexpr std::array<Shape<2>, 6> sizes{{{1, 1}, {1, 7}, {3, 11}, {2, 64}, {67, 3}, {301, 333}}};

}  // namespace

TEST_CASE("NaN is unequal to everything, and the two zeros are equal") {
  expect(special == other, {6}, {0, 1, 0, 1, 1, 0});
  expect(special != other, {6}, {1, 0, 1, 0, 0, 1});
  expect(special >= other, {6}, {0, 1, 0, 1, 1, 0});
  expect(!(special < other), {6}, {1, 1, 1, 1, 1, 1});
  expect(isfinite(special), {6}, {0, 0, 0, 1, 1, 1});
}

TEST_CASE("NaN passes through maximum, minimum, relu and sign") {
  expect(maximum(special, other), {6}, {no_number, inf, no_number, 0, 0, no_number});
  expect(minimum(special, other), {6}, {no_number, inf, no_number, 0, 0, no_number});
  expect(relu(special), {6}, {no_number, inf, 0, 0, 0, 0});
  expect(sign(special), {6}, {no_number, 1, -1, 0, 0, -1});
}

TEST_CASE("zeros keep the signs that NumPy gives them") {
  CHECK(last_three_sign_bits(values_of(-special)) == std::vector{true, false, false});
  CHECK(last_three_sign_bits(values_of(abs(special))) == std::vector{false, false, false});
  CHECK(last_three_sign_bits(values_of(round(special))) == std::vector{false, true, true});
  CHECK(last_three_sign_bits(values_of(ceil(special))) == std::vector{false, true, true});
  expect(1 / special, {6}, {no_number, 0, 0, inf, -inf, -4});
}

TEST_CASE("where treats NaN as true and keeps it out of the branch not taken") {
  expect(where(special, 2, other), {6}, {2, 2, 2, 0, 0, 2});
}

TEST_CASE("an infinity is close only to itself, and NaN to nothing") {
  const Tensor<float, 1> a{INFINITY, INFINITY, 1.F, NAN, 1.000001F, 1.001F};
  const Tensor<float, 1> b{INFINITY, -INFINITY, INFINITY, NAN, 1.F, 1.F};
  expect(isclose(a, b), {6}, {1, 0, 0, 0, 1, 0});
}

TEST_CASE("allclose broadcasts, and array_equal does not") {
  const Tensor<float, 1> one{1};
  const Tensor<float, 1> two{1, 1};
  const Tensor<float, 1> near{1, 1.01F};
  CHECK(allclose(one, two));
  CHECK_FALSE(allclose(near, two));
  CHECK(allclose(near, two, 0.1));
  CHECK(array_equal(two, two));
  CHECK_FALSE(array_equal(one, two));
  CHECK_FALSE(array_equal(special, special));
}

TEST_CASE("one loop mixes floats, doubles, bytes and masks") {
  for (const auto& [rows, columns] : sizes) {
    const auto f = sawtooth<float>(rows, columns, 11);
    const auto d = sawtooth<double>(1, columns, 13);
    const auto bytes = sawtooth<std::uint8_t>(rows, columns, 256);
    const auto mask = sawtooth<bool>(rows, 1, 3);
    const naive::Inputs x{values_of(f), values_of(d), values_of(bytes), values_of(mask)};
    const auto compare = [&](const naive::Values& got,
                             double (*formula)(double, double, double, bool)) {
      return difference(got, naive::generate(f.shape(), [&](const Dims& at) {
                          return formula(x[0][at], x[1][at], x[2][at], x[3][at] != 0);
                        }));
    };
    CHECK(compare(values_of(f * 0.5 + d - bytes), [](double a, double b, double c, bool) {
            return a * 0.5 + b - c;
          }) == no_difference);
    CHECK(compare(values_of(where((f > 4) & (d < 9) & mask, f, bytes + 200)),
                  [](double a, double b, double c, bool m) {
                    return a > 4 && b < 9 && m ? a : std::fmod(c + 200, 256);
                  }) == no_difference);
    CHECK(compare(values_of(where((f > 4) | (bytes < 50), d, -d) * mask),
                  [](double a, double b, double c, bool m) {
                    return m ? (a > 4 || c < 50 ? b : -b) : 0;
                  }) == no_difference);
    CHECK(compare(values_of(cast<std::uint8_t>(f * (f != 3) * 40 - 50) ^ bytes),
                  [](double a, double, double c, bool) -> double {
                    return static_cast<int>(std::clamp(a == 3 ? 0 : a * 40 - 50, 0.0, 255.0)) ^
                           static_cast<int>(c);
                  }) == no_difference);
  }
}

TEST_CASE("map calls a scalar lambda exactly once per element") {
  for (const auto& [rows, columns] : sizes) {
    const auto x = sawtooth<float>(rows, columns, 11);
    const auto row = sawtooth<float>(1, columns, 5);
    std::atomic<Index> calls = 0;
    const auto counted = [&calls](float a, float b) {
      ++calls;
      return a > b ? 1.5 : b;
    };
    const Tensor<double, 2> y = map(counted, x, row);
    CHECK(calls.load() == x.size());
    CHECK(difference(values_of(y), naive::generate(x.shape(), [&](const Dims& at) {
                       return x(at[0], at[1]) > row(0, at[1]) ? 1.5 : row(0, at[1]);
                     })) == no_difference);
  }
}

struct CountedDouble {
  static constexpr std::string_view name = "counted_double";
  static constexpr OpKind kind = OpKind::map;
  static constexpr bool takes_batches = false;

  std::int32_t operator()(std::int32_t value) const {
    ++*calls;
    return 2 * value;
  }

  Index* calls;
};

TEST_CASE("an operation that declines batches sees each element of ragged rows once") {
  const Tensor<std::int32_t, 2> x = reshape(arange<std::int32_t>(0, 4 * 50), {4, 50});
  Index calls = 0;
  const Tensor y = apply_op(CountedDouble{&calls}, slice(x, all, range(0, 45)));
  CHECK(calls == 4 * 45);
  CHECK(y(3, 44) == 2 * 194);
}

TEST_CASE("map gives batches only to a lambda that names them") {
  const Tensor<float, 1> x{1, -2, 3};
  const auto tell = []<class V>(V v) { return v * V(std::is_arithmetic_v<V> ? 1 : 10); };
  expect(map(tell, x), {3}, {1, -2, 3});
  expect(map([&]<class T>(xsimd::batch<T> v) { return tell(v); }, x), {3}, {10, -20, 30});
  const auto halve = [](auto v) { return v * 0.5; };
  static_assert(std::same_as<decltype(map(halve, x))::value_type, float>);
  expect(map([](xsimd::batch<float> a, xsimd::batch<float> b) { return xsimd::max(a, b); }, x, 2),
         {3}, {2, 2, 3});
}

TEST_CASE("an exception from a mapped lambda reaches the caller") {
  const auto x = sawtooth<float>(301, 333, 1000);
  const auto refuse = [](float v) { return v == 999 ? throw std::range_error("999") : v; };
  CHECK_THROWS_AS(values_of(map(refuse, x)), std::range_error);
}

TEST_CASE("an extent of one broadcasts against zero") {
  expect(ones<float>({1, 1}) + ones<float>({0, 1}), {0, 1}, {});
}
