#include <cstdint>
#include <sstream>
#include <utility>

#include "arrays.hpp"
#include "support/allocations.hpp"

using namespace weft;
using namespace weft::arrays;
using enum DType;

TEST_CASE("an Array knows its type and shape before it is evaluated") {
  const Array y = sum(sample({2, 3, 4}), {1}) > 0;
  CHECK(y.dtype() == boolean);
  CHECK(y.shape() == Dims{2, 4});
  CHECK(y.rank() == 2);
  CHECK(y.size() == 8);
  CHECK_FALSE(explain(y).kernels.empty());
  expect(Array(), {0}, {});
}

TEST_CASE("two Arrays promote as typed tensors do") {
  struct Row {
    DType left, right, result;
  };
  for (const Row row : {Row{boolean, uint8, uint8}, Row{uint8, int32, int32},
                        Row{int32, int64, int64}, Row{int64, float32, float32},
                        Row{boolean, float32, float32}, Row{float32, float64, float64}}) {
    const Array a = vector_of({1, 0}, row.left);
    const Array b = vector_of({5, 7}, row.right);
    CHECK((a + b).dtype() == row.result);
    CHECK((b + a).dtype() == row.result);
    expect(a + b, {2}, {6, 7});
  }
  const Array whole = vector_of({1, 3}, int32);
  CHECK((whole / whole).dtype() == float64);
  CHECK(tanh(vector_of({1})).dtype() == float32);
  expect_error([] { static_cast<void>(vector_of({1}) & vector_of({1})); }, {"float32"});
}

TEST_CASE("the condition of where takes no part in promotion") {
  const Array whole = vector_of({1, 3}, int32);
  const Array chosen = where(vector_of({0.5, 0}, float64), whole, 9);
  CHECK(chosen.dtype() == int32);
  expect(chosen, {2}, {1, 9});
}

TEST_CASE("plain scalars are weak, and 0-d Arrays are not") {
  const Array bytes = vector_of({200, 1}, uint8);
  CHECK((vector_of({1}) * 0.5).dtype() == float32);
  CHECK((vector_of({1}) * Array(0.5)).dtype() == float64);
  CHECK((bytes * 0.5).dtype() == float64);
  CHECK((vector_of({1}, boolean) + 1).dtype() == int64);
  expect(bytes + 100, {2}, {44, 101});
  expect(bytes / 400, {2}, {0.5, 0.0025});
  expect_error([&] { static_cast<void>(bytes + 300); }, {"300", "uint8"});
  expect_error([&] { static_cast<void>(bytes + -1); }, {"-1", "uint8"});
}

TEST_CASE("casting an Array saturates and turns NaN into zero") {
  const Array x = vector_of({-1.5, 300, checks::nan, 2.9});
  expect(cast<std::uint8_t>(x), {4}, {0, 255, 0, 2});
  expect(cast(x, int32), {4}, {-1, 300, 0, 2});
  expect(full({2}, 3, int64), {2}, {3, 3});
  expect_error([] { full({2}, 0.5, int32); }, {"full", "cast"});
}

TEST_CASE("a typed expression becomes a lazy graph over copies of its operands") {
  Tensor<float, 2> a{{1, 2}, {3, 4}};
  const Array y = a * a + transpose(a) - sum(a, {0});
  a = 0;
  CHECK_FALSE(explain(y).kernels.empty());
  expect(y, {2, 2}, {-2, 1, 7, 14});
}

TEST_CASE("an Array keeps narrow and unsigned integers, and wraps as they do") {
  const Array small(Tensor<std::int8_t, 1>{100, 100});
  CHECK(small.dtype() == DType::int8);
  expect(sum(small), {}, {200});
  expect(small + small, {2}, {-56, -56});
  expect((small + small) / 2, {2}, {-28, -28});
  const Array largest(Tensor<std::uint64_t, 1>{~std::uint64_t{0}});
  CHECK(item<std::uint64_t>(largest - 1) == ~std::uint64_t{1});
}

TEST_CASE("an Array sees its inputs as they were when it was built") {
  Tensor<float, 1> t{1, 2};
  Array x(t);
  const Array mixed = x + t;
  const Array of_view(slice(t, range(1, none)));
  t = 50;
  x += 1;
  expect(mixed, {2}, {2, 4});
  expect(of_view, {1}, {2});
  expect(x, {2}, {2, 3});

  auto copy = x.to<float, 1>();
  copy = 0;
  expect(x, {2}, {2, 3});
}

TEST_CASE("an Array moves from a temporary tensor") {
  auto large = ones<float>({10000});
  Array x;
  CHECK(support::allocations_of([&] { x = Array(std::move(large)); }).largest < 40000);
  expect(sum(x), {}, {10000});
}

TEST_CASE("an Array assigns to a tensor or a view") {
  const Array x = floats({2, 2}, {1, 2, 3, 4});
  Tensor<double, 2> t;
  t = x + 1;
  expect(t, {2, 2}, {2, 3, 4, 5});
  transpose(t) = x;
  expect(t, {2, 2}, {1, 3, 2, 4});
  slice(t) = vector_of({7, 8});
  t += x;
  expect(t, {2, 2}, {8, 10, 10, 12});

  Tensor<int, 2> whole;
  expect_error([&] { whole = x; }, {"float32", "cast"});
  expect_error([&] { t = vector_of({1, 2}); }, {"(2,)"});
  expect_error([&] { slice(t) = vector_of({1, 2, 3}); }, {"(3,)", "(2, 2)"});
  expect(t, {2, 2}, {8, 10, 10, 12});
}

TEST_CASE("reading an Array checks its type and shape") {
  const Array x = vector_of({1, 2});
  expect_error([&] { x.to<double, 1>(); }, {"float32", "float64"});
  expect_error([&] { x.to<float, 2>(); }, {"(2,)", "rank 2"});
  expect_error([&] { item(x); }, {"item", "(2,)"});
  expect_error([&] { static_cast<void>(static_cast<bool>(x > 0)); }, {"all, any"});
  CHECK(item<int>(sum(x)) == 3);
  CHECK(static_cast<bool>(all(x > 0)));
  CHECK_FALSE(static_cast<bool>(all(x > 1)));

  std::ostringstream lazy;
  std::ostringstream typed;
  lazy << x + 1;
  typed << Tensor<float, 1>{2, 3};
  CHECK(lazy.str() == typed.str());
}

TEST_CASE("a generic lambda runs as one typed node") {
  const auto gate = [](const auto& x, const auto& bias) { return x * x + bias; };
  const Array x = floats({2, 2}, {1, 2, 3, 4});
  const Array y = typed_node<float, 2, 1>(gate, transpose(x), vector_of({10, 20}));
  expect(y + 1, {2, 2}, {12, 30, 15, 37});
  CHECK(kernels_of(explain(typed_node<float, 2, 1>(gate, x, vector_of({1})))) == "typed_node");
  expect_error([&] { typed_node<float, 2, 1>(gate, x, x); }, {"typed_node", "rank 1", "(2, 2)"});
}

TEST_CASE("shape and axis errors come when an Array is built") {
  expect(sample({1, 1}) + sample({0, 1}), {0, 1}, {});
  expect_error([] { static_cast<void>(sample({2, 1}) + sample({0, 1})); }, {"(2, 1)", "(0, 1)"});
  expect_error([] { sum(sample({2, 3}), {1, 1}); }, {"sum"});
  expect_error([] { sum(sample({2, 3}), {2}); }, {"sum", "axis 2", "(2, 3)"});
  expect_error([] { transpose(sample({2, 3}), {0}); }, {"transpose", "(2, 3)"});
  expect_error([] { slice(sample({2}), 0, 0); }, {"slice", "too many"});
}

TEST_CASE("reductions of empty Arrays follow NumPy") {
  expect(sum(sample({0, 3}), {1}), {0}, {});
  expect(sum(sample({0, 3}), {0}), {3}, {0, 0, 0});
  expect_error([] { max(sample({0, 3}), {0}); }, {"max"});
}

TEST_CASE("sums of Arrays neither overflow nor lose digits") {
  expect(sum(vector_of({2147483647, 1}, int32)), {}, {2147483648.0});
  expect(sum(vector_of({200, 200}, uint8)), {}, {400});
  expect(sum(full({(1 << 24) + 1024, 2}, 1, float32), {0}), {2}, {16778240, 16778240});
  expect(var(broadcast_to(vector_of({100, -100}), {1000000, 2}), {0}), {2}, {0, 0});
}

TEST_CASE("NaN wins the extremes of an Array") {
  const Array x = vector_of({3, checks::nan, 1, 5});
  expect(max(x), {}, {checks::nan});
  expect(argmax(x), {}, {1});
  expect(argmin(x), {}, {1});
}

TEST_CASE("integer division of Arrays never traps") {
  expect(floor_divide(vector_of({1, -1}, int32), 2), {2}, {0, -1});
  expect(floor_divide(vector_of({1, -1}, int32), 0), {2}, {0, 0});
  expect(floor_divide(vector_of({-2147483648.0}, int32), -1), {1}, {-2147483648.0});
}

TEST_CASE("as_strided counts from the start of an Array's storage") {
  const Array x = vector_of({0, 1, 2, 3});
  expect(as_strided(x, {3, 2}, {1, 1}, 0), {3, 2}, {0, 1, 1, 2, 2, 3});
  expect(as_strided(x, {3}, {0}, 1), {3}, {1, 1, 1});
  expect(as_strided(x, {}, {}, 1), {}, {1});
  expect(as_strided(x, {2, 2}, {-1, 1}, 1), {2, 2}, {1, 2, 0, 1});
  expect(as_strided(x, {2, 2, 2}, {0, 1, 1}, 0), {2, 2, 2}, {0, 1, 1, 2, 0, 1, 1, 2});
  expect(as_strided(x, {0, 3}, {1, 5}, 0), {0, 3}, {});
  expect_error([&] { as_strided(x, {3, 2}, {1, 1}, 1); }, {"ends past"});
  expect_error([&] { as_strided(x, {2}, {-1}, 0); }, {"starts before"});
}

TEST_CASE("slice, transpose, broadcast_to and as_strided keep their input's storage") {
  for (const bool evaluated_first : {false, true}) {
    const auto seen = [&](const Array& view) {
      if (evaluated_first) values_in(view);
      return view;
    };
    const Array x = floats({2, 3}, {0, 1, 2, 3, 4, 5}) + 10;
    expect(as_strided(seen(slice(x, 1)), {2}, {1}), {2}, {13, 14});
    expect(as_strided(seen(slice(x, 1)), {2}, {1}, 0), {2}, {10, 11});
    expect(as_strided(seen(transpose(x)), {3}, {1}), {3}, {10, 11, 12});
    expect(as_strided(seen(as_strided(x, {2}, {2}, 1)), {3}, {1}), {3}, {11, 12, 13});
    expect(as_strided(seen(transpose(x) + 0), {3}, {1}), {3}, {10, 13, 11});
    expect(as_strided(seen(reshape(transpose(x), {6})), {3}, {1}), {3}, {10, 13, 11});
    expect_error([&] { as_strided(seen(broadcast_to(x, {4, 2, 3})), {7}, {1}); }, {"6 elements"});
  }
}

TEST_CASE("full takes its shape from a vector of any integers") {
  expect(full(std::vector<int>{1, 2}, 3, DType::int32), {1, 2}, {3, 3});
  expect(full(std::vector<std::size_t>{}, 0.5, DType::float32), {}, {0.5});
}
