#include <cstddef>
#include <future>
#include <tuple>
#include <utility>
#include <vector>

#include "arrays.hpp"
#include "support/allocations.hpp"

using namespace weft;
using namespace weft::arrays;
using support::allocations_of;

namespace {

constexpr Index large = 10000;
constexpr std::size_t large_bytes = large * sizeof(float);

Array large_ones() { return eval(full({large}, 1, DType::float32)); }

}  // namespace

TEST_CASE("compile traces once for each set of shapes and types") {
  int traces = 0;
  const auto f = compile([&](const Array& x) { return ++traces, x + 1; });
  const Tensor<float, 2> t{{1, 2}, {3, 4}};
  expect(f(t), {2, 2}, {2, 3, 4, 5});
  expect(f(transpose(t)), {2, 2}, {2, 4, 3, 5});
  expect(f(t * 2), {2, 2}, {3, 5, 7, 9});
  expect(f(floats({2, 2}, {0, 0, 0, 1})), {2, 2}, {1, 1, 1, 2});
  CHECK(traces == 1);
  expect(f(vector_of({1})), {1}, {2});
  CHECK(f(vector_of({1}, DType::int32)).dtype() == DType::int32);
  f(t);
  CHECK(traces == 3);
}

TEST_CASE("the cache forgets the least recently used signature") {
  int traces = 0;
  const auto f = compile([&](const Array& x) { return ++traces, -x; }, {.cache_size = 2});
  for (const Index extent : {1, 2, 1, 3, 1}) f(sample({extent}));
  const Array not_donated = sample({1});
  f(not_donated);
  CHECK(traces == 3);
  f(sample({2}));
  CHECK(traces == 4);
  expect_error([] { compile([](const Array& x) { return x; }, {.cache_size = 0}); }, {"compile"});
}

TEST_CASE("one trace serves arguments of any strides") {
  int traces = 0;
  const auto f = compile([&](const Array& x) { return ++traces, -x; });
  const Tensor<float, 1> t{1, 2, 3, 4};
  expect(f(slice(t, range(0, 2))), {2}, {-1, -2});
  expect(f(slice(t, range(2, 4))), {2}, {-3, -4});
  expect(f(slice(t, range(none, none, -2))), {2}, {-4, -2});
  expect(f(broadcast_to(slice(t, 2), {2})), {2}, {-3, -3});
  CHECK(traces == 1);
}

TEST_CASE("what depends only on captures is folded, and follows them") {
  Array w = floats({2, 2}, {1, 2, 3, 4});
  const auto f = compile([&](const Array& x) { return x + sum(w * w, {0}); });
  const Array zero = vector_of({0, 0});
  CHECK(kernels_of(f.explain(zero)) == "map");
  expect(f(zero), {2}, {10, 20});
  w = w * 2;
  expect(f(zero), {2}, {40, 80});
}

TEST_CASE("a compiled function takes and returns lists, pairs and tuples") {
  const Array a = vector_of({1, 2});
  const Array b = vector_of({10, 20});
  const auto pair = compile([](const Array& x, const Array& y) { return std::pair{x + y, x - y}; });
  expect(pair(a, b).second, {2}, {-9, -18});
  expect(pair(Arrays{b, a}).second, {2}, {9, 18});

  const auto list = compile([](const Arrays& xs) { return Arrays{xs.back(), xs.front() * 2}; });
  expect(list(Arrays{a, b, a})[1], {2}, {2, 4});
  expect(list(a, b)[0], {2}, {10, 20});

  const auto constants = compile([&] { return std::tuple{a, Array(3), a + 1}; });
  expect(std::get<1>(constants()), {}, {3});
  expect(std::get<2>(constants()), {2}, {2, 3});
  expect_error([&] { pair(a); }, {"takes 2 arguments", "1 were given"});
  expect_error([&] { pair(Arrays{a, a, a}); }, {"takes 2 arguments", "3 were given"});
}

TEST_CASE("a result never borrows from an argument") {
  const auto f = compile([](const Array& x) { return Arrays{x, reshape(x, {2, 1}), slice(x, 1)}; });
  Tensor<float, 1> t{1, 2};
  const Arrays results = f(t);
  t = 0;
  expect(results[0], {2}, {1, 2});
  expect(results[1], {2, 1}, {1, 2});
  expect(results[2], {}, {2});
}

TEST_CASE("later calls allocate only their results") {
  const auto f = compile([](const Array& x, const Array& w) {
    const Array h = relu(dot(x, w));
    return sum(dot(h - sum(h, {1}, keepdims), w), {0});
  });
  const auto x = ones<float>({200, 16});
  const Array w = sample({16, 16});
  const Array first = f(x, w);
  Array second;
  const auto later = allocations_of([&] { second = f(x, w); });
  CHECK(later.count <= 3);  // The values, and the two records that describe them.
  CHECK(later.bytes < 2000);
  CHECK(difference(values_in(second), values_in(first)) == no_difference);
}

TEST_CASE("a donated argument's memory becomes the result") {
  const auto f = compile([](const Array& x) { return x * 2 + 1; });
  Array state = f(large_ones());
  CHECK(allocations_of([&] { state = f(std::move(state)); }).largest < large_bytes);
  expect(sum(state), {}, {7 * large});
}

TEST_CASE("many indices may be donated, or be narrow") {
  const auto f = compile([](const Array& table, const Array& picks) { return take(table, picks); });
  const Array table(Tensor<float, 1>{1, 10, 100});
  const Tensor<std::int64_t, 1> picks = arange(3000) % 3;
  expect(sum(f(table, Array(picks))), {}, {111'000});
  expect(sum(f(table, eval(cast<std::uint8_t>(Array(picks))))), {}, {111'000});
}

TEST_CASE("donation never changes a value that someone can see") {
  const auto f = compile([](const Array& x) { return x + 1; });
  using Keep = Array (*)(const Array&);
  for (const Keep keep : std::initializer_list<Keep>{
           [](const Array& x) { return x; }, [](const Array& x) { return eval(x); },
           [](const Array& x) { return x * 1; }, [](const Array& x) { return flip(x); },
           [](const Array& x) { return eval(reshape(x, {2, -1})); }}) {
    Array x = large_ones();
    const Array kept = keep(x);
    expect(sum(f(std::move(x))), {}, {2 * large});
    expect(sum(kept), {}, {large});
  }

  const auto twice = compile([](const Array& x) { return std::pair{x + 1, x + 1}; });
  auto [first, second] = twice(large_ones());
  expect(sum(f(std::move(first))), {}, {3 * large});
  expect(sum(second), {}, {2 * large});

  const auto constant = compile([] { return large_ones() + 1; });
  expect(sum(f(constant())), {}, {3 * large});
  expect(sum(constant()), {}, {2 * large});
}

TEST_CASE("a compiled function is inlined into another trace") {
  const auto inner = compile([](const Array& x) { return x * 2; });
  const auto outer = compile([&](const Array& x) { return inner(inner(x) + 1); });
  CHECK(kernels_of(outer.explain(vector_of({1}))) == "map");
  expect(outer(vector_of({1})), {1}, {6});
}

TEST_CASE("inlining a compiled function changes no gradient") {
  const auto slope =
      compile([](const Array& a, const Array& b) { return grad(sum(a * b), {a})[0]; });
  const Array x = vector_of({0, 4});
  expect(slope(x, x * 2), {2}, {0, 8});
  expect(compile([&](const Array& y) { return slope(y, y * 2); })(x), {2}, {0, 8});
  expect(compile([&](const Array& y) { return slope(Arrays{y, y}); })(x), {2}, {0, 4});

  const auto twice = compile([](const Array& a) { return a * 2; });
  const auto masked = [&](const Array& y) {
    return grad(sum(where(y > 0, twice(sqrt(y)), 0)), {y})[0];
  };
  expect(compile(masked)(x), {2}, {0, 0.5});
}

TEST_CASE("reading a traced value throws, and the function stays usable") {
  bool peeks = true;
  Array leaked;
  const auto f = compile([&](const Array& x) {
    leaked = x * 2;
    return peeks ? x * item(sum(x)) : x + 1;
  });
  const Array x = vector_of({1});
  expect_error([&] { f(x); }, {"traced"});
  peeks = false;
  expect(f(x), {1}, {2});
  expect_error([&] { eval(leaked); }, {"traced"});
  expect_error([&] { compile([&](const Array& y) { return y + leaked; })(x); }, {"traced"});
  // NOLINTNEXTLINE(performance-unnecessary-value-param): defer needs an Array that it may change.
  expect_error([&] { compile([](Array y) { return defer(y) += 1; })(x); }, {"defer"});
}

TEST_CASE("a call that fails leaves the function usable") {
  const auto f = compile([](const Array& x, const Array& at) { return take(x + 1, at, 0); });
  const Array x = vector_of({1, 2});
  expect_error([&] { f(x, vector_of({2}, DType::int64)); }, {"take"});
  expect(f(x, vector_of({1}, DType::int64)), {1}, {3});
}

TEST_CASE("compile follows the rule set it is given, and can profile a call") {
  const auto body = [](const Array& x) { return x * x + x; };
  const Array x = vector_of({2});
  CHECK(kernels_of(compile(rules::none, body).explain(x)) == "map map");
  const Plan timed = compile(body).profile(x);
  CHECK(kernels_of(timed) == "map");
  CHECK(timed.kernels.at(0).seconds.has_value());
}

TEST_CASE("a list of arguments can be explained and profiled") {
  const auto f = compile([](const Arrays& xs) { return xs[0] * xs[1]; });
  const Arrays list{vector_of({2}), vector_of({3})};
  CHECK(kernels_of(f.explain(list)) == "map");
  CHECK(f.profile(list).kernels.at(0).seconds.has_value());
  const auto pair = compile([](const Array& x, const Array& y) { return x * y; });
  CHECK(kernels_of(pair.profile(list)) == "map");
  expect_error([&] { pair.profile(Arrays{list[0]}); }, {"takes 2 arguments"});
}

TEST_CASE("threads may call one compiled function at once") {
  const auto f = compile([](const Array& x) { return sum(dot(x, transpose(x))); }, {2});
  std::vector<std::future<int>> mistakes;
  for (int thread = 1; thread <= 4; ++thread) {
    mistakes.push_back(std::async(std::launch::async, [f, thread] {
      int wrong = 0;
      for (Index call = 0; call < 100; ++call) {
        const Index rows = 1 + call / 10 % 3;
        const Array y = f(full({rows, 8}, static_cast<float>(thread)));
        wrong += item<Index>(y) == rows * rows * 8 * thread * thread ? 0 : 1;
      }
      return wrong;
    }));
  }
  for (auto& each : mistakes) CHECK(each.get() == 0);
}
