// These need 11 GiB and run only with --no-skip.
#include <doctest/doctest.h>

#include <cstdint>
#include <utility>

#include <weft/graph.hpp>

using namespace weft;

namespace {

constexpr Index rows = (Index{1} << 15) + 1;
constexpr Index columns = (Index{1} << 16) + 3;
constexpr Index count = rows * columns;
static_assert(count > Index{1} << 31);

}  // namespace

TEST_CASE("more than 2^31 bytes map and reduce" * doctest::skip()) {
  auto x = ones<std::uint8_t>({rows, columns});
  x(rows - 1, columns - 2) = 3;
  x = x * 2 + 1;
  CHECK(x(rows - 1, columns - 1) == 3);
  CHECK(item(sum(x)) == 3 * count + 4);
  CHECK(item(sum(x == 3)) == count - 1);
  CHECK(item(argmax(reshape(x, {-1}), 0)) == count - 2);
  CHECK(eval(sum(x, 0))(columns - 2) == 3 * rows + 4);
  CHECK(eval(max(x, 1))(rows - 1) == 7);
  CHECK(eval(take(reshape(x, {-1}), {count - 2}, 0))(0) == 7);
  CHECK(eval(flip(x) + slice(x, 0))(0, 1) == 10);
  CHECK(eval(transpose(x))(columns - 2, rows - 1) == 7);

  const Array on_graph(std::move(x));
  CHECK(item<Index>(sum(on_graph - 1)) == 2 * count + 4);
}

TEST_CASE("more than 2^31 floats map, reduce and multiply" * doctest::skip()) {
  auto x = zeros<float>({rows, columns});
  x(0, 0) = 1;
  x(rows - 1, columns - 1) = 3;
  x *= 2;
  CHECK(item(sum(x)) == 8);
  CHECK(item(dot(reshape(x, {-1}), reshape(x, {-1}))) == 40);
  CHECK(eval(dot(x, ones<float>({columns})))(rows - 1) == 6);
  CHECK(eval(dot(x, ones<float>({columns, 2})))(rows - 1, 1) == 6);
  CHECK(eval(dot(transpose(x), ones<float>({rows, 2})))(columns - 1, 1) == 6);
}
