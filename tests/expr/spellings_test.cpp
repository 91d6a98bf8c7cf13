// What a newcomer types first.
#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include <doctest/doctest.h>

#include <weft/weft.hpp>

#include "ops/checks.hpp"
#include "support/allocations.hpp"

namespace {

using namespace weft;
using checks::expect, checks::expect_error;

TEST_CASE("a result without axes converts to its value") {
  Tensor<double, 1> v{3, 4};
  Tensor<double, 2> a{{1, 2}, {3, 4}};
  const double total = sum(v);
  const float narrow = slice(a, 1, 0);
  const std::int64_t place = argmax(v);
  CHECK(total + narrow + static_cast<double>(place) == 11);
  a(0, 0) -= dot(v, v);
  CHECK(a(0, 0) == -24);
  CHECK(std::sqrt(dot(v, v)) == 5);
  CHECK((norm(v) < 5.5 ? 1 : 2) + (norm(v) < 4.5 ? 10 : 20) == 21);
  expect(Tensor<double, 1>{sum(v), eval(max(v))}, {2}, {7, 4});
  CHECK(v[argmin(v)] + a(argmax(v), 0) == 6);
  expect(slice(a, argmax(v), range(argmax(v), none)), {1}, {4});
}

TEST_CASE("a condition that starts with a plain bool stops early") {
  const std::vector<Tensor<double, 1>> none_yet;
  CHECK(!(!none_yet.empty() && norm(none_yet.at(0)) > 0));
  CHECK((none_yet.empty() || norm(none_yet.at(0)) > 0));
}

TEST_CASE("vectors take [], and every operand tells one extent") {
  Tensor<int, 2> a{{1, 2, 3}, {4, 5, 6}};
  Tensor<int, 1> v{1, 2, 3};
  v[0] = v[-1] + slice(a, all, 1)[1] + (v * 10)[1];
  CHECK(v(0) == 28);
  expect_error([&] { v[3]; }, {"index 3", "(3,)"});
  expect_error([&] { (v + v)[-4]; }, {"index -4", "(3,)"});
  CHECK(a.shape(0) == 2);
  CHECK(transpose(a).shape(-1) == 2);
  CHECK((a + a).shape(1) == 3);
  expect_error([&] { a.shape(2); }, {"axis 2", "(2, 3)"});
}

TEST_CASE("an element of an expression is computed alone") {
  const Tensor<int, 2> a{{1, 2}, {3, 4}};
  int calls = 0;
  const auto doubled = map([&](int x) { return ++calls, 2 * x; }, a);
  CHECK(doubled(1, 0) == 6);
  CHECK(calls == 1);
  CHECK((a + a)(0, 1) == 4);
  CHECK(dot(a, a)(1, 1) == 22);
  expect_error([&] { (a + a)(2, 0); }, {"(2, 0)", "(2, 2)"});
}

TEST_CASE("a Tensor is made from extents or from containers") {
  expect(Tensor<double, 2>(2, std::size_t{1}), {2, 1}, {0, 0});
  expect(Tensor<int, 1>(2), {2}, {0, 0});
  expect(Tensor<int, 1>{2}, {1}, {2});
  expect_error([] { Tensor<double, 2>(2, -1); }, {"(2, -1)"});
  const std::vector<float> values{1, 2, 3};
  Tensor<double, 1> v = values;
  const auto kept = view(v);
  v = std::array{4, 5, 6};
  expect(kept, {3}, {4, 5, 6});
  expect(Tensor(std::span(values)), {3}, {1, 2, 3});
  expect(Tensor(std::vector<bool>{true, false}), {2}, {1, 0});
  expect(Tensor(std::vector<std::vector<int>>{{1, 2}, {3, 4}}), {2, 2}, {1, 2, 3, 4});
  expect_error([] { Tensor<int, 2>(std::vector<std::vector<int>>{{1, 2}, {3}}); }, {"ragged"});
}

static_assert(!std::is_convertible_v<std::vector<double>, Tensor<double, 2>>);
static_assert(!std::is_convertible_v<Shape<1>, Tensor<double, 1>>);

TEST_CASE("braces are assigned to a view") {
  Tensor<double, 2> a(2, 3);
  slice(a) = {7, 8.0, 9};
  slice(a, 0) = {1, 2.5, 3};
  expect(a, {2, 3}, {1, 2.5, 3, 7, 8, 9});
  slice(a, all, range(0, 2)) = {{1}, {2}};
  expect(a, {2, 3}, {1, 1, 3, 2, 2, 9});
  reshape(view(a), {3, 2}) = {{1, 2}, {3, 4}, {5, 6}};
  expect(a, {2, 3}, {1, 2, 3, 4, 5, 6});
  expect_error([&] { slice(a, 0) = {1, 2}; }, {"(2,)", "(3,)"});
}

TEST_CASE("an ellipsis stands for the axes that are left") {
  Tensor<int, 3> a = reshape(arange<int>(12), {2, 3, 2});
  expect(slice(a, ellipsis, 1), {2, 3}, {1, 3, 5, 7, 9, 11});
  expect(slice(-a, 1, ellipsis, newaxis, 0), {3, 1}, {-6, -8, -10});
  expect(slice(a, 1, 2, ellipsis, 0), {}, {10});
  expect(slice(set_slice(a, 0, ellipsis, 1), 1), {3, 2}, {6, 0, 8, 0, 10, 0});
}

double total(Ref<const double, 2> m) { return sum(m); }
double total(Ref<const double, 1> v) { return -item(sum(v)); }
const double* address(Ref<const double, 2> m) { return m.data(); }
void negate(Ref<double, 1> v) { v = -v; }

static_assert(!std::is_convertible_v<const Tensor<double, 1>&, Ref<double, 1>>);
static_assert(!std::is_convertible_v<Tensor<double, 1>, Ref<double, 1>>);
static_assert(!std::is_convertible_v<Fixed<double, 3>, Ref<double, 1>>);
static_assert(!std::is_convertible_v<Ref<const double, 1>, Ref<double, 1>>);
static_assert(!std::is_convertible_v<Tensor<float, 1>&, Ref<const double, 1>>);

TEST_CASE("a const Ref borrows what has memory, and holds the values of the rest") {
  const Tensor<double, 2> a{{1, 2}, {3, 4}};
  Fixed<double, 2, 2> f{{5, 6}, {7, 8}};
  CHECK(support::allocations_of([&] { total(a), total(f), total(transpose(a)); }).count == 0);
  CHECK(address(a) == a.data());
  CHECK(address(f) == f.data());
  CHECK(address(transpose(a)) == a.data());
  CHECK(address(reshape(view(a), {1, 4})) == a.data());
  CHECK(total(a + f) == 36);
  CHECK(total(slice(f, 1)) == -15);
  CHECK(total(reshape(transpose(a), {4})) == -10);
  const Ref<const double, 2> of_temporary = f * 2, listed{{1, 2}};
  f = 0;
  expect(of_temporary, {2, 2}, {10, 12, 14, 16});
  expect(listed, {1, 2}, {1, 2});
  auto gone = std::make_unique<Tensor<double, 2>>(a);
  const Ref<const double, 2> stale = *gone;
  gone.reset();
  expect_error([&] { total(stale); }, {"outlived"});
}

TEST_CASE("a Ref writes to tensors, views and Fixed operands") {
  Tensor<double, 2> a{{1, 2}, {3, 4}};
  Fixed<double, 2, 2> f{{5, 6}, {7, 8}};
  Fixed<double, 2> v{1, 2};
  negate(slice(a, all, 0));
  negate(slice(f, all, 1));
  negate(v);
  expect(a, {2, 2}, {-1, 2, -3, 4});
  expect(f, {2, 2}, {5, -6, 7, -8});
  const Ref<double, 1> out = v;
  expect(out, {2}, {-1, -2});
  out = {3, 4};
  out += slice(a, 0);
  out[0] *= 2;
  expect(v, {2}, {4, 6});
}

}  // namespace
