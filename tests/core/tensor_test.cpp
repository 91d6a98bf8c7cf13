#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

static_assert(std::ranges::contiguous_range<Grid>);
static_assert(std::is_nothrow_move_constructible_v<Grid>);
static_assert(std::ranges::random_access_range<View<float, 2>>);
static_assert(!std::is_swappable_v<View<float, 2>>);
static_assert(!std::is_copy_assignable_v<View<float, 2>>);
static_assert(!std::is_constructible_v<View<float, 2>, const Grid&>);
static_assert(!std::is_constructible_v<View<float, 2>, View<const float, 2>>);
static_assert(std::same_as<decltype(transpose(std::declval<const Grid&>())), GridView>);
static_assert(std::same_as<decltype(broadcast_to(std::declval<Grid&>(), {2, 2})), GridView>);

TEST_CASE("braces hold values, never a shape") {
  CHECK(values(Tensor<Index, 1>{3}) == Values{3});
  CHECK(values(Tensor<Index, 1>{2, 3}) == Values{2, 3});
  CHECK(Grid{{4}}.shape() == Shape<2>{1, 1});
  CHECK(Grid{{4}, {5}}.shape() == Shape<2>{2, 1});
  CHECK(Grid{{}, {}}.shape() == Shape<2>{2, 0});
  CHECK(Tensor<float, 0>{6}() == 6);
  CHECK(Tensor<int, 3>{{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}}(1, 0, 1) == 6);
}

TEST_CASE("ragged braces throw and leave the destination as it was") {
  Grid a{{9}};
  CHECK_THROWS_WITH_AS((a = {{1, 2}, {3}}), doctest::Contains("ragged"), Error);
  CHECK_THROWS_AS((a = {{}, {2, 3}}), Error);
  CHECK_THROWS_AS((Tensor<int, 3>{{{1}, {2}}, {{3}, {4, 5}}}), Error);
  CHECK(values(a) == Values{9});
}

TEST_CASE("a default tensor is empty, or zero if it has no axes") {
  CHECK(Grid().shape() == Shape<2>{0, 0});
  CHECK(values(Grid()).empty());
  CHECK(values(Tensor<int, 0>()) == Values{0});
}

TEST_CASE("assignment keeps the storage exactly when the shape stays") {
  Grid a{{1, 2}};
  const Grid same{{3, 4}};
  const Grid other{{5}, {6}};
  const float* const storage = a.data();

  a = same;
  CHECK(values(a) == Values{3, 4});
  a = {{7, 8}};
  CHECK(values(a) == Values{7, 8});
  a = transpose(other);
  CHECK(values(a) == Values{5, 6});
  CHECK(a.data() == storage);

  a = other;
  CHECK(a.shape() == Shape<2>{2, 1});
  CHECK(a.data() != other.data());
}

TEST_CASE("a copy has its own storage and a move takes the original's") {
  Vector a{1, 2};
  const float* const storage = a.data();
  Vector copy = a;
  copy(0) = 9;
  const Vector moved = std::move(a);
  CHECK(moved.data() == storage);
  CHECK(values(moved) == Values{1, 2});
}

TEST_CASE("storage starts at a 64-byte boundary") {
  std::vector<Tensor<std::int8_t, 1>> tensors;
  for (Index size = 1; size < 1200; ++size) tensors.push_back(zeros<std::int8_t>({size}));
  CHECK(std::ranges::all_of(tensors, [](const auto& tensor) {
    return reinterpret_cast<std::uintptr_t>(tensor.data()) % 64 == 0;
  }));
}

TEST_CASE("a shape is braces of any integer types, empty braces or a std::array") {
  const std::size_t rows = 2;
  const std::int8_t columns = 3;
  CHECK(zeros<float>({rows, columns, 4U, 1L}).shape() == Shape<4>{2, 3, 4, 1});
  CHECK(zeros<float>(std::array<unsigned, 2>{2, 3}).shape() == Shape<2>{2, 3});
  CHECK(zeros<float>({}).size() == 1);

  Vector storage = zeros<float>({6});
  CHECK(view(storage.data(), {rows, columns}, {columns, 1UL}).strides() == Shape<2>{3, 1});
  CHECK(view(storage.data(), {}).size() == 1);
  CHECK(transpose(reshape(storage, {rows, -1}), {1U, -2}).shape() == Shape<2>{3, 2});
}

TEST_CASE("negative and overflowing shapes are refused before any allocation") {
  constexpr Index huge = Index{1} << 40;
  float value = 0;
  CHECK_THROWS_WITH_AS(zeros<float>({2, -1}), doctest::Contains("negative extent"), Error);
  CHECK_THROWS_AS(zeros<float>({huge, huge}), Error);
  CHECK_THROWS_AS(zeros<float>({std::numeric_limits<std::size_t>::max()}), Error);
  CHECK_THROWS_AS(view(&value, {huge}, {huge}), Error);
  CHECK_THROWS_AS(view(static_cast<float*>(nullptr), {1}), Error);
  CHECK(zeros<float>({huge, 0}).size() == 0);
}

TEST_CASE("element access checks its range without NDEBUG") {
  const Grid a{{1, 2, 3}};
  CHECK_THROWS_WITH_AS(a(1, 0), "element access: index (1, 0) is out of range for shape (1, 3)",
                       Error);
  CHECK_THROWS_AS(transpose(a)(0, 2), Error);
}

TEST_CASE("assigning to a view writes through and never rebinds") {
  Grid a{{1, 2}, {3, 4}};
  Grid b{{5, 6}};
  const View<float, 2> v = a;
  const View<float, 2> w = b;
  slice(v) = w;
  CHECK(v.data() == a.data());
  CHECK(values(a) == Values{5, 6, 5, 6});
  CHECK_THROWS_AS(w = a, Error);
  CHECK(values(w) == Values{5, 6});
}

TEST_CASE("a view's iterators walk in row-major order, by any step") {
  std::array<int, 12> storage{};
  std::iota(storage.begin(), storage.end(), 0);
  const auto v = view(&storage[8], {2, 3, 2}, {1, -4, 0});
  const Values expected{8, 8, 4, 4, 0, 0, 9, 9, 5, 5, 1, 1};
  CHECK(values(v) == expected);
  for (Index from = 0; from <= 12; ++from) {
    for (Index to = 0; to < 12; ++to) CHECK((v.begin() + from)[to - from] == expected[to]);
  }
  CHECK(values(view(storage.data(), {3, 0})).empty());
  CHECK(values(view(&storage[5], {})) == Values{5});
}

TEST_CASE("the standard algorithms work through a strided view") {
  Grid a{{6, 0, 1}, {5, 0, 3}, {2, 0, 4}};
  const auto sides = transpose(slice(a, all, range(0, 3, 2)));
  std::sort(sides.begin(), sides.end());
  CHECK(values(a) == Values{1, 0, 4, 2, 0, 5, 3, 0, 6});
  std::ranges::reverse(sides);
  CHECK(values(a) == Values{6, 0, 3, 5, 0, 2, 4, 0, 1});
}
