#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "arrays.hpp"
#include "support/allocations.hpp"

using namespace weft;
using namespace weft::arrays;
using support::allocations_of;

namespace {

using Body = std::function<Array(const Array&)>;

constexpr Index side = 1024;
constexpr std::ptrdiff_t matrix_bytes = side * side * sizeof(float);

Array row_of(Index count) { return eval(full({count}, 1, DType::float32)); }

}  // namespace

TEST_CASE("a loop that reads only its loss does the same work in each step") {
  constexpr Index size = 100'000;
  for (const bool reads_first : {false, true}) {
    const auto train = [&](int steps) {
      return allocations_of([&] {
        Array w = eval(full({size}, 1, DType::float64));
        for (int step = 0; step < steps; ++step) {
          const Array loss = sum(w * w);
          if (reads_first) item(loss);
          w -= 0.125 * grad(loss, {w})[0];
          CHECK(item(loss) == doctest::Approx(size * std::pow(0.5625, step)).scale(0));
        }
      });
    };
    const auto few = train(10);
    const auto many = train(100);
    // Planning allocates for each node that it is given.
    CHECK(many.count < 12 * few.count);
    CHECK(many.peak < few.peak + 2 * size * sizeof(double));
  }
}

TEST_CASE("values that a loop kept change no gradient through it") {
  const Array start(1.0);
  Array x = start;
  for (int step = 0; step < 10; ++step) {
    x = x * 2;
    CHECK(item(x + 1) == std::ldexp(2, step) + 1);
  }
  expect(grad(x, {start})[0], {}, {1024});
  expect_error([&] { grad(eval(x * x) + start, {start}); }, {"stop_gradient"});
}

TEST_CASE("cuts in a loop keep nothing of earlier turns") {
  const auto f = compile(Body([](const Array& x) { return x + 1; }));
  const Array step = vector_of({1});
  Array x = vector_of({0});
  const auto turns = [&] {
    for (int turn = 0; turn < 200; ++turn) x = f(eval(x + step));
  };
  turns();
  CHECK(allocations_of(turns).kept < 1000);
  expect(x, {1}, {800});
}

TEST_CASE("a graph holds a tensor once, with the values that each step saw") {
  auto w = zeros<float>({side, side});
  using Step = Array (*)(const Array&, const Tensor<float, 2>&);
  for (const Step step : std::initializer_list<Step>{
           [](const Array& h, const Tensor<float, 2>& m) { return h + dot(h, m); },
           [](const Array& h, const Tensor<float, 2>& m) { return h + dot(h, Array(m)); },
           [](const Array& h, const Tensor<float, 2>& m) { return h + dot(h, transpose(m)); },
           [](const Array& h, const Tensor<float, 2>& m) { return h + dot(h, m * 1); }}) {
    w(side - 1, side - 1) = 1;
    Array h = row_of(side);
    const auto steps = [&] {
      for (int count = 0; count < 5; ++count) h = step(h, w);
    };
    CHECK(allocations_of(steps).kept < matrix_bytes * 5 / 4);
    w(side - 1, side - 1) = 2;
    CHECK(allocations_of(steps).kept < matrix_bytes * 5 / 4);
    expect(slice(h, -1), {}, {32 * 243});
  }
}

TEST_CASE("Arrays that share the copy of a tensor stay separate values") {
  const auto t = ones<float>({side});
  const Array kept(t);
  Array given(t);
  expect(sum(grad(sum(kept * 2 + given), {given})[0]), {}, {side});
  const auto f = compile(Body([](const Array& x) { return in_place(add_to_slice(x, side, 0)); }));
  expect(sum(f(std::move(given))), {}, {2 * side});
  Arrays parameters{Array(t)};
  Sgd({.rate = 1}).step(parameters, {kept});
  expect(sum(parameters[0]), {}, {0});
  expect(sum(kept), {}, {side});
  expect(sum(Array(t)), {}, {side});
}

TEST_CASE("the plans of a compiled function share constants and scratch") {
  const auto tensor = ones<float>({side, side});
  const Array array(tensor * 1);
  const auto corner = [](const Array& x, const Array& matrix) {
    return x * sum(slice(matrix * slice(x, 0), range(0, 2), 0));
  };
  const Body stored = [](const Array& x) {
    const Array wide = materialize(broadcast_to(slice(x, 0), {side + x.size(), side}) * 2);
    return x * max(wide);
  };
  const auto in_a_scan = [&](const Arrays& carried, const Arrays& /*now*/) {
    return std::pair{Arrays{stored(carried[0])}, Arrays{}};
  };
  const std::vector<Body> bodies{
      [&](const Array& x) { return corner(x, tensor); },
      [&](const Array& x) { return corner(x, tensor * 1); },
      [&](const Array& x) { return corner(x, abs(array)); },
      [&](const Array& x) { return corner(x, ones<float>({side, side})); },
      stored,
      [&](const Array& x) { return scan(in_a_scan, {x}, {}, {.steps = 1}).first[0]; }};
  for (const Body& body : bodies) {
    const auto f = compile(body);
    const auto calls = [&](Index first, Index last) {
      return allocations_of([&] {
        for (Index count = first; count < last; ++count) expect(max(f(row_of(count))), {}, {2});
      });
    };
    calls(1, 2);
    CHECK(calls(2, 10).kept < matrix_bytes / 2);
    CHECK(calls(1, 10).largest < matrix_bytes / 2);
  }
}
