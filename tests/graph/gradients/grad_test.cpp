#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>

#include "finite_differences.hpp"
#include "graph/custom_operators.hpp"
#include "support/allocations.hpp"

using namespace weft;
using namespace weft::arrays;

namespace {

/// Gives its input twice, and has whatever gradient a test needs.
struct Twice {
  static constexpr std::string_view name = "twice";

  Specs infer(InputSpecs inputs) const { return {inputs[0], inputs[0]}; }
  void run(CustomInputs inputs, CustomOutputs outputs) const {
    for (CustomOutput& output : outputs)
      std::ranges::copy(inputs[0].span<double>(), output.span<double>().begin());
  }
  Gradients gradient(const Arrays& /*inputs*/, const Arrays& /*outputs*/,
                     const Gradients& incoming) const {
    return rule(incoming);
  }

  std::function<Gradients(const Gradients&)> rule;
};

/// a * a * b, as a user would add it.
struct SquareTimes {
  static constexpr std::string_view name = "square_times";
  static constexpr OpKind kind = OpKind::map;

  auto operator()(auto a, auto b) const { return a * a * b; }
  Array gradient(const Backward& b) const {
    return b.grad * b.x() * (b.wrt == 0 ? 2 * b.inputs[1] : b.x());
  }
};

/// Changes no value, but turns the gradient around.
struct Reversal {
  static constexpr std::string_view name = "reversal";
  static constexpr OpKind kind = OpKind::view;

  static bool apply(auto& /*layout*/) { return true; }
  Array gradient(const Backward& b) const { return -b.grad; }
};

Array slope(const Array& loss, const Array& x) { return grad(loss, {x})[0]; }

using Block = std::function<Array(const Array&)>;

/// The gradient of 256 layers, as 16 blocks of 16, and the most memory that evaluating it takes.
std::pair<Array, std::size_t> chain_gradient(bool with_checkpoints) {
  const Array x = noise({1024, 32});  // Large enough to outweigh the plan itself.
  const Array w = eval(noise({32, 32}, 2) * 0.3);
  const Block layers = [&](const Array& input) {
    Array h = input;
    for (int layer = 0; layer < 16; ++layer) h = tanh(dot(h, w) + 0.1);
    return h;
  };
  const Block block = with_checkpoints ? Block(checkpoint(layers)) : layers;
  Array h = x;
  for (int k = 0; k < 16; ++k) h = block(h);
  const Array g = slope(sum(h), w);
  return {g, support::allocations_of([&] { eval(g); }).peak};
}

}  // namespace

TEST_CASE("gradients come in the order, shape and type of the inputs, and may be unused") {
  const Array x = vector_of({1, 2});
  const Array y = doubles({3});
  const Arrays g = grad(sum(x * x * y), {y, noise({1, 2}), x, x}, {.allow_unused = true});
  expect(g[0], {1}, {5});
  expect(g[1], {1, 2}, {0, 0});
  expect(g[2], {2}, {6, 12});
  expect(g[3], {2}, {6, 12});
  CHECK(g[0].dtype() == DType::float64);
  CHECK(g[2].dtype() == DType::float32);
}

TEST_CASE("an input may be an intermediate value, or the loss itself") {
  const Array x = doubles({1, 2});
  const Array h = reshape(x * 3, {2, 1});
  const Array loss = sum(take(h, {1, 1}, 0)) + sum(h * h);
  const Arrays g = grad(loss, {h, x, loss});
  expect(g[0], {2, 1}, {6, 14});
  expect(g[1], {2}, {18, 42});
  expect(g[2], {}, {1});
}

TEST_CASE("grad needs a 0-d floating loss and floating inputs") {
  const Array x = doubles({1});
  const Array counts = integers({1}, {1});
  expect_error([&] { slope(x, x); }, {"grad", "0-d", "(1,)"});
  expect_error([&] { slope(sum(counts), x); }, {"grad", "int64"});
  expect_error([&] { grad(sum(x * counts), {x, counts}); }, {"grad", "input 2", "int64"});
}

TEST_CASE("no gradient passes through stop_gradient, integers or comparisons") {
  const Array x = doubles({2, 3});
  expect(stop_gradient(x), {2}, {2, 3});
  expect(slope(sum(x * stop_gradient(x)), x), {2}, {2, 3});
  expect(slope(sum(x * cast(x, DType::int32)), x), {2}, {2, 3});
  expect(slope(sum(x * (x > 2)), x), {2}, {0, 1});
  const Array stopped = stop_gradient(x);
  expect(slope(sum(stopped * x * 2), stopped), {2}, {4, 6});
}

TEST_CASE("reading a value keeps its history, and eval returns it without") {
  const Array x = doubles({2, 3});
  const Array h = x * x;
  const Array loss = sum(h * x);
  CHECK(h.to<double, 1>()(1) == 9);
  CHECK(item(loss) == 35);
  const Array detached = eval(h);
  expect(slope(loss, x), {2}, {12, 27});
  expect_error([&] { slope(sum(detached * x), x); }, {"grad", "input 1", "eval"});
  expect(slope(sum(stop_gradient(detached) * x), x), {2}, {4, 9});
}

TEST_CASE("gradients follow rebinding, and can be taken three times over") {
  const Array x(2.0);
  Array y = x;
  y *= y;
  y *= y;
  expect(slope(slope(slope(y, x), x), x), {}, {48});
}

TEST_CASE("value_and_grad of a function treats equal inputs as separate variables") {
  const Array x = doubles({2, 3});
  const Function f = [&](const Arrays& in) { return sum(in[0] * in[1] * in[1] + x); };
  const auto [value, g] = value_and_grad(f, {x, x});
  expect(value, {}, {40});
  expect(g[0], {2}, {4, 9});
  expect(g[1], {2}, {8, 18});
}

TEST_CASE("vjp adds up its outputs' cotangents and checks them") {
  const Array x = doubles({2, 3});
  const Array y = x * x;
  expect(vjp({y, x, y}, {x}, {doubles({1, 0}), doubles({10, 20}), doubles({0, 2})})[0], {2},
         {14, 32});
  expect_error([&] { vjp({y}, {x}, {}); }, {"vjp", "1 outputs"});
  expect_error([&] { vjp({y}, {x}, {doubles({1})}); }, {"vjp", "(1,)", "(2,)"});
}

TEST_CASE("grad works inside compile, for arguments and captures, and through a compiled call") {
  const Array w = doubles({1, 2});
  const auto loss = compile([&](const Array& x) { return sum(x * x * w); });
  const auto slopes = compile([&](const Array& x) { return grad(loss(x), {x, w}); });
  expect(slopes(doubles({3, 4}))[0], {2}, {6, 16});
  expect(slopes(doubles({5, 6}))[1], {2}, {25, 36});
  const Array x = doubles({3, 4});
  expect_error([&] { slope(loss(x), x); }, {"grad", "compiled"});
}

TEST_CASE("the gradient of a shared weight accumulates inside its products") {
  const Function f = [](const Arrays& x) {
    return dot(tanh(dot(tanh(dot(x[0], x[1])), x[1])), x[1]);
  };
  const Arrays x{noise({5, 4}), noise({4, 4}, 2)};
  const Plan plan = explain(slope(weighted_sum({f(x)}), x[1]));
  INFO(plan.str());
  CHECK(occurrences(plan.str(), "accumulating into float64 (4, 4)") == 2);
  expect_derivatives(f, x);
}

TEST_CASE("check_grad finds a wrong gradient, even one that is right in its sum") {
  const auto check = [](Array (*rule)(const Array&)) {
    const Twice op{[rule](const Gradients& g) { return Gradients{rule(g[0].value_or(Array()))}; }};
    return check_grad(Function([&](const Arrays& x) { return apply_custom(op, x)[0]; }),
                      {noise({3})});
  };
  CHECK(static_cast<bool>(check([](const Array& g) { return g; })));
  CHECK_FALSE(static_cast<bool>(check([](const Array& g) { return flip(g, 0); })));
  CHECK_FALSE(static_cast<bool>(check([](const Array& g) { return g * 0 / 0; })));
  const GradientCheck slightly = check([](const Array& g) { return g * 1.001; });
  CHECK(slightly.failure.starts_with("input 1, element 0"));
  CHECK(slightly.largest_error == doctest::Approx(0.001).epsilon(0.0005));
}

TEST_CASE("a custom gradient is told which outputs have none, and may give none") {
  const Array x = doubles({1, 2});
  const Array other = doubles({3});
  const Twice op{[](const Gradients& incoming) {
    REQUIRE(incoming.size() == 2);
    CHECK_FALSE(incoming[0].has_value() == incoming[1].has_value());
    return Gradients{incoming[0] ? incoming[0] : incoming[1], std::nullopt};
  }};
  for (const Array& y : apply_custom(op, {x, other})) {
    const Arrays g = grad(sum(y * y), {x, other});
    expect(g[0], {2}, {2, 4});
    expect(g[1], {1}, {0});
  }
  const Array narrow = vector_of({1, 2});
  const Array scaled = apply_custom(Scale{3}, {narrow})[0];
  expect(slope(sum(slope(sum(scaled * scaled), narrow)), narrow), {2}, {18, 18});
}

TEST_CASE("a custom gradient that is missing or misshapen names its operator") {
  const Array x = doubles({1, 2});
  const auto differentiate = [&](const Gradients& answer) {
    slope(sum(apply_custom(Twice{[&](const Gradients&) { return answer; }}, {x})[0]), x);
  };
  expect_error([&] { differentiate({doubles({1})}); }, {"twice", "(1,)", "(2,)"});
  expect_error([&] { differentiate({x, x}); }, {"twice", "2 gradients for 1"});

  Log log;
  const Array a = vector_of({1, 2});
  const Array b = vector_of({3, 4});
  const Array loss = sum(apply_custom(SumAndDifference{&log}, {a, a})[0] * b);
  expect_error([&] { slope(loss, a); }, {"sum_and_difference", "no gradient"});
  expect(slope(loss, b), {2}, {2, 4});
}

TEST_CASE("a stateful operator runs once for a value and its gradient, checkpointed or not") {
  for (const bool with_checkpoint : {false, true}) {
    int runs = 0;
    const Block noisy = [&](const Array& x) {
      return x * x * (apply_custom(Counter{&runs, 2}, {})[0] + 1);
    };
    const Array x = vector_of({1, 2});
    const Array y = with_checkpoint ? checkpoint(noisy)(x) : noisy(x);
    expect(y, {2}, {4, 16});
    const Array g = slope(sum(y), x);
    expect(g, {2}, {8, 16});
    expect(slope(sum(g), x), {2}, {8, 8});
    CHECK(runs == 1);
  }
}

TEST_CASE("a user's operation has the gradient it declares, summed where it was broadcast") {
  expect_derivatives([](const Arrays& x) { return apply_op(SquareTimes{}, x[0], x[1]); },
                     {noise({3, 1}), noise({4}, 2)});
  const Array x = doubles({1, 2});
  expect(slope(sum(apply_op(Reversal{}, x) * 3), x), {2}, {-3, -3});
  expect_error([&] { slope(sum(map([](auto v) { return v + v; }, x)), x); }, {"no gradient"});
}

TEST_CASE("the side that where did not choose adds nothing, whatever its derivative") {
  const Array x = doubles({0, 4, -1});
  const Array w(3.0);
  expect(slope(sum(where(x > 0, sqrt(x), 0)), x), {3}, {0, 0.25, 0});
  expect(slope(sum(where(x <= 0, x, w * sqrt(x))), w), {}, {2});
  expect(slope(sum(where(x >= 0, where(x > 0, 1 / sqrt(x), 2 * x), 0)), x), {3}, {2, -0.0625, 0});
  expect(slope(sum(where(x > 9, x * (1 / sum(cast<double>(x > 9))), 0)), x), {3}, {0, 0, 0});
  const Array root = sqrt(x);
  expect(slope(sum(where(x > 0, root, 0) + where(x > 1, x * root, 0)), x), {3}, {0, 3.25, 0});
  const Array first = slope(sum(where(x > 0, x * log(x), 0)), x);
  expect(first, {3}, {0, 2.386294361119891, 0}, 1e-12);
  expect(slope(sum(first), x), {3}, {0, 0.25, 0}, 1e-12);

  const Array labels = doubles({1, checks::nan, 1});
  expect(slope(sum(where(labels == labels, square(x - labels), 0)), x), {3}, {-2, 0, -4});
  const Array rows = reshape(doubles({0, 0, 3, 4}), {2, 2});
  const Array lengths = sqrt(sum(rows * rows, {1}, keepdims));
  expect(slope(sum(where(lengths > 0, rows / lengths, 0)), rows), {2, 2}, {0, 0, 0.032, -0.024},
         1e-12);
}

TEST_CASE("checkpoints change no value and no derivative, even nested") {
  const Arrays x{noise({2, 3}), noise({3, 3}, 2)};
  const auto network = [](const Arrays& in, bool with_checkpoints) {
    const auto wrapped = [&](const Block& f) {
      return with_checkpoints ? Block(checkpoint(f)) : f;
    };
    const Block layer = wrapped([&](const Array& h) { return tanh(dot(h, in[1])) * slice(h, 0); });
    const Block pair = wrapped([&](const Array& h) { return tanh(layer(tanh(layer(h) + h))); });
    return pair(pair(in[0]) + in[0]);
  };
  expect_close({network(x, true)}, {network(x, false)});
  expect_close(grad(sum(network(x, true)), x), grad(sum(network(x, false)), x));
  expect_derivatives([&](const Arrays& in) { return network(in, true); }, x);
}

TEST_CASE("checkpoints cut the memory for the gradient of 256 layers to a quarter") {
  const auto [plain, plain_peak] = chain_gradient(false);
  const auto [recomputed, peak] = chain_gradient(true);
  expect_close({recomputed}, {plain});
  CHECK(4 * peak <= plain_peak);
}
