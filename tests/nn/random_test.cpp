#include <weft/nn.hpp>

#include <cstdint>
#include <utility>

#include <doctest/doctest.h>

#include "graph/arrays.hpp"

namespace {

using namespace weft;
using checks::expect_error;

TEST_CASE("random Arrays have their distributions, and a seed decides them") {
  constexpr Index count = 100'001;
  Generator generator(7), again(7);
  const Array even = uniform<float>(generator, {count}, 2, 4),
              bell = normal<double>(generator, {count}, 1, 3);
  const Array dice = randint<std::int8_t>(generator, {count}, 1, 7);
  CHECK(item(min(even)) >= 2);
  CHECK(item(max(even)) < 4);
  CHECK(item(mean(even)) == doctest::Approx(3).epsilon(0.003));
  CHECK(item(stddev(bell)) == doctest::Approx(3).epsilon(0.01));
  CHECK(dice.dtype() == DType::int8);
  CHECK(item(mean(dice)) == doctest::Approx(3.5).epsilon(0.005));
  CHECK(array_equal(even, uniform<float>(again, {count}, 2, 4)));
  CHECK(!array_equal(even, uniform<float>(again, {count}, 2, 4)));
  expect_error([&] { normal<float>(generator, {2, -1}); }, {"(2, -1)"});
}

TEST_CASE("dropout keeps the mean, and drops each value by itself") {
  Generator generator(1);
  const Array x = full({300, 333}, 3, DType::float32), y = dropout(x, 0.25, generator);
  CHECK(item<bool>(all(y == 0 || y == 4)));
  CHECK(item(mean(y == 0)) == doctest::Approx(0.25).epsilon(0.004));
  const Array both = slice(y, all, range(1, none)) == 0 && slice(y, all, range(0, -1)) == 0;
  CHECK(item(mean(both)) == doctest::Approx(0.0625).epsilon(0.004));
  CHECK(item(max(dropout(x, 1, generator))) == 0);
  const auto before = generator.seed();
  CHECK(array_equal(dropout(x, 0, generator), x));
  CHECK(generator.seed() == before);
  expect_error([&] { dropout(x, 1.5, generator); }, {"dropout", "between 0 and 1"});
  expect_error([&] { dropout(x > 0, 0.5, generator); }, {"dropout", "bool"});
}

TEST_CASE("a compiled function is traced once, and draws what the plain one would") {
  Generator generator(3), plain(3);
  int traces = 0;
  const auto noisy = [](const Array& x, Generator& source) {
    const Array first = normal<float>(source, {50});
    return dropout(x, 0.5, source) + first;
  };
  const auto compiled = compile([&](const Array& x) { return ++traces, noisy(x, generator); });
  const Array x = arange<float>(50);
  const Array first = compiled(x);
  CHECK(array_equal(first, noisy(x, plain)));
  for (int call = 0; call < 3; ++call) CHECK(array_equal(compiled(x), noisy(x, plain)));
  generator = Generator(3);
  CHECK(array_equal(compiled(x), first));
  CHECK(traces == 1);
  expect_error(
      [&] {
        compile([&](const Array& y) {
          Generator copy = generator;
          return noisy(y, copy);
        })(x);
      },
      {"Generator", "capture one by reference"});
}

TEST_CASE("each step of a scan draws anew, and its gradient sees the same draws") {
  Generator generator(4), plain(4);
  const Array x = ones<double>({40});
  const auto step = [&](const Arrays& carried, const Arrays& /*none*/) {
    const Array next = dropout(carried[0], 0.2, generator);
    return std::pair{Arrays{next}, Arrays{next}};
  };
  const auto [last, steps] = scan(step, {x}, {}, {.steps = 3});
  const Array slopes = grad(sum(last[0]), {x})[0];
  Array wanted = x;
  for (Index i = 0; i < 3; ++i)
    CHECK(array_equal(slice(steps[0], i), wanted = dropout(wanted, 0.2, plain)));
  CHECK(array_equal(slopes, wanted));
  CHECK(generator.seed() == plain.seed());
}

TEST_CASE("a checkpoint computes the same dropout again") {
  Generator generator(5), plain(5);
  const auto slopes = [](const auto& layer, const Array& x) {
    return grad(sum(square(layer(x))), {x})[0];
  };
  const auto recomputed = compile([&](const Array& x) {
    return slopes(checkpoint([&](const Array& y) { return tanh(dropout(y, 0.5, generator)); }), x);
  });
  const Array x = linspace(-1, 1, 64);
  for (int call = 0; call < 2; ++call)
    CHECK(allclose(recomputed(x),
                   slopes([&](const Array& y) { return tanh(dropout(y, 0.5, plain)); }, x)));
}

}  // namespace
