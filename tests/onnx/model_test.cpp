// Calling, planning and differentiating imported models.

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <future>
#include <sstream>
#include <string>
#include <vector>

#include "onnx/models.hpp"
#include "onnx/scripts.hpp"
#include "ops/checks.hpp"
#include "support/allocations.hpp"

using namespace weft;
using namespace weft::test;

namespace {

using Named = OnnxModel::Named;
constexpr int int64 = ::onnx::TensorProto::INT64;

/// How often `word` occurs in the list of a plan's kernels.
int count_in(const Plan& plan, const std::string& word) {
  std::ostringstream stream;
  stream << plan;
  const std::string text = stream.str().substr(0, stream.str().find("\nrules"));
  int count = 0;
  for (std::size_t at = 0; (at = text.find(word, at)) != std::string::npos; ++at) ++count;
  return count;
}

/// Three layers of convolution, batch normalization and tanh, with a skip connection.
TestModel residual_network() {
  TestModel model;
  model.input("h0", "N 3 6 5").output("y");
  for (int layer = 0; layer < 3; ++layer) {
    const std::string k = std::to_string(layer);
    model.weight("w" + k, varied({3, 3, 3, 3}, layer) / 4).weight("v" + k, varied({3}, 9) + 2);
    for (const char* name : {"bias", "g", "b", "m"}) model.weight(name + k, varied({3}, name[1]));
    model.node("Conv", detail::join("h", k, " w", k, " bias", k), "c" + k)
        .with_list("pads", {1, 1, 1, 1})
        .node("BatchNormalization", detail::join("c", k, " g", k, " b", k, " m", k, " v", k),
              "n" + k)
        .node("Tanh", "n" + k, detail::join("h", layer + 1));
  }
  return model.node("Add", "h1 h3", "s").node("GlobalAveragePool", "s", "y");
}

/// Compares the gradient of sum(y * y) with central differences along one direction.
void check_gradient(const OnnxModel& model, const Named& inputs, const std::string& name) {
  CAPTURE(name);
  const Array at = inputs.contains(name) ? inputs.at(name) : model.weights().at(name);
  const Array slope = grad(sum(square(model.graph(inputs).at("y"))), {at})[0];
  const Array direction = sign(slope) + varied(at.shape(), 5) / 2;  // Steep, to outweigh rounding.
  const auto loss = [&](double step) {
    Named moved = inputs;
    moved[name] = at + step * direction;
    return item(sum(square(cast<double>(model(moved).at("y")))));
  };
  const double expected = (loss(0.002) - loss(-0.002)) / 0.004;
  CHECK(std::abs(expected) > 0.01);
  CHECK(item(sum(slope * direction)) == doctest::Approx(expected).epsilon(0.01).scale(0));
}

}  // namespace

TEST_CASE("symbolic extents are bound by each call, and shape computations fold away") {
  const OnnxModel model = TestModel()
                              .input("x", "N 2")
                              .input("b", "N")
                              .node("Shape", "b", "extents")
                              .node("Expand", "one extents", "ones")
                              .node("MatMul", "ones x", "y")
                              .weight("one", floats({}, {1}))
                              .output("y")
                              .load();
  CHECK(model.inputs()[0].shape.value_or(std::vector<OnnxExtent>(1))[0].symbol == "N");
  const Array x = floats({3, 2}, {1, 2, 3, 4, 5, 6});
  CHECK(numbers_of(model({{"x", x}, {"b", varied({3})}}).at("y")) == Numbers{9, 12});
  CHECK(numbers_of(model({{"x", floats({1, 2}, {7, 8})}, {"b", varied({1})}}).at("y")) ==
        Numbers{7, 8});
  CHECK(numbers_of(model({{"x", varied({0, 2})}, {"b", varied({0})}}).at("y")) == Numbers{0, 0});
  CHECK(count_in(model.explain({{"x", x}, {"b", varied({3})}}), " into ") == 1);

  check_refused("'N' is 2 in input 'b', but 3 in input 'x'",
                [&] { model({{"x", x}, {"b", varied({2})}}); });
  check_refused("(N, 2), not (3,)", [&] { model({{"x", varied({3})}, {"b", varied({3})}}); });
  check_refused("must be float32, not int64", [&] { model({{"x", x}, {"b", integers({1})}}); });
  check_refused("input 'b' is missing", [&] { model({{"x", x}}); });
}

TEST_CASE("an input that acts as axes gets a plan for each value, also from several threads") {
  const OnnxModel model = TestModel()
                              .input("x", "2 2")
                              .input("axes", "1", int64)
                              .node("ReduceSum", "x axes", "y")
                              .output("y")
                              .load({.cache_size = 2});
  const auto is_right = [&] {
    bool right = true;
    for (const Index axis : {0, 1, 0, -1, -2, 1}) {
      const double a = axis + 10.0;
      const Named inputs{{"x", floats({2, 2}, {a, 2, 3, 4})}, {"axes", integers({axis})}};
      right = right && numbers_of(model(inputs).at("y")) ==
                           (axis % 2 == 0 ? Numbers{a + 3, 6} : Numbers{a + 2, 7});
    }
    return right;
  };
  std::future<bool> other = std::async(std::launch::async, is_right);
  CHECK(is_right());
  CHECK(other.get());
  // The data stays an argument of the plan: it is not folded into it.
  CHECK(count_in(model.explain({{"x", varied({2, 2})}, {"axes", integers({0})}}), "sum") == 1);
  check_refused("ReduceSum 'y'", [&] { model({{"x", varied({2, 2})}, {"axes", integers({2})}}); });
}

TEST_CASE("an initializer is a default, also for what is computed from it") {
  const OnnxModel model = TestModel()
                              .input("x", "2")
                              .input("w", "2")
                              .weight("w", floats({2}, {1, 2}))
                              .node("Neg", "w", "n")
                              .node("Add", "x n", "y")
                              .output("y")
                              .load();
  CHECK(model.inputs()[1].is_optional);
  const Array x = floats({2}, {10, 20});
  for (int round = 0; round < 2; ++round) {
    CHECK(numbers_of(model({{"x", x}, {"w", floats({2}, {5, 6})}}).at("y")) == Numbers{5, 14});
    CHECK(numbers_of(model({{"x", x}}).at("y")) == Numbers{9, 18});
  }
}

TEST_CASE("plans share what is computed from weights alone") {
  const OnnxModel model = TestModel()
                              .input("x", "N")
                              .weight("w", floats({2}, {1, 2}))
                              .node("Neg", "w", "y")
                              .output("y")
                              .load();
  const auto address = [&](Index count) {
    const Array y = model({{"x", varied({count})}}).at("y");
    return detail::graph::evaluated(detail::graph::Handle::node(y)).address;
  };
  CHECK(address(1) == address(2));
}

TEST_CASE("a model on many lengths takes the memory of the longest") {
  const auto memory_for = [](Index first, Index last) {
    const OnnxModel model = TestModel()
                                .input("x", "N 4")
                                .node("Transpose", "x", "t")
                                .node("MatMul", "x t", "scores")
                                .node("Softmax", "scores", "shares")
                                .with("axis", 0)  // Attention would not hold its scores.
                                .node("MatMul", "shares x", "y")
                                .output("y")
                                .load();
    return support::allocations_of([&] {
      for (Index length = first; length <= last; ++length) {
        const Array y = model({{"x", full({length, 4}, 2, DType::float32)}}).at("y");
        CHECK(item(mean(y)) == doctest::Approx(2));
      }
    });
  };
  const auto longest = memory_for(1007, 1007);
  CHECK(longest.kept > 4'000'000);
  CHECK(memory_for(1000, 1007).peak < longest.peak * 3 / 2);
}

TEST_CASE("a gradient is refused where it would have to pass a model's call") {
  const OnnxModel model = residual_network().load();
  const Array x = varied({1, 3, 6, 5});
  const Array y = model({{"h0", x}}).at("y");
  for (const Array& input : {x, model.weights().at("w1")})
    checks::expect_error([&] { grad(sum(y) + sum(input), {input}); }, {"grad", "graph()"});
  const Array head = floats({}, {2});
  CHECK(item(grad(sum(y * head), {head})[0]) == doctest::Approx(item(sum(y))));
}

TEST_CASE("images stay NHWC between layers, and batch normalization is folded") {
  const Named inputs{{"h0", varied({2, 3, 6, 5})}};
  const OnnxModel folded = residual_network().load();
  const OnnxModel plain = residual_network().load({.fold_batch_norm = false});
  for (const OnnxModel& model : {folded, plain}) {
    CHECK(count_in(model.explain(inputs), "copy") == 1);
    CHECK(count_in(model.explain(inputs), "conv2d") == 3);
  }
  CHECK(count_in(folded.explain(inputs), "epilogue: map [add, tanh]") == 2);
  CHECK(count_in(folded.explain(inputs), "multiply") == 0);
  CHECK(count_in(plain.explain(inputs), "multiply") == 3);
  CHECK(largest_difference(folded(inputs).at("y"), plain(inputs).at("y")) < 1e-6);
}

TEST_CASE("an image becomes a sequence of tokens without a copy") {
  const OnnxModel model = TestModel()
                              .input("x", "1 1 4 4")
                              .input("shape", "3", int64)
                              .weight("w", varied({8, 1, 2, 2}))
                              .weight("p", varied({1, 9, 8}))
                              .node("Conv", "x w", "c")
                              .node("Reshape", "c shape", "r")
                              .node("Transpose", "r", "t")
                              .with_list("perm", {0, 2, 1})
                              .node("Add", "t p", "y")
                              .output("y")
                              .load();
  const Plan plan = model.explain({{"x", varied({1, 1, 4, 4})}, {"shape", integers({1, 8, -1})}});
  CHECK(count_in(plan, "copy") == 0);
  CHECK(count_in(plan, "epilogue: map [add]") == 1);
}

TEST_CASE("spelled-out layer normalization and GELU become one kernel each") {
  TestModel model;
  model.input("x", "3 8").weight("g", varied({8})).weight("b", varied({8}, 1)).output("y");
  model.weight("two", Array(2)).weight("e", Array(1e-5)).weight("root", Array(std::sqrt(2.0)));
  model.weight("one", Array(1)).weight("half", Array(0.5));
  model.node("ReduceMean", "x", "m").with_list("axes", {-1}).node("Sub", "x m", "c");
  model.node("Pow", "c two", "p").node("ReduceMean", "p", "v").with_list("axes", {-1});
  model.node("Add", "v e", "s").node("Sqrt", "s", "r").node("Div", "c r", "n");
  model.node("Mul", "n g", "t").node("Add", "t b", "h").node("Div", "h root", "d");
  model.node("Erf", "d", "f").node("Add", "f one", "a").node("Mul", "h a", "u");
  const OnnxModel loaded = model.node("Mul", "u half", "y").load();
  const Named inputs{{"x", varied({3, 8})}};
  for (const Plan& plan : {loaded.explain(inputs), explain(loaded.graph(inputs).at("y"))}) {
    CHECK(count_in(plan, "layer_norm") == 1);
    CHECK(count_in(plan, "[gelu]") == 1);
    CHECK(count_in(plan, " into ") == 2);
  }
  CHECK(loaded.weights().size() == 2);
  for (const char* name : {"x", "g", "b"}) check_gradient(loaded, inputs, name);
}

TEST_CASE("GELU is found in any grouping and order of its factors") {
  const Array x = varied({5});
  std::array<std::string, 3> factors{"a", "half", "x"};
  do {
    for (const bool is_swapped : {false, true}) {
      TestModel model;
      model.input("x", "5").weight("one", Array(1)).weight("half", Array(0.5)).output("y");
      model.weight("root", Array(is_swapped ? 0.7071068 : std::sqrt(2.0)));
      model.node(is_swapped ? "Mul" : "Div", is_swapped ? "root x" : "x root", "d");
      model.node("Erf", "d", "f").node("Add", is_swapped ? "one f" : "f one", "a");
      model.node("Mul", factors[0] + " " + factors[1], "u");
      model.node("Mul", is_swapped ? factors[2] + " u" : "u " + factors[2], "y");
      CHECK(count_in(model.load().explain({{"x", x}}), "[gelu]") == 1);
      CHECK(numbers_of(model.load()({{"x", x}}).at("y")) == numbers_of(gelu(x)));
    }
  } while (std::ranges::next_permutation(factors).found);
}

TEST_CASE("layer normalization is found over several axes of a transposed value") {
  const Array x = varied({4, 2, 3}), g = varied({4, 2}, 1), b = varied({4, 2}, 2);
  TestModel model;
  model.input("x", "4 2 3").weight("g", g).weight("b", b).weight("e", Array(0.25)).output("y");
  model.node("Transpose", "x", "h").with_list("perm", {2, 0, 1});
  for (const std::string k : {"1", "2"})
    model.node("ReduceMean", "h", "m" + k)
        .with_list("axes", {1, 2})
        .node("Sub", "h m" + k, "c" + k);
  model.node("Mul", "c2 c2", "p").node("ReduceMean", "p", "v").with_list("axes", {1, 2});
  model.node("Add", "e v", "s").node("Sqrt", "s", "r").node("Div", "c1 r", "n");
  const OnnxModel loaded = model.node("Mul", "g n", "t").node("Add", "b t", "y").load();
  const Plan plan = loaded.explain({{"x", x}});
  CHECK(count_in(plan, "layer_norm") == 1);
  CHECK(count_in(plan, "multiply") + count_in(plan, "add") == 0);
  const Array rows = transpose(reshape(x, {8, 3}));
  const Array expected = layer_norm(rows, reshape(g, {8}), reshape(b, {8}), 0.25);
  CHECK(numbers_of(loaded({{"x", x}}).at("y")) == numbers_of(expected));
  // A normalization that has another reader takes no gain, and so runs once.
  CHECK(count_in(model.output("n").load().explain({{"x", x}}), "layer_norm") == 1);
}

TEST_CASE("spelled-out log-softmax does not overflow") {
  TestModel model(11);
  model.input("x", "2").node("Exp", "x", "p").node("ReduceSum", "p", "s").with_list("axes", {0});
  const OnnxModel loaded = model.node("Log", "s", "l").node("Sub", "x l", "y").output("y").load();
  CHECK(numbers_of(loaded({{"x", floats({2}, {1000, 0})}}).at("y")) == Numbers{0, -1000});
}

TEST_CASE("attention runs without its scores, as an operator or as exporters spell it") {
  const auto blank = [] {
    TestModel model(23);
    return model.input("q", "1 4 40 8").input("k", "1 2 40 8").input("m", "40 40").output("y");
  };
  TestModel spelled = blank();
  spelled.weight("c", Array(2.0)).weight("zero", Array(0.0));
  spelled.node("Transpose", "q", "t").with_list("perm", {0, 1, 3, 2}).node("MatMul", "q t", "p");
  spelled.node("Div", "p c", "s").node("Add", "s m", "b").node("Softmax", "b", "w");
  spelled.node("IsNaN", "w", "n").node("Where", "n zero w", "z").node("MatMul", "z q", "y");
  const Named inputs{
      {"q", varied({1, 4, 40, 8})}, {"k", varied({1, 2, 40, 8})}, {"m", varied({40, 40})}};
  for (const TestModel& model : {spelled, blank().node("Attention", "q k k m", "y")}) {
    const Plan plan = model.load().explain(inputs);
    CHECK(count_in(plan, "attention of") == 1);
    CHECK(count_in(plan, "softmax") == 0);
  }
}

TEST_CASE("a formula that begins in the caller's graph is left as it is") {
  TestModel model;
  model.input("c", "3 8").weight("e", Array(0.25)).output("y");
  model.node("Mul", "c c", "p").node("ReduceMean", "p", "v").with_list("axes", {1});
  model.node("Add", "v e", "s").node("Sqrt", "s", "r").node("Div", "c r", "y");
  const Array x = varied({3, 8});
  const Named inputs{{"c", x - mean(x, Dims{1}, keepdims)}};
  CHECK(count_in(explain(model.load().graph(inputs).at("y")), "layer_norm") == 0);
  check_gradient(model.load(), inputs, "c");
}

TEST_CASE("gradients reach the inputs and the weights of a convolutional model") {
  const Named inputs{{"h0", varied({2, 3, 6, 5})}};
  const OnnxModel plain = residual_network().load({.fold_batch_norm = false});
  for (const char* name : {"h0", "w0", "g1", "bias2"}) check_gradient(plain, inputs, name);
  check_gradient(residual_network().load(), inputs, "w0");
}

TEST_CASE("Identity passes an empty optional on") {
  TestModel model;
  model.input("x", "").node("Optional", "", "none").node("Identity", "none", "same");
  model.node("OptionalHasElement", "same", "y").output("y", TestModel::Tensor::BOOL);
  CHECK(item(model.load()({{"x", floats({}, {1})}}).at("y")) == 0);
}

TEST_CASE("recurrent operators and counted loops are one scan, and have gradients") {
  TestModel body;
  body.input("i", "", int64).input("go", "").input("s", "").output("go").output("t");
  body.node("Mul", "s h", "p").node("LogSoftmax", "p", "t");
  const OnnxModel model = TestModel()
                              .input("x", "T 2 3")
                              .input("n", "", int64)
                              .weight("w", varied({1, 8, 3}, 1))
                              .weight("r", varied({1, 8, 2}, 2))
                              .node("LSTM", "x w r", "all h")
                              .node("Equal", "n n", "yes")
                              .node("Loop", "n yes h", "y")
                              .with_graph("body", body)
                              .output("y")
                              .load();
  const Named inputs{{"x", varied({7, 2, 3})}, {"n", Array(Index{4})}};
  CHECK(count_in(model.explain(inputs), "scan") == 2);
  for (const char* name : {"x", "w", "r"}) check_gradient(model, inputs, name);
}

TEST_CASE("a model is inlined into a compiled function") {
  const OnnxModel model = TestModel().input("x", "2").node("Mul", "x x", "y").output("y").load();
  const auto slope =
      compile([&](const Array& x) { return grad(sum(model({{"x", x}}).at("y")), {x})[0]; });
  CHECK(numbers_of(slope(floats({2}, {3, 4}))) == Numbers{6, 8});
  CHECK(numbers_of(slope(floats({2}, {5, 6}))) == Numbers{10, 12});
}

TEST_CASE("a shape may depend on the data of each call") {
  const OnnxModel model =
      TestModel().input("x", "N").node("NonZero", "x", "y").output("y", int64).load();
  for (const std::size_t size : {4U, 400U, 4U}) {
    Numbers values(size);
    for (const std::size_t position : {3U, 1U}) {
      values[position] = 0.5;
      const Array y = model({{"x", floats({std::ssize(values)}, values)}}).at("y");
      CHECK(numbers_of(y) == (position == 3 ? Numbers{3} : Numbers{1, 3}));
    }
  }
}

TEST_CASE("weft-run, as a user runs it") {
  INFO("WEFT_RUN must name the program");
  run_script("check_weft_run.py", ScratchFolder());
}
