// Integers beside floats, whose conversions reach vectors only in an optimised build.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <random>
#include <type_traits>
#include <utility>

#include <weft/weft.hpp>

using namespace weft;

TEST_CASE_TEMPLATE("an integer widens to its own value beside floats", Types,
                   std::pair<std::uint8_t, float>, std::pair<std::int8_t, double>,
                   std::pair<std::int16_t, float>, std::pair<std::uint16_t, double>,
                   std::pair<std::uint32_t, double>) {
  using From = typename Types::first_type;
  using To = typename Types::second_type;
  std::mt19937 random(1);
  auto x = zeros<From>({203});
  for (From& value : x) value = static_cast<From>(random());
  const Tensor<To, 1> y = cast<To>(x) * 2 + cast<To>(cast<std::int64_t>(x));
  for (Index i = 0; i < x.size(); ++i) REQUIRE(y(i) == 3 * static_cast<To>(x(i)));
}

TEST_CASE_TEMPLATE("a 64-bit integer is rounded once on its way to a float", T, std::int64_t,
                   std::uint64_t) {
  std::mt19937_64 random(1);
  auto x = zeros<T>({1027});
  for (Index i = 0; i < x.size(); ++i) x(i) = static_cast<T>(random()) >> (i / 16 % 64);
  x(0) = std::numeric_limits<T>::min();
  x(1) = std::numeric_limits<T>::max();
  x(1000) = (T{1} << 60) + (T{1} << 36) + 1;  // A double makes a tie of it.
  const Tensor doubles = cast<double>(x);
  const Tensor floats = cast<float>(x);
  for (Index i = 0; i < x.size(); ++i) {
    REQUIRE(doubles(i) == static_cast<double>(x(i)));
    REQUIRE(floats(i) == static_cast<float>(x(i)));
  }
}

TEST_CASE("32-bit quotients are right beside every multiple of their divisor") {
  std::mt19937 random(1);
  auto x = zeros<std::int32_t>({300});
  for (int trial = 0; trial < 2000; ++trial) {
    const std::int64_t divisor = (static_cast<std::int32_t>(random()) >> trial % 31) | 1;
    for (Index i = 0; i < x.size(); ++i) {
      const auto near = static_cast<std::int32_t>(random()) / divisor * divisor + i % 3 - 1;
      x(i) = static_cast<std::int32_t>(near);
    }
    const Tensor quotients = floor_divide(x, static_cast<std::int32_t>(divisor));
    for (Index i = 0; i < x.size(); ++i) {
      const std::int64_t rest = (x(i) % divisor + divisor) % divisor;
      REQUIRE(quotients(i) == static_cast<std::int32_t>((x(i) - rest) / divisor));
    }
  }
}

TEST_CASE_TEMPLATE("16-bit quotients are right beside the largest multiple of every divisor", T,
                   std::int16_t, std::uint16_t) {
  using Limits = std::numeric_limits<T>;
  auto divisors = zeros<T>({6 * 65536}), x = divisors;
  for (Index i = 0; i < x.size(); ++i) {
    const int divisor = divisors(i) = static_cast<T>(i / 6 % 65535 + 1);
    x(i) = static_cast<T>((i % 2 == 0 ? Limits::max() : Limits::min()) / divisor * divisor + i % 3 -
                          1);
  }
  const Tensor quotients = floor_divide(x, divisors);
  Index wrong = 0;
  for (Index i = 0; i < x.size(); ++i) {
    const int rest = (x(i) % divisors(i) + divisors(i)) % divisors(i);
    wrong += quotients(i) != static_cast<T>((x(i) - rest) / divisors(i));
  }
  CHECK(wrong == 0);
}

TEST_CASE("stored masks combine, choose and scale in every lane") {
  std::mt19937 random(1);
  auto k = zeros<bool>({203}), l = k;
  auto x = zeros<float>({203});
  for (Index i = 0; i < x.size(); ++i) {
    k(i) = random() % 2 == 0;
    l(i) = random() % 2 == 0;
    x(i) = i % 50 == 0 ? std::numeric_limits<float>::quiet_NaN() : static_cast<float>(random() % 3);
  }
  const Tensor chosen = where(k, !l, maximum(k, l)), mixed = where(cast<bool>(x), k, !l);
  const Tensor scaled = cast<std::uint8_t>(x > 1) * 255;
  // The scalars are cast before they are chosen, as each value would have been.
  const Tensor levels = cast<std::uint8_t>(where(k, 257, where(l, -1, 7)));
  const Tensor clipped = cast<std::uint8_t>(where(k, 300.0, -2.5));
  for (Index i = 0; i < x.size(); ++i) {
    REQUIRE(chosen(i) == (k(i) ? !l(i) : l(i)));
    REQUIRE(mixed(i) == (x(i) != 0 ? k(i) : !l(i)));
    REQUIRE(scaled(i) == (x(i) > 1 ? 255 : 0));
    REQUIRE(levels(i) == (k(i) ? 1 : l(i) ? 255 : 7));
    REQUIRE(clipped(i) == (k(i) ? 255 : 0));
  }
}

TEST_CASE("bytes and bools are counted without overflow, in rows of any length") {
  std::mt19937 random(1);
  auto x = full<std::uint8_t>({3, 20011}, 255);
  for (std::uint8_t& value : slice(x, range(1, none))) value = static_cast<std::uint8_t>(random());
  for (const Index width : {47, 48, 1025, 20011}) {
    const auto part = slice(x, all, range(0, width));
    const Tensor sums = sum(part, 1);
    const Tensor shares = mean(part >= slice(part, all, range(0, 1)), 1);
    for (Index i = 0; i < 3; ++i) {
      const std::uint8_t* const row = &x(i, 0);
      const auto larger = std::count_if(row, row + width, [&](int value) { return value >= *row; });
      REQUIRE(sums(i) == std::accumulate(row, row + width, std::uint64_t{0}));
      REQUIRE(shares(i) == static_cast<double>(larger) / static_cast<double>(width));
    }
  }
}

TEST_CASE_TEMPLATE("powers of integers wrap, and negative ones round toward zero", T, std::int8_t,
                   std::uint16_t, std::int32_t, std::int64_t) {
  const auto expected = [](T base, T exponent) {
    if (exponent < 0 && base != 1 && base != static_cast<T>(-1)) return T{0};
    std::uint64_t power = 1;
    for (int i = 0; i < std::abs(static_cast<int>(exponent)); ++i)
      power *= static_cast<std::uint64_t>(base);
    return static_cast<T>(power);
  };
  std::mt19937 random(1);
  auto bases = zeros<T>({203}), exponents = bases;
  for (Index i = 0; i < bases.size(); ++i) {
    bases(i) = static_cast<T>(i % 2 == 0 ? random() : random() % 7 - 3);
    exponents(i) = static_cast<T>(random() % (i < 100 ? 8 : 120) - (std::is_signed_v<T> ? 3 : 0));
  }
  const Tensor each = pow(bases, exponents);
  for (Index i = 0; i < bases.size(); ++i) REQUIRE(each(i) == expected(bases(i), exponents(i)));
  for (const T exponent : {0, 1, 2, 7}) {
    const Tensor alike = pow(bases, exponent);
    for (Index i = 0; i < bases.size(); ++i) REQUIRE(alike(i) == expected(bases(i), exponent));
  }
}

TEST_CASE("a map of bytes that is named and used twice is right in rows of any length") {
  std::mt19937 random(1);
  auto x = zeros<std::uint8_t>({70, 90});
  for (std::uint8_t& value : x) value = static_cast<std::uint8_t>(random() % 2);
  for (const Index width : {1, 15, 16, 83}) {
    const auto at = [&](Index j) { return slice(x, all, range(j, j + width)); };
    const auto count = at(0) + at(1) + at(2) + at(3) + at(4) + at(5) + at(6) + at(7);
    const Tensor lives = count == 3 || (at(0) == 1 && count == 2);
    for (Index i = 0; i < lives.size(); ++i) {
      const std::uint8_t* const cells = &x(i / width, i % width);
      const auto alive = std::count(cells, cells + 8, 1);
      REQUIRE(lives.data()[i] == (alive == 3 || (cells[0] == 1 && alive == 2)));
    }
  }
}

TEST_CASE("a map of integers works in place") {
  std::mt19937 random(1);
  auto x = zeros<std::uint8_t>({3, 9001});
  for (std::uint8_t& value : x) value = static_cast<std::uint8_t>(random());
  const auto old = x;
  x = x * 3 + slice(old, 0);
  for (Index i = 0; i < x.size(); ++i)
    REQUIRE(x.data()[i] == static_cast<std::uint8_t>(old.data()[i] * 3 + old(0, i % 9001)));
}

TEST_CASE_TEMPLATE("floats saturate into integers in every lane", Types,
                   std::pair<float, std::int32_t>, std::pair<float, std::uint32_t>,
                   std::pair<float, std::int64_t>, std::pair<double, std::int32_t>,
                   std::pair<double, std::uint32_t>, std::pair<double, std::uint64_t>) {
  using From = typename Types::first_type;
  using To = typename Types::second_type;
  using Limits = std::numeric_limits<To>;
  const From beyond = std::ldexp(From{1}, Limits::digits), within = std::nextafter(beyond, From{0});
  const From infinity = std::numeric_limits<From>::infinity();
  const std::array<std::pair<From, To>, 8> cases{
      {{beyond, Limits::max()},
       {within, static_cast<To>(within)},
       {infinity, Limits::max()},
       {-infinity, Limits::min()},
       {-2 * beyond, Limits::min()},
       {std::numeric_limits<From>::quiet_NaN(), 0},
       {From{-0.75}, 0},
       {From{-3.5}, Limits::is_signed ? static_cast<To>(-3) : 0}}};
  for (const auto& [given, wanted] : cases) {
    for (Index place = 0; place < 19; ++place) {
      auto x = full<From>({19}, 2.5F);
      x(place) = given;
      const Tensor<To, 1> y = cast<To>(x);
      for (Index i = 0; i < 19; ++i) REQUIRE(y(i) == (i == place ? wanted : 2));
    }
  }
}

TEST_CASE_TEMPLATE("integers that floats have chosen wrap into narrow ones, in every lane", T,
                   std::int32_t, std::uint64_t) {
  std::mt19937_64 random(1);
  auto x = zeros<T>({203});
  for (T& value : x) value = static_cast<T>(random() << random() % 64);
  const Tensor<float, 1> signs = arange<float>(203) % 3 - 1;
  const auto chosen = where(signs > 0, x, ~x);
  const Tensor bytes = cast<std::int8_t>(chosen);
  const Tensor shorts = cast<std::uint16_t>(chosen);
  const Tensor are_set = cast<bool>(where(signs > 0, x, 0));
  for (Index i = 0; i < x.size(); ++i) {
    const T value = i % 3 == 2 ? x(i) : ~x(i);
    REQUIRE(bytes(i) == static_cast<std::int8_t>(value));
    REQUIRE(shorts(i) == static_cast<std::uint16_t>(value));
    REQUIRE(are_set(i) == (i % 3 == 2 && x(i) != 0));
  }
}

TEST_CASE("masks pass between floats and integers of any width") {
  std::mt19937 random(1);
  auto x = zeros<float>({203});
  auto n = zeros<std::int64_t>({203});
  for (float& value : x) value = static_cast<float>(random() % 4);
  for (std::int64_t& value : n) value = static_cast<std::int64_t>(random() % 4) << 40;
  const Tensor<bool, 1> mask = n > 0 && x > 1;
  const Tensor<std::int64_t, 1> chosen = where(mask, n, -1);
  const Tensor<std::int32_t, 1> narrow = where(x > 2, cast<std::int32_t>(x), -7);
  for (Index i = 0; i < x.size(); ++i) {
    REQUIRE(mask(i) == (n(i) > 0 && x(i) > 1));
    REQUIRE(chosen(i) == (mask(i) ? n(i) : -1));
    REQUIRE(narrow(i) == (x(i) > 2 ? 3 : -7));
  }
}

TEST_CASE("a small map of integers calls its function on one element after another") {
  std::array<int, 2> counts{};
  const Tensor<int, 1> x = arange<int>(256) % 2;
  const Tensor<int, 1> turns = map([seen = counts.data()](int v) { return seen[v]++; }, x);
  CHECK(counts == std::array{128, 128});
}
