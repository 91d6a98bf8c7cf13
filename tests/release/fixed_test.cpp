// What only an optimised build can get wrong about Fixed.
#include <weft/linalg.hpp>

#include <doctest/doctest.h>

#include "support/allocations.hpp"

namespace {

using namespace weft;

template <class X>
[[gnu::noinline]] X multiply_add(const X& a, const X& b, const X& c) {
  return a * b + c;
}

TEST_CASE("each map of a Fixed rounds its own result") {
  // The product is 1 - 2^-60, or for floats 1 - 2^-30, and rounds to 1.
  const Fixed<double, 7> ones = ones_like(Fixed<double, 7>{});
  CHECK(item(all(multiply_add(ones + 0x1p-30, ones - 0x1p-30, -ones) == 0)));
  const Fixed<float, 7> narrow = ones;
  CHECK(item(all(multiply_add(narrow + 0x1p-15, narrow - 0x1p-15, -narrow) == 0)));
}

TEST_CASE("a Kalman step on Fixed never allocates") {
  Fixed<double, 6> x;
  Fixed<double, 6, 6> p = eye<double, 6>(), f = p;
  f.block<3, 3>(0, 3) = eye<double, 3>();
  const auto q = eye<double, 6>();
  const auto h = eye<double, 3, 6>();
  const auto r = eye<double, 3>();
  const Fixed<double, 3> z{4, 8, 12};
  const auto step = [&] {
    x = dot(f, x);
    p = dot(dot(f, p), transpose(f)) + q;
    const auto s = dot(dot(h, p), transpose(h)) + r;
    const auto k = dot(dot(p, transpose(h)), linalg::inv(s));
    x += dot(k, z - dot(h, x));
    p -= dot(dot(k, h), p);
  };
  CHECK(support::allocations_of(step).count == 0);
  // For each axis p is predicted as {{3, 1}, {1, 2}}, so the gains are 3/4 and 1/4.
  CHECK(array_equal(x, Fixed<double, 6>{3, 6, 9, 1, 2, 3}));
  CHECK(array_equal(diagonal(p), Fixed<double, 6>{0.75, 0.75, 0.75, 1.75, 1.75, 1.75}));
}

}  // namespace
