// Models on ever new lengths: segments and their shared plans.

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>

#include "onnx/decoders.hpp"
#include "onnx/models.hpp"
#include "onnx/scripts.hpp"
#include "ops/checks.hpp"
#include "support/allocations.hpp"

using namespace weft;
using namespace weft::test;
using namespace weft::test::decoders;

namespace {

/// h = tanh(h w + b), or with `negates` tanh(h w - b), where the sign is a node of its own.
TestModel perceptron(int layers, const std::string& rows, bool negates = false) {
  TestModel model;
  model.input("h0", rows + " 8").output(join("h", layers));
  for (int k = 0; k < layers; ++k) {
    model.weight(join("w", k), weight_of(k, 'w')).weight(join("b", k), varied({8}, k));
    model.node(negates ? "Neg" : "Identity", join("b", k), join("c", k));
    model.node("MatMul", join("h", k, " w", k), join("p", k));
    model.node("Add", join("p", k, " c", k), join("s", k));
    model.node("Tanh", join("s", k), join("h", k + 1));
  }
  return model;
}

Rows perceptron_of(Rows h, int layers, double sign) {
  for (int k = 0; k < layers; ++k) {
    const Numbers bias = numbers_of(varied({8}, k));
    h = times(h, rows_in(weight_of(k, 'w')));
    for (Numbers& row : h) {
      for (std::size_t i = 0; i < width; ++i) row[i] = std::tanh(row[i] + sign * bias[i]);
    }
  }
  return h;
}

}  // namespace

TEST_CASE("planning a new length takes no more for many layers than for few") {
  const auto planning_for = [](int layers) {
    Beam beam(decoder(layers).load(), layers, 40);
    const Array x = varied({1, 1, 8});
    beam.call(x);
    const auto step = [&](Beam copy) {
      return static_cast<double>(support::allocations_of([&] { copy.call(x); }).count);
    };
    const double with_planning = step(beam);
    return with_planning - step(beam);
  };
  const double few = planning_for(2);
  CHECK(few > 0);
  CHECK(planning_for(12) < 1.1 * few);
}

TEST_CASE("layers that share a plan keep their own weights, and their kernels") {
  constexpr int layers = 12;
  for (const bool negates : {false, true}) {
    const OnnxModel model = perceptron(layers, "N", negates).load();
    for (const Index count : {3, 5, 3}) {
      const Array x = varied({count, 8});
      const Array y = model({{"h0", x}}).at("h12");
      CHECK(distance(rows_in(y), perceptron_of(rows_in(x), layers, negates ? -1 : 1)) < tolerance);
    }
    const Named inputs{{"h0", varied({3, 8})}};
    const Plan cut = model.explain(inputs);
    const Plan whole = perceptron(layers, "3", negates).load().explain(inputs);
    CHECK(cut.temporaries.back().reason == "passed to a later segment");
    CHECK(std::ranges::equal(cut.kernels, whole.kernels, {}, &Plan::Kernel::description,
                             &Plan::Kernel::description));
    const Array zeros = full({8, 8}, 0, DType::float32);
    CHECK(numbers_of(model({{"h0", varied({1, 8})}, {"w11", zeros}}).at("h12"))[0] ==
          doctest::Approx(std::tanh((negates ? -1 : 1) * std::sin(12.0))));
  }
}

TEST_CASE("layers whose attributes differ do not share a plan") {
  TestModel model;
  model.input("h0", "N 1").output("h24");
  double expected = -1;
  for (int k = 0; k < 24; ++k) {
    model.weight(join("w", k), floats({1, 1}, {1 + k / 64.0}));
    model.node("MatMul", join("h", k, " w", k), join("p", k));
    model.node("LeakyRelu", join("p", k), join("h", k + 1));
    ::onnx::AttributeProto& alpha = *model.graph().mutable_node()->rbegin()->add_attribute();
    alpha.set_name("alpha");
    alpha.set_f(k % 2 == 0 ? 0.5F : 1.5F);
    expected *= (1 + k / 64.0) * static_cast<double>(alpha.f());
  }
  CHECK(item(model.load()({{"h0", floats({1, 1}, {-1})}}).at("h24")) == doctest::Approx(expected));
}

TEST_CASE("the branches of a merged decoder are cut too") {
  TestModel branch = decoder(2);
  TestModel model = branch;
  branch.graph().clear_input();
  branch.graph().clear_initializer();
  model.graph().clear_node();
  std::string outputs;
  for (::onnx::ValueInfoProto& output : *model.graph().mutable_output()) {
    output.set_name("outer_" + output.name());
    outputs += output.name() + " ";
  }
  TestModel other = branch;
  other.graph().mutable_node()->rbegin()->set_op_type("Sub");
  model.input("go", "1", ::onnx::TensorProto::BOOL).node("If", "go", outputs);
  const OnnxModel merged =
      model.with_graph("then_branch", branch).with_graph("else_branch", other).load();
  Beam beam(decoder(2).load(), 2, 20);
  CHECK(beam.feed(1, 0) < tolerance);
  Named inputs = beam.inputs;
  const Array expected = beam.model(inputs).at("x2");
  for (const bool go : {true, false}) {
    inputs["go"] = full({1}, go, DType::boolean);
    CHECK((largest_difference(merged(inputs).at("outer_x2"), expected) == 0) == go);
    const Plan plan = merged.explain(inputs);
    CHECK(std::ranges::count(plan.temporaries, "passed to a later segment",
                             &Plan::Temporary::reason) > 0);
  }
}

TEST_CASE("plans do not pile up the masks of many lengths") {
  TestModel model;
  model.input("x", "N 1").output("y").node("Shape", "x", "n").with("end", 1);
  model.node("Concat", "n n", "square").with("axis", 0).node("ConstantOfShape", "square", "zeros");
  const OnnxModel loaded = model.node("Exp", "zeros", "ones")
                               .node("Trilu", "ones", "mask")
                               .node("MatMul", "mask x", "y")
                               .load();
  const auto used = support::allocations_of([&] {
    for (Index length = 1000; length < 1012; ++length)
      CHECK(item(max(loaded({{"x", full({length, 1}, 1, DType::float32)}}).at("y"))) == length);
  });
  CHECK(used.kept < 20'000'000);
}
