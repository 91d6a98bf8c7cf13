// The operators that draw, against their distributions. Bounds are five standard errors or more.

#include <doctest/doctest.h>

#include <cmath>
#include <span>
#include <string>

#include <weft/onnx/passes/seeds.hpp>
#include <weft/onnx/reading/read.hpp>

#include <weft/nn.hpp>

#include "io/scratch_folder.hpp"
#include "onnx/models.hpp"

namespace {

using namespace weft;
using test::floats, test::TestModel;

constexpr Index count = 40000;

Array constant(double value) { return eval(full({count}, value, DType::float32)); }

TestModel& with_real(TestModel& model, const char* name, float value) {
  auto& attribute = *model.graph().mutable_node()->rbegin()->add_attribute();
  attribute.set_name(name);
  attribute.set_f(value);
  return model;
}

TEST_CASE("random operators have their distributions") {
  TestModel model;
  model.input("p", "N").output("n").output("u").output("b");
  model.node("RandomNormalLike", "p", "n");
  with_real(with_real(model, "mean", 3), "scale", 2);
  model.node("RandomUniform", "", "u").with_list("shape", {count});
  with_real(with_real(model, "low", -1), "high", 5);
  const auto drawn = model.node("Bernoulli", "p", "b").load()({{"p", constant(0.2)}});
  CHECK(std::abs(item(mean(drawn.at("n"))) - 3) < 0.05);
  CHECK(std::abs(item(stddev(drawn.at("n"))) - 2) < 0.05);
  CHECK(std::abs(item(mean(drawn.at("u"))) - 2) < 0.05);
  CHECK(std::abs(item(var(drawn.at("u"))) - 3) < 0.1);
  CHECK(std::abs(item(mean(drawn.at("b"))) - 0.2) < 0.01);
}

TEST_CASE("Multinomial draws classes by their weights, and never one without any") {
  TestModel model;
  model.input("x", "1 4").output("y", TestModel::Tensor::INT32);
  model.node("Multinomial", "x", "y").with("sample_size", count);
  const test::Numbers chances{0, 0.25, 0.75, 0};
  const Array y = model.load()({{"x", log(floats({1, 4}, chances)) + 500}}).at("y");
  for (const int k : {1, 2}) CHECK(std::abs(item(mean(y == k)) - chances[k]) < 0.012);
  CHECK(item(sum(y == 1 || y == 2)) == count);
}

TEST_CASE("Dropout in training mode scales what its mask keeps") {
  TestModel model;
  model.input("x", "N").input("on", "", TestModel::Tensor::BOOL).weight("r", floats({}, {0.75}));
  model.node("Dropout", "x r on", "y kept").output("y").output("kept", TestModel::Tensor::BOOL);
  const auto result = model.load()({{"x", constant(3)}, {"on", Array(true)}});
  CHECK(std::abs(item(mean(result.at("kept"))) - 0.25) < 0.012);
  CHECK(item(max(abs(result.at("y") - 12 * result.at("kept")))) == 0);
}

TEST_CASE("a Dropout that cannot train has no generator, so plans share what it passes on") {
  TestModel model;
  model.input("x", "N").input("on", "", TestModel::Tensor::BOOL).weight("r", floats({}, {0.5}));
  for (const char* const name : {"no", "yes"}) {
    auto& mode = *model.graph().add_initializer();
    mode.set_name(name);
    mode.set_data_type(TestModel::Tensor::BOOL);
    mode.add_int32_data(name == std::string("yes") ? 1 : 0);
  }
  model.node("Dropout", "x", "a").node("Dropout", "a r no", "b");
  model.node("Dropout", "b r yes", "c").node("Dropout", "c r on", "y").output("y");
  const std::string bytes = model.bytes();
  auto document = detail::onnx::read_document(std::as_bytes(std::span(bytes)));
  detail::onnx::seed_random_nodes(document, 0);
  for (const auto& node : document.main.nodes)
    CHECK((node.generator != nullptr) == (node.name == "c" || node.name == "y"));
}

TEST_CASE("draws are fresh for each call and node, and repeat from a seed") {
  TestModel model;
  model.weight("w", floats({4}, {0, 0, 0, 0})).output("a").output("b").output("seeded");
  model.node("RandomUniformLike", "w", "a").node("RandomUniformLike", "w", "b");
  with_real(model.node("RandomUniformLike", "w", "seeded"), "seed", 1);
  const OnnxModel loaded = model.load();
  const auto first = loaded({}), second = loaded({}), other = model.load({.seed = 1})({});
  CHECK(!array_equal(first.at("a"), first.at("b")));
  for (const char* const name : {"a", "seeded"})
    CHECK(!array_equal(first.at(name), second.at(name)));
  CHECK(array_equal(first.at("a"), model.load().graph({}).at("a")));
  CHECK(!array_equal(first.at("a"), other.at("a")));
  CHECK(array_equal(first.at("seeded"), other.at("seeded")));
}

TEST_CASE("a model draws afresh in a compiled function, even one that loads it") {
  TestModel model;
  model.input("x", "N").node("RandomNormalLike", "x", "y").output("y");
  const auto noise = compile([&](const Array& x) { return model.load()({{"x", x}}).at("y"); });
  const Array x = constant(0), first = noise(x);
  CHECK(std::abs(item(mean(first * noise(x)))) < 0.03);
}

TEST_CASE("a model that is loaded again draws on from a saved run") {
  TestModel source;
  source.input("x", "N").node("RandomNormalLike", "x", "a").node("RandomUniformLike", "x", "b");
  const OnnxModel first = source.node("Add", "a b", "y").output("y").load(), second = source.load();
  const OnnxModel::Named inputs{{"x", constant(0)}};
  const auto resumed = compile([&](const Array& x) { return second({{"x", x}}).at("y"); });
  CHECK(array_equal(first(inputs).at("y"), resumed(constant(0))));
  first(inputs);
  const test::ScratchFolder folder;
  save_training(folder.path() / "run", first.generators());
  load_training(folder.path() / "run", second.generators());
  CHECK(array_equal(first(inputs).at("y"), resumed(constant(0))));
}

TEST_CASE("a shape may follow from random values") {
  TestModel model;
  model.weight("p", floats({500}, test::Numbers(500, 0.5))).output("b");
  model.node("Bernoulli", "p", "b").node("NonZero", "b", "where");
  const OnnxModel loaded = model.output("where", TestModel::Tensor::INT64).load();
  for (int call = 0; call < 3; ++call) {
    const auto result = loaded({});
    CHECK(result.at("where").size() == item<Index>(sum(result.at("b") > 0)));
  }
}

}  // namespace
