#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "arrays.hpp"
#include "custom_operators.hpp"

using namespace weft;
using namespace weft::arrays;

namespace {

const ArraySpec two_floats{DType::float32, {2}};

Array scaled(const Array& x, int factor) { return apply_custom(Scale{factor}, {x})[0]; }

/// A 0-d operator that logs its name when it runs.
Array logging(Log& log, const std::string& name, const Arrays& after = {}) {
  const auto body = [&log, name](CustomInputs inputs, CustomOutputs outputs) {
    CHECK(inputs.empty());
    log.push_back(name);
    outputs[0].span<float>()[0] = 1;
  };
  return apply_custom(Scripted{name, {{DType::float32}}, body}, {}, after)[0];
}

const detail::graph::CustomBase& operator_of(const Array& output) {
  return dynamic_cast<const detail::graph::CustomBase&>(
      *detail::graph::Handle::node(output)->inputs[0]->op);
}

}  // namespace

TEST_CASE("a custom operator is lazy, keeps a copy of its parameters and reads row-major inputs") {
  Scale op{2};
  const Array y = apply_custom(op, {transpose(floats({2, 2}, {1, 2, 3, 4}))})[0];
  op.factor = 100;
  CHECK(y.shape() == Dims{2, 2});
  CHECK(kernels_of(explain(y)) == "copy scale");
  expect(y + 1, {2, 2}, {3, 7, 5, 9});
  expect(scaled(sample({0, 3}), 2), {0, 3}, {});
}

TEST_CASE("equal operators merge, and others do not") {
  const Array x = vector_of({1, 2});
  CHECK(kernels_of(explain(scaled(x, 2) + scaled(x, 2))) == "scale map");
  expect(scaled(x, 2) + scaled(x, 2), {2}, {4, 8});
  expect(scaled(x, 2) + scaled(x, 4), {2}, {6, 12});

  Log log;
  expect(logging(log, "same") + logging(log, "same"), {}, {2});
  CHECK(log.size() == 2);
}

TEST_CASE("an operator is told which outputs are used, and each plan is released") {
  Log log;
  const Arrays operands{vector_of({5}), vector_of({3})};
  const Arrays outputs = apply_custom(SumAndDifference{&log}, operands);
  expect(outputs[1], {1}, {2});
  CHECK(log == Log{"compiled 1", "run 1", "released"});
  expect(outputs[0], {1}, {8});

  log.clear();
  {
    const auto f = compile([&](const Arrays& xs) {
      const Arrays both = apply_custom(SumAndDifference{&log}, xs);
      return both[0] * both[1];
    });
    f(operands);
    expect(f(operands), {1}, {16});
    CHECK(log == Log{"compiled 0 1", "run 0", "run 1", "run 0", "run 1"});
  }
  CHECK(log.back() == "released");
  CHECK(log.size() == 6);
}

TEST_CASE("a stateful operator runs exactly once and is never merged") {
  int runs = 0;
  const Arrays first = apply_custom(Counter{&runs}, {});
  const Arrays second = apply_custom(Counter{&runs}, {});
  explain(first);
  CHECK(runs == 0);
  expect(first[0] + second[0] + first[0], {}, {3});
  expect(first[0] * 2, {}, {2});
  expect(first[1], {}, {-1});
  CHECK(runs == 2);
}

TEST_CASE("a stateful operator runs in every call of a compiled function") {
  int runs = 0;
  const auto f = compile([&](const Array& x) { return x * apply_custom(Counter{&runs}, {})[0]; });
  const Array ten(10.0F);
  expect(f(ten), {}, {10});
  expect(f(ten), {}, {20});
  CHECK(runs == 2);
}

TEST_CASE("an operator runs after its ordering dependencies, which are not its inputs") {
  Log log;
  Array a = vector_of({1});
  const Array early = logging(log, "early");
  const Array late = logging(log, "late", {early, defer(a) += 1});
  expect(late, {}, {1});
  CHECK(log == Log{"early", "late"});
  expect(a, {1}, {2});
}

TEST_CASE("an operator without outputs runs at once") {
  float seen = 0;
  const auto body = [&](CustomInputs inputs, CustomOutputs) { seen = inputs[0].span<float>()[0]; };
  CHECK(apply_custom(Scripted{"sink", {}, body}, {vector_of({1}) + 1}).empty());
  CHECK(seen == 2);
}

TEST_CASE("an output's shape may be known only after running") {
  const Array x = vector_of({0, 5, 0, 7});
  const Array positions = apply_custom(Nonzero{}, {x})[0];
  CHECK(occurrences(to_graphviz(positions), "(?)") == 1);
  CHECK(positions.shape() == Dims{2});
  expect(take(x, positions, 0), {2}, {5, 7});
  expect(apply_custom(Nonzero{}, {x * 0})[0] + 1, {0}, {});

  const auto f = compile([](const Array& y) { return apply_custom(Nonzero{}, {y - 5})[0]; });
  const Array earlier = f(x);
  expect(f(x * 0 + 5), {0}, {});
  expect(f(x + 5), {2}, {1, 3});
  expect(earlier, {3}, {0, 2, 3});
  expect_error([&] { compile([&](const Array& y) { return f(y) + 1; })(x); }, {"traced"});
}

TEST_CASE("forwarded memory is neither copied nor written, and is held while it is used") {
  auto memory = std::make_shared<std::vector<float>>(std::vector<float>{1, 2});
  const std::weak_ptr<std::vector<float>> watch = memory;
  const auto forward = [watch](CustomInputs, CustomOutputs outputs) {
    outputs[0].forward(watch.lock()->data(), {2}, watch.lock());
  };
  const Scripted source{"source", {{DType::float32, {2}, true, true}}, forward};
  expect(apply_custom(source, {})[0] + 1, {2}, {2, 3});
  expect(slice(apply_custom(source, {})[0], 1), {}, {2});
  expect(compile([](const Array& x) { return -x; })(eval(apply_custom(source, {})[0])), {2},
         {-1, -2});
  CHECK(*memory == std::vector<float>{1, 2});

  Array held = eval(apply_custom(source, {})[0]);
  const float* const address = memory->data();
  memory.reset();
  const auto inspect = [&](CustomInputs inputs, CustomOutputs) {
    CHECK(inputs[0].span<float>().data() == address);
  };
  apply_custom(Scripted{"inspect", {}, inspect}, {held});
  CHECK_FALSE(watch.expired());
  held = Array();
  CHECK(watch.expired());
}

TEST_CASE("an output with memory of its own copies what is forwarded") {
  std::vector<float> memory{1, 2};
  const auto body = [&](CustomInputs, CustomOutputs out) { out[0].forward(memory.data(), {2}); };
  const Array y = eval(apply_custom(Scripted{"source", {two_floats}, body}, {})[0]);
  memory[0] = 9;
  expect(y, {2}, {1, 2});
}

TEST_CASE("an operator's gradient and saved form are reachable, or an error names it") {
  const Array x = vector_of({1, 2});
  const Array y = scaled(x, 3);
  expect(operator_of(y).gradient({x}, {y}, {x}).at(0).value_or(Array()), {2}, {3, 6});
  expect_error([&] { operator_of(y).gradient({x}, {y}, {sum(x)}); }, {"scale", "()", "(2,)"});
  CHECK(operator_of(y).saved().name == "test.scale");
  CHECK(operator_of(y).saved().parameters == std::vector{std::byte{3}});

  const Array bare = apply_custom(Nonzero{}, {x})[0];
  expect_error([&] { operator_of(bare).gradient({x}, {bare}, {x}); }, {"nonzero", "no gradient"});
  expect_error([&] { operator_of(bare).saved(); }, {"nonzero", "no saved form"});
}

TEST_CASE("an operator that throws is named, and the graph stays usable") {
  bool fails = true;
  const auto body = [&](CustomInputs inputs, CustomOutputs outputs) {
    if (fails) throw std::runtime_error("not today");
    outputs[0].view<float, 1>() = inputs[0].view<float, 1>();
  };
  const Scripted flaky{"flaky", {two_floats}, body};
  Array a = vector_of({1, 2});
  const Array y = apply_custom(flaky, {defer(a) += 1})[0] * 2;
  const auto f = compile([&](const Array& x) { return apply_custom(flaky, {x})[0]; });
  expect_error([&] { eval(y); }, {"flaky", "not today"});
  expect_error([&] { f(a); }, {"flaky", "not today"});
  expect(a, {2}, {1, 2});
  fails = false;
  expect(y, {2}, {4, 6});
  expect(f(a), {2}, {2, 3});
}

TEST_CASE("an operator that breaks its own inference is named") {
  const auto attempt = [](const ArraySpec& spec, void (*misuse)(CustomOutput&)) {
    return [=] {
      const auto body = [&](CustomInputs, CustomOutputs outputs) { misuse(outputs[0]); };
      eval(apply_custom(Scripted{"faulty", {spec}, body}, {}));
    };
  };
  const ArraySpec unknown{.dtype = DType::float32, .shape_known = false};
  expect_error(attempt(two_floats, [](CustomOutput& out) { out.resize({3}); }),
               {"faulty", "(3,)", "(2,)"});
  expect_error(attempt(two_floats, [](CustomOutput& out) { out.span<double>(); }),
               {"faulty", "float32", "float64"});
  expect_error(attempt(two_floats, [](CustomOutput& out) { out.view<float, 2>(); }),
               {"faulty", "rank 2"});
  expect_error(attempt(two_floats, [](CustomOutput&) { throw 1; }), {"faulty"});
  expect_error(attempt(unknown, [](CustomOutput&) {}), {"faulty", "neither resized"});
  expect_error(attempt(unknown, [](CustomOutput& out) { out.span<float>(); }),
               {"faulty", "resized"});
  expect_error(attempt(unknown, [](CustomOutput& out) { out.resize({-1}); }),
               {"faulty", "negative"});
  expect_error(attempt({DType::float32, {-2}}, [](CustomOutput&) {}), {"faulty", "negative"});
  expect_error([] { apply_custom(Scale{2}, {}); }, {"scale", "takes 1", "0 were given"});
}

TEST_CASE("an operator's name stays text in Graphviz") {
  Log log;
  const std::string text = to_graphviz(logging(log, "a\"]; x -> y\n\\N &lt;\\"));
  CHECK(occurrences(text, R"([label="a\"]; x -> y \\N &amp;lt;\\"];)") == 1);
  CHECK(log.empty());
}
