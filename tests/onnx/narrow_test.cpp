// Quantized and 16-bit models: their kernels, their memory, and their graphs.

#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <sstream>
#include <string>
#include <utility>

#include "onnx/conformance.hpp"
#include "onnx/models.hpp"
#include "onnx/scripts.hpp"
#include "support/allocations.hpp"

namespace {

using namespace weft;

TEST_CASE("narrow models run on narrow kernels, and their graphs give the same values") {
  const test::ScratchFolder folder;
  test::run_script("narrow_cases.py", folder);
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    const std::filesystem::path& path = entry.path();
    const test::CaseResult result = test::run_case(path);
    INFO(result.name, ": ", result.reason);
    REQUIRE(result.verdict == test::CaseResult::Verdict::passed);
    const OnnxModel model = load_onnx(path / "model.onnx");
    const Array x = detail::onnx::read_tensor(path / "test_data_set_0/input_0.pb").array();
    const std::string wanted = result.name.substr(result.name.find('_') + 1);
    CHECK(std::ranges::any_of(model.explain({{"x", x}}).kernels, [&](const Plan::Kernel& kernel) {
      return kernel.description.find(wanted) != std::string::npos;
    }));
    const Array y = model({{"x", x}}).at("y");
    const OnnxModel saved = parse_onnx(serialize_onnx({{"x", x}}, model.graph({{"x", x}})));
    CHECK(item<bool>(all(saved({{"x", x}}).at("y") == y)));
    ++count;
  }
  CHECK(count > 45);
}

constexpr Index side = 512;

/// Adds a square matrix "w" of this type, whose bytes all have one value.
test::TestModel with_matrix(::onnx::TensorProto::DataType type, Index bits, char byte) {
  test::TestModel model;
  model.input("x", "N 512").output("y");
  ::onnx::TensorProto& w = *model.graph().add_initializer();
  w.set_name("w");
  w.set_data_type(type);
  w.add_dims(side);
  w.add_dims(side);
  w.set_raw_data(std::string(static_cast<std::size_t>(side * side * bits / 8), byte));
  return model;
}

TEST_CASE("narrow weights are held once, at their own width") {
  const auto check = [](const test::TestModel& source, Index bits, float weight) {
    support::start_counting();
    const OnnxModel model = source.load();
    for (const Index rows : {1, 2, 9}) {
      const Array y = model({{"x", full({rows, side}, 1, DType::float32)}}).at("y");
      CHECK(item(max(abs(y / (weight * side) - 1))) < 1e-6);
    }
    CHECK(support::stop_counting().kept < side * side * bits / 8 + 200'000);
  };
  test::TestModel halves = with_matrix(::onnx::TensorProto::FLOAT16, 16, 0x3C);
  check(halves.node("Cast", "w", "v").with("to", 1).node("MatMul", "x v", "y"), 16, 1.05859375F);

  test::TestModel bytes = with_matrix(::onnx::TensorProto::INT8, 8, 3);
  bytes.node("DynamicQuantizeLinear", "x", "q s z").node("MatMulInteger", "q w z", "i");
  check(bytes.node("CastLike", "i x", "r").node("Mul", "r s", "y"), 8, 3);

  test::TestModel nibbles = with_matrix(static_cast<::onnx::TensorProto::DataType>(22), 4, 0x33);
  nibbles.weight("s", test::floats({}, {0.5})).node("DequantizeLinear", "w s", "v");
  check(nibbles.node("MatMul", "x v", "y"), 4, 1.5);
}

/// Turns the matrix into filters of one tap, which `v` must be made from.
test::TestModel convolving(test::TestModel model) {
  for (int axis = 0; axis < 2; ++axis) model.graph().mutable_initializer(0)->add_dims(1);
  model.node("Constant", "", "axes").with_list("value_ints", {2, 3});
  return model.node("Unsqueeze", "x axes", "images").node("Conv", "images v", "y");
}

test::TestModel widening_halves() {
  return with_matrix(::onnx::TensorProto::FLOAT16, 16, 0x3C).node("Cast", "w", "v").with("to", 1);
}

TEST_CASE("filters stay narrow, and so do weights in graphs and compiled functions") {
  const auto check = [](const test::TestModel& source, Index bits, float weight) {
    support::start_counting();
    const OnnxModel model = source.load();
    const auto graph = [&](const Array& x) { return model.graph({{"x", x}}).at("y"); };
    const auto compiled = compile(graph);
    const Array x = eval(full({2, side}, 1, DType::float32));
    for (const Array& y : {model({{"x", x}}).at("y"), graph(x), Array(compiled(x))})
      CHECK(item(max(abs(y / (weight * side) - 1))) < 1e-6);
    CHECK(support::stop_counting().kept < side * side * bits / 8 + 200'000);
    for (const Plan& plan : {model.explain({{"x", x}}), explain(graph(x))}) {
      std::ostringstream text;
      text << plan;
      CHECK_MESSAGE(text.str().find("float32 (512, 512") == std::string::npos, text.str());
      CHECK_MESSAGE(text.str().find("float32 (1, 1, 512, 512") == std::string::npos, text.str());
    }
  };
  check(widening_halves().node("MatMul", "x v", "y"), 16, 1.05859375F);
  check(convolving(widening_halves()), 16, 1.05859375F);
  test::TestModel table = widening_halves().node("Cast", "x", "i").with("to", 7);
  table.node("ReduceMax", "i", "row").with_list("axes", {1}).node("Gather", "v row", "y");
  check(table, 16, 1.05859375F / side);
  test::TestModel nibbles = with_matrix(static_cast<::onnx::TensorProto::DataType>(22), 4, 0x33);
  nibbles.weight("s", test::floats({}, {0.5})).node("DequantizeLinear", "w s", "v");
  check(convolving(nibbles), 4, 1.5);
}

TEST_CASE("the gradient of a 16-bit weight is not rounded, wherever the graph is built") {
  constexpr float beyond_halves = 70'001;
  const Array x = eval(full({1, side}, 1, DType::float32));
  test::TestModel table = widening_halves().node("ArgMax", "x", "i").with("axis", 1);
  table.node("Gather", "v i", "y");
  // A pair is a model, and how many rows of its weight count.
  for (const auto& [source, rows] :
       {std::pair(widening_halves().node("MatMul", "x v", "y"), side),
        std::pair(convolving(widening_halves()), side), std::pair(table, Index{1})}) {
    const auto check = [&source = source, rows = rows](const auto& run) {
      const OnnxModel model = source.load();
      const Array w = model.weights().at("w");
      const Array g =
          run([&](const Array& in) { return sum(model.graph({{"x", in}}).at("y")); }, w);
      CHECK(item(sum(cast<double>(g))) == double{beyond_halves} * static_cast<double>(rows * side));
    };
    const auto gradient = [&](const Array& y, const Array& w) {
      return grad(y * beyond_halves, {w})[0];
    };
    check([&](const auto& f, const Array& w) { return gradient(f(x), w); });
    check([&](const auto& f, const Array& w) {
      return compile([&](const Array& in) { return gradient(f(in), w); })(x);
    });
    check([&](const auto& f, const Array& w) {
      const auto step = [&](const Arrays& total, const Arrays& now) {
        return std::pair{Arrays{total[0] + f(now[0])}, Arrays{}};
      };
      return gradient(scan(step, {full({}, 0, DType::float32)}, {expand_dims(x, 0)}).first[0], w);
    });
  }
}

TEST_CASE("a float32 weight that replaces a 16-bit one is rounded, but its gradient is not") {
  const OnnxModel model = widening_halves().node("MatMul", "x v", "y").load();
  const Array x = eval(full({1, side}, 1, DType::float32));
  const auto step = [&](const Array& w, const Array& factor) {
    const Array y = model.graph({{"x", x}, {"w", w}}).at("y");
    return Arrays{y, grad(sum(y) * factor, {w})[0]};
  };
  const auto compiled = compile(step);
  const Array w = eval(full({side, side}, 2049, DType::float32));
  for (const float beyond_halves : {1e-9F, 70'001.0F}) {
    const Array factor(beyond_halves);
    for (const Arrays& results : {step(w, factor), Arrays(compiled(w, factor))}) {
      CHECK(item<bool>(all(results[0] == 2048 * side)));
      CHECK(item<bool>(all(results[1] == factor)));
    }
  }
}

TEST_CASE("narrow layers share a plan, and keep their own weights") {
  const auto planning_for = [](int layers, bool in_bytes) {
    test::TestModel source;
    source.input("h0", "N 16").output(detail::join("h", layers));
    double factor = 1;
    for (int k = 0; k < layers; ++k) {
      const auto own = [&](const char* name) { return detail::join(name, k); };
      ::onnx::TensorProto& w = *source.graph().add_initializer();
      w.set_name(own("w"));
      w.set_data_type(in_bytes ? ::onnx::TensorProto::INT8 : ::onnx::TensorProto::BFLOAT16);
      for (int axis = 0; axis < 2; ++axis) w.add_dims(16);
      // Each weight is 1 or 2, whose bfloat16 is 0x3F80 or 0x4000.
      const std::string one = in_bytes ? "\x01" : "\x80\x3F";
      const std::string two = in_bytes ? "\x02" : std::string{'\0', '\x40'};
      for (int i = 0; i < 256; ++i) w.mutable_raw_data()->append(k % 3 == 0 ? one : two);
      factor *= k % 3 == 0 ? 16 : 32;
      const std::string next = detail::join("h", k + 1);
      if (in_bytes) {
        source.node("DynamicQuantizeLinear", own("h"), own("q") + own(" s") + own(" z"));
        source.node("MatMulInteger", own("q") + own(" w") + own(" z"), own("i"));
        source.node("Cast", own("i"), own("r"))
            .with("to", 1)
            .node("Mul", own("r") + own(" s"), next);
      } else {
        source.node("Cast", own("w"), own("v"))
            .with("to", 1)
            .node("MatMul", own("h") + own(" v"), next);
      }
    }
    const OnnxModel model = source.load();
    const auto call = [&](Index rows) {
      const Array x = eval(full({rows, 16}, 1, DType::float32));
      Array y;
      const auto count =
          support::allocations_of([&] { y = model({{"h0", x}}).begin()->second; }).count;
      CHECK(item(max(abs(y / factor - 1))) < 1e-5);
      return static_cast<double>(count);
    };
    call(1);
    const double with_planning = call(2);
    return with_planning - call(2);
  };
  for (const bool in_bytes : {false, true})
    CHECK(planning_for(24, in_bytes) < 1.1 * planning_for(18, in_bytes));
}

TEST_CASE("a weight that the caller widens gets its whole gradient") {
  test::TestModel source;
  source.input("x", "N 2").weight("w", test::varied({2, 2})).output("y");
  source.node("Constant", "", "i").with_list("value_ints", {1}).node("Gather", "w i", "row");
  source.node("Gemm", "x w", "p").with("transB", 1).node("Add", "p row", "y");
  const Array w = cast<float>(eval(cast<float16>(test::varied({2, 2}))));
  const Array y = source.load().graph({{"x", test::floats({1, 2}, {3, 5})}, {"w", w}}).at("y");
  CHECK(array_equal(grad(sum(y), {w})[0], test::floats({2, 2}, {3, 5, 4, 6})));
}

TEST_CASE("gradients pass through narrow products, and reach 16-bit weights") {
  const Array x = eval(full({2, side}, 1, DType::float32));
  test::TestModel halves = with_matrix(::onnx::TensorProto::FLOAT16, 16, 0x3C);
  const OnnxModel wide =
      halves.node("Cast", "w", "v").with("to", 1).node("MatMul", "x v", "y").load();
  const Array of_weights = grad(sum(wide.graph({{"x", x}}).at("y")), {wide.weights().at("w")})[0];
  CHECK(item<bool>(all(of_weights == 2)));

  test::TestModel bytes = with_matrix(::onnx::TensorProto::INT8, 8, 3);
  bytes.weight("s", test::floats({}, {0.5})).node("DequantizeLinear", "w s", "v");
  const OnnxModel narrow = bytes.node("MatMul", "x v", "y").load();
  const Arrays found = grad(sum(narrow.graph({{"x", x}}).at("y")), {x, narrow.weights().at("s")});
  CHECK(item<bool>(all(found[0] == 1.5 * side)));
  CHECK(item(found[1]) == 2 * 3 * side * side);
}

}  // namespace
