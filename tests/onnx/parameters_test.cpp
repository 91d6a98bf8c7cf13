// Which of a model's weights are there to be trained.

#include <doctest/doctest.h>

#include <initializer_list>
#include <string>

#include "onnx/models.hpp"

using namespace weft;
using namespace weft::test;

namespace {

using Proto = ::onnx::TensorProto;

TestModel with_weights(std::initializer_list<const char*> names, const Dims& shape = {2}) {
  TestModel model;
  model.input("x", "N 2").output("y");
  for (const char* const name : names) model.weight(name, abs(varied(shape)));
  return model;
}

/// The parameters' names, then after a slash those of the other weights.
std::string parameters_of(const TestModel& source) {
  const OnnxModel model = source.load();
  std::string trained, others;
  for (const auto& [name, weight] : model.weights())
    (model.parameters().contains(name) ? trained : others) += name + " ";
  return trained + "/ " + others;
}

TestModel& from_runtime(TestModel& model) {
  model.graph().mutable_node()->rbegin()->set_domain("com.microsoft");
  ::onnx::OperatorSetIdProto& opset = *model.proto.add_opset_import();
  opset.set_domain("com.microsoft");
  opset.set_version(1);
  return model;
}

TEST_CASE("running statistics are weights, but no parameters") {
  TestModel model = with_weights({"gain", "bias", "mean", "variance"});
  model.node("Identity", "variance", "shared");
  model.node("BatchNormalization", "x gain bias mean shared", "y");
  CHECK(parameters_of(model) == "bias gain / mean variance ");
}

TEST_CASE("the scales and zero points of a quantization are no parameters") {
  TestModel fixed = with_weights({"bias", "in", "out"});
  fixed.node("QuantizeLinear", "x in", "q").node("DequantizeLinear", "q out", "r");
  CHECK(parameters_of(fixed.node("Add", "r bias", "y")) == "bias / in out ");

  TestModel dynamic = with_weights({"bias", "gain", "scale"}).input("w", "2 2", Proto::INT8);
  dynamic.node("Mul", "x gain", "h").node("DynamicQuantizeLinear", "h", "q s z");
  dynamic.node("MatMulInteger", "q w z", "i").node("Cast", "i", "sums").with("to", 1);
  dynamic.node("Mul", "s scale", "unit").node("Mul", "sums unit", "r").node("Add", "r bias", "p");
  CHECK(parameters_of(dynamic.node("Add", "p h", "y")) == "bias gain / scale ");

  TestModel blocks = with_weights({"bias", "scales", "zeros"}).input("w", "2 1 8", Proto::UINT8);
  blocks.node("MatMulNBits", "x w scales zeros", "r").with("K", 2).with("N", 2);
  from_runtime(blocks.with("block_size", 16)).node("Add", "r bias", "y");
  CHECK(parameters_of(blocks) == "bias / scales zeros ");
}

TEST_CASE("rotary tables are no parameters, but a table of positions is") {
  TestModel fused = with_weights({"cos", "sin", "places"}, {4, 1}).input("at", "1 N", Proto::INT64);
  fused.node("Gather", "places at", "p").node("Add", "x p", "h");
  CHECK(parameters_of(from_runtime(fused.node("RotaryEmbedding", "h at cos sin", "y"))) ==
        "places / cos sin ");

  TestModel spelled = with_weights({"frequencies", "gain"}).input("at", "N 1");
  for (const Index k : {0, 1, 2})
    spelled.node("Constant", "", detail::join("n", k)).with_list("value_ints", {k});
  spelled.node("Mul", "at frequencies", "angles").node("Cos", "angles", "cos");
  spelled.node("Sin", "angles", "sin").node("Mul", "x gain", "h");
  spelled.node("Slice", "h n0 n1 n1", "front").node("Slice", "h n1 n2 n1", "back");
  spelled.node("Neg", "back", "minus").node("Concat", "minus front", "turned").with("axis", 1);
  spelled.node("Mul", "h cos", "a").node("Mul", "turned sin", "b").node("Add", "a b", "y");
  CHECK(parameters_of(spelled) == "gain / frequencies ");
}

TEST_CASE("settings, and what no gradient reaches, are no parameters") {
  TestModel model = with_weights({"filler", "gain", "low", "threshold"}, {});
  model.node("Mul", "x gain", "h").node("Clip", "h low", "c").node("Less", "c threshold", "is_low");
  CHECK(parameters_of(model.node("Where", "is_low filler c", "y")) ==
        "gain / filler low threshold ");
}

}  // namespace
