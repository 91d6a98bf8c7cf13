#include <doctest/doctest.h>

#include <memory>
#include <sstream>
#include <utility>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

TEST_CASE("an expression holds its scalars and shares its temporaries") {
  const auto make = [](float scale) { return Vector{1, 2} * scale; };
  auto original = std::make_unique<decltype(make(0))>(make(3));
  const auto copy = *original;
  original.reset();
  const Vector reusing_the_memory{8, 9};
  CHECK(values(eval(copy)) == Values{3, 6});
  CHECK(values(reusing_the_memory) == Values{8, 9});
}

TEST_CASE("a view of a temporary keeps it alive") {
  const auto tail = slice(Vector{1, 2, 3}, range(1, 3));
  const Vector reusing_the_memory{7, 8, 9};
  CHECK(tail.data() != reusing_the_memory.data() + 1);
  CHECK(values(tail) == Values{2, 3});
}

TEST_CASE("borrowers follow a tensor's storage while it lasts") {
  Vector a{1, 2};
  const Vector other{5, 6};
  const auto doubled = a * 2;
  const auto whole = view(a);
  a = other;
  CHECK(values(eval(doubled)) == Values{10, 12});
  a = doubled;
  CHECK(values(whole) == Values{10, 12});

  const Vector new_owner = std::move(a);
  CHECK(whole.data() == new_owner.data());
  CHECK(values(eval(doubled)) == Values{20, 24});
}

TEST_CASE("a borrower throws once its tensor's storage is gone") {
  auto owner = std::make_unique<Vector>(Vector{1, 2});
  const Vector longer{1, 2, 3};
  Vector result{0, 0};
  const auto doubled = *owner * 2;
  const auto whole = view(*owner);
  const auto update = (defer(*owner) = result);

  SUBCASE("destroyed") { owner.reset(); }
  SUBCASE("resized by a copy") { *owner = longer; }
  SUBCASE("resized by an expression") { *owner = longer * 2; }
  SUBCASE("moved into") { *owner = Vector{3, 4}; }
  SUBCASE("destroyed, with its memory reused") {
    owner.reset();
    owner = std::make_unique<Vector>(Vector{3, 4});
  }

  std::ostringstream stream;
  CHECK_THROWS_WITH_AS(result = doubled, doctest::Contains("outlived the storage"), Error);
  CHECK_THROWS_AS(eval(doubled), Error);
  CHECK_THROWS_AS(result = whole, Error);
  CHECK_THROWS_AS(whole = result, Error);
  CHECK_THROWS_AS(run(update), Error);
  CHECK_THROWS_AS(whole(0), Error);
  CHECK_THROWS_AS(whole.begin(), Error);
  CHECK_THROWS_AS(whole.data(), Error);
  CHECK_THROWS_AS(stream << whole, Error);
  CHECK(values(result) == Values{0, 0});
}

TEST_CASE("a borrower of an empty tensor throws once that has values") {
  const Vector a{1, 2};
  Vector hidden;
  Vector y;
  SUBCASE("a default one") {}
  SUBCASE("a computed one") { hidden = eval(slice(a, range(0, 0)) * 2); }
  const auto first = (defer(hidden) = a * 2);
  const auto second = (defer(y) = relu(hidden));
  const auto total = sum(hidden);
  const auto whole = view(hidden);
  CHECK(item(total) == 0);
  run(first);
  CHECK_THROWS_WITH_AS(run(second), doctest::Contains("outlived the storage"), Error);
  CHECK_THROWS_AS(item(total), Error);
  CHECK_THROWS_AS(whole = 1, Error);
}

TEST_CASE("a statement that resized its own destination can run again") {
  Vector a{1, 2};
  Vector y;
  const auto statement = (defer(y) = a * 2);
  run(statement);
  a(0) = 4;
  run(statement);
  CHECK(values(y) == Values{8, 4});
}

TEST_CASE("a deferred assignment throws once its tensor has swapped storage with another") {
  Vector a{1, 2};
  Vector b{5, 6};
  const auto update = (defer(a) += 1);
  swap(a, b);
  CHECK_THROWS_AS(run(update), Error);
  CHECK(values(a) == Values{5, 6});
  CHECK(values(b) == Values{1, 2});
}

TEST_CASE("a stale view cannot write into the tensor that got its memory") {
  Vector a{1, 2, 3};
  const auto v = slice(a, range(0, 2));
  a = eval(a * 2);
  const Vector other{7, 8, 9};
  CHECK_THROWS_WITH_AS(v += 1, doctest::Contains("Make the view again"), Error);
  CHECK(values(other) == Values{7, 8, 9});
}

TEST_CASE("an expression that a function returns cannot read its local tensor") {
  const auto squares = [] {
    const Vector k{1, 2};
    return k * k;
  }();
  const Vector other{7, 8};
  CHECK_THROWS_AS(eval(squares), Error);
  CHECK_THROWS_AS(item(sum(squares)), Error);
  CHECK(values(other) == Values{7, 8});
}

TEST_CASE("a deferred assignment throws once its tensor is gone, even an empty one") {
  const Vector a{1, 2};
  auto owner = std::make_unique<Vector>();
  const auto statement = (defer(*owner) = a * 2);
  owner.reset();
  CHECK_THROWS_AS(run(statement), Error);
}
