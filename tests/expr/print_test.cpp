#include <doctest/doctest.h>

#include <cmath>
#include <complex>
#include <cstdint>
#include <iomanip>
#include <sstream>
#include <string>

#include <weft/weft.hpp>

using namespace weft;

namespace {

template <class... Pieces>
std::string printed(const Pieces&... pieces) {
  std::ostringstream stream;
  (stream << ... << pieces);
  return stream.str();
}

}  // namespace

TEST_CASE("tensors, views and expressions print as nested brackets") {
  const Tensor<float, 2> a{{1, 2.5}, {3, 4}};
  CHECK(printed(a) == "[[1. , 2.5],\n [3. , 4. ]]");
  CHECK(printed(transpose(a)) == "[[1. , 3. ],\n [2.5, 4. ]]");
  CHECK(printed(a > 2) == "[[false,  true],\n [ true,  true]]");
  CHECK(printed(slice(a, 1, 0)) == "3");
  CHECK(printed(Tensor<std::int8_t, 3>{{{65}}, {{-1}}}) == "[[[65]],\n\n [[-1]]]");
}

TEST_CASE("columns line up at their points, and long rows wrap") {
  const Fixed<double, 2, 2> m{{-100.25, 1}, {1.0 / 3, 20}};
  CHECK(printed(std::setprecision(5), m) ==
        "[[-100.25   ,    1.     ],\n [   0.33333,   20.     ]]");
  CHECK(printed(std::fixed, std::setprecision(1), m) == "[[-100.2,    1.0],\n [   0.3,   20.0]]");
  CHECK(printed(cast<int>(m)) == "[[-100,    1],\n [   0,   20]]");
  CHECK(printed(arange(0, 200, 10)) ==
        "[  0,  10,  20,  30,  40,  50,  60,  70,  80,  90, 100, 110, 120, 130, 140,\n"
        " 150, 160, 170, 180, 190]");
}

TEST_CASE("shapes print as tuples") {
  CHECK(printed(zeros<float>({2, 3}).shape(), Shape<1>{4}, Shape<0>{}, Dims{5, 6}) ==
        "(2, 3)(4,)()(5, 6)");
}

TEST_CASE("an empty tensor prints its shape where brackets cannot show it") {
  CHECK(printed(Tensor<float, 1>()) == "[]");
  CHECK(printed(zeros<float>({0, 3})) == "[] of shape (0, 3)");
}

TEST_CASE("a tensor of more than a thousand elements prints its ends") {
  CHECK(printed(arange<float>(1001)) == "[0, 1, 2, ..., 998, 999, 1000]");
  CHECK(printed(arange<float>(1000)).find("...") == std::string::npos);
}

TEST_CASE("the stream's width and precision apply to each element") {
  CHECK(printed(std::setprecision(2), std::setw(5), Tensor<float, 1>{0.126F, 3}, 7) ==
        "[ 0.13,     3]7");
  CHECK(printed(std::left, std::setfill('_'), std::setw(3), Tensor<int, 1>{1, -2}) == "[1__, -2_]");
  const Tensor<std::complex<float>, 1> z{{1, 2}, {-3, -4}};
  CHECK(printed(std::left, std::setw(6), z) == "[1+2j  , -3-4j ]");
  CHECK(printed(std::showpos, z) == "[+1+2j, -3-4j]");
}

TEST_CASE("a NaN prints without its sign") {
  CHECK(printed(Tensor<float, 1>{NAN, -NAN, -0.F}) == "[nan, nan, -0]");
  CHECK(printed(Tensor<std::complex<float>, 1>{{-NAN, -NAN}}) == "[nan+nanj]");
}

TEST_CASE("a plan prints its kernels, its rules, and each temporary with its reason") {
  Tensor<float, 2> a{{1, 2}, {3, 4}};
  const Plan plan = explain(defer(a) = 2 * a + transpose(a));
  CHECK(printed(plan) ==
        "kernels: 2\n"
        "  1. map [multiply, add] into float32 (2, 2), over axis 0, in vectors along axis 1\n"
        "  2. copy into float32 (2, 2), in vectors along axes 0+1\n"
        "rules: fuse_maps\n"
        "temporaries: 1\n"
        "  float32 (2, 2), 16 bytes: the destination overlaps an operand\n"
        "precompiled for: " +
            plan.instruction_set + "\n");
}
