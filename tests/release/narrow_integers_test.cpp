// Integers reach vectors only in an optimised build.
#include <doctest/doctest.h>

#include <cstdint>
#include <random>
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

TEST_CASE("a map of integers works in place") {
  std::mt19937 random(1);
  auto x = zeros<std::uint8_t>({3, 9001});
  for (std::uint8_t& value : x) value = static_cast<std::uint8_t>(random());
  const auto old = x;
  x = x * 3 + slice(old, 0);
  for (Index i = 0; i < x.size(); ++i)
    REQUIRE(x.data()[i] == static_cast<std::uint8_t>(old.data()[i] * 3 + old(0, i % 9001)));
}
