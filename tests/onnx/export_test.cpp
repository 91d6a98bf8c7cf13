// Saved graphs beyond the table of operations: structure, custom operators, files and refusals.
#include <sys/resource.h>

#include <concepts>
#include <csignal>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "export_checks.hpp"
#include "graph/custom_operators.hpp"

using namespace weft;
using namespace weft::arrays;
using namespace weft::test;

namespace {

Array reals(const Dims& shape, unsigned seed) { return eval(sin(sample(shape, seed) + seed)); }

Array integers(const Dims& shape, std::initializer_list<double> values) {
  return array_of({shape, values}, DType::int64);
}

template <class Op>
struct Saved : Op {
  SavedOperator save() const { return {"test." + std::string(Op::name), {}}; }
};

void add_scale_loader() {
  add_loader("test.scale", [](std::span<const std::byte> bytes) {
    if (bytes.size() != 1) throw std::length_error("a factor is one byte");
    return Scale{static_cast<int>(bytes[0])};
  });
}

struct Halve {
  static constexpr std::string_view name = "halve";
  static constexpr OpKind kind = OpKind::map;
  float operator()(std::same_as<float> auto x) const { return x / 2; }
};

OnnxModel reloaded(const Named& inputs, const Named& outputs) {
  return parse_onnx(serialize_onnx(inputs, outputs));
}

}  // namespace

TEST_CASE("saved scans, checkpoints and contractions keep their values and gradients") {
  SavedGraphs saved;
  const Array h = reals({2, 3}, 1);
  const Array w = reals({3, 3}, 2);
  const Array xs = reals({4, 2, 3}, 3);
  const Named inputs{{"h", h}, {"w", w}, {"xs", xs}};
  const auto step = [&](const Arrays& carried, const Arrays& now) {
    const Array next = tanh(dot(carried[0], w) + now[0]);
    return std::pair{Arrays{next}, Arrays{sum(next, 1), carried[0]}};
  };
  for (const bool reversed : {false, true}) {
    const auto [last, stacked] = scan(step, {h}, {xs}, {.reversed = reversed});
    saved.add_with_gradients("scan", inputs, {{"last", last[0]}, {"sums", stacked[0]}});
  }
  const auto outer_step = [&](const Arrays& carried, const Arrays& /*now*/) {
    return std::pair{scan(step, carried, {xs * carried[0]}).first, Arrays{}};
  };
  saved.add_with_gradients("nested scans", inputs,
                           {{"last", scan(outer_step, {h}, {}, {.steps = 3}).first[0]}});
  const auto [unchanged, nothing] = scan(step, {h}, {slice(xs, range(0, 0))});
  saved.add_with_gradients("no steps", inputs, {{"last", unchanged[0]}, {"sums", nothing[0]}});
  const auto squares = [](const Arrays& /*carried*/, const Arrays& now) {
    return std::pair{Arrays{}, Arrays{square(now[0])}};
  };
  saved.add_with_gradients("no carry", {{"xs", xs}}, {{"y", scan(squares, {}, {xs}).second[0]}});

  const auto on_nothing = [](const Arrays& carried, const Arrays& now) {
    return std::pair{Arrays{carried[0] * 2 + sum(now[0]), -carried[1]}, now};
  };
  const auto [ends, copies] = scan(on_nothing, {h, sample({0})}, {sample({4, 0})});
  saved.add_with_gradients("empty values", {{"h", h}},
                           {{"h after", ends[0]}, {"carried", ends[1]}, {"stacked", copies[0]}});

  const Array transitions = integers({4, 2}, {0, 0, 0, 2, 1, 0, 0, 1});
  const Array rows = shift_reduce(
      transitions, xs, [&](const Array& x) { return dot(x, w); },
      [](const Array& left, const Array& right) { return tanh(left - right); });
  saved.add_with_gradients("shift_reduce", {{"t", transitions}, {"w", w}, {"xs", xs}},
                           {{"rows", rows}});

  const auto layer = checkpoint([&](const Array& x) { return tanh(dot(exp(x), w)); });
  saved.add_with_gradients("checkpoint", inputs, {{"y", layer(layer(xs)) * stop_gradient(h) + h}});
  saved.add_with_gradients("contractions", inputs,
                           {{"chain", einsum("tbi,ij,bj->t", xs, w, h)},
                            {"diagonal", einsum("ii->i", w)},
                            {"tensordot", tensordot(xs, h, {1, 2}, {0, 1})}});
  saved.check_in_onnx_runtime();
}

TEST_CASE("a network of ordinary layers is saved in standard operators alone") {
  const Array images = reals({2, 6, 6, 3}, 1);
  const Array filters = reals({3, 3, 3, 4}, 2);
  const Array w = reals({36, 5}, 3);
  const Array features =
      max_pool(relu(conv2d(images, filters, {.padding = Padding::same()})), {2, 2});
  const Array scores = softmax(dot(reshape(features, {2, -1}), w));
  const Named outputs{{"scores", scores}, {"best", argmax(scores, 1)}};
  const Named weights{{"filters", filters}, {"w", w}};
  eval(scores);

  const ScratchFolder folder;
  save_onnx(folder / "net.onnx", {{"images", images}}, outputs, {.weights = weights});
  run_script(folder,
             "-c \"import onnx; m = onnx.load('net.onnx'); assert not m.functions; "
             "assert [(o.domain, o.version) for o in m.opset_import] == [('', 20)]\"");

  const OnnxModel model = load_onnx(folder / "net.onnx");
  check_same(model.weights(), weights);
  check_same(gradients_of(model.graph({{"images", images}}), model.weights()),
             gradients_of(outputs, weights));
  // Having been evaluated, the scores still follow their input.
  CHECK(difference(model({{"images", images * 0}}).at("scores"),
                   full({2, 5}, 0.2, DType::float32)) == no_difference);
  check_same(
      reloaded({{"images", images}}, model.graph({{"images", images}}))({{"images", images}}),
      outputs);
}

TEST_CASE("the operations that only importing makes can be saved again") {
  const ScratchFolder folder;
  folder.write("script.py", R"(
import onnx
onnx.save(onnx.parser.parse_model('''<ir_version: 9, opset_import: ["": 20]>
main (float[3] x, int8[3] i) => (float[3] y) {
  half = Cast<to = 10>(x)
  rounded = Cast<to = 1>(half)
  slope = Tan(rounded)
  places = Cast<to = 7>(i)
  y = ScatterElements<reduction = "max">(x, places, slope)
}'''), 'imported.onnx')
)");
  run_script(folder, "script.py");
  const Array x = vector_of({0.1, 0.7, 1.3});
  const Named inputs{{"x", x}, {"i", vector_of({1, -3, 1}, DType::int32)}};
  SavedGraphs saved;
  const OnnxModel again =
      saved.add("imported", inputs, load_onnx(folder / "imported.onnx").graph(inputs));
  expect_error([&] { again({{"x", x}, {"i", vector_of({1, 256, 1}, DType::int32)}}); }, {"index"});
  saved.check_in_onnx_runtime();
}

TEST_CASE("any Array can be an input or an output, under any name") {
  const Array x = vector_of({1, 2});
  const Array middle = x * 10;
  const Array y = middle + eval(x + 1);
  const OnnxModel model = reloaded({{"v0", middle}}, {{"v1", y}, {"é \n", y}, {"same", middle}});
  const Named got = model({{"v0", vector_of({100, 200})}});
  expect(got.at("v1"), {2}, {102, 203});
  expect(got.at("é \n"), {2}, {102, 203});
  expect(got.at("same"), {2}, {100, 200});
}

TEST_CASE("a deep graph is saved without recursion, and always as the same bytes") {
  const Array x = vector_of({1});
  Array y = x;
  for (int i = 0; i < 20000; ++i) y = -y;
  CHECK(serialize_onnx({{"x", x}}, {{"y", y}}) == serialize_onnx({{"x", x}}, {{"y", y}}));
}

TEST_CASE("bad labels and transitions are still errors after loading") {
  const Array labels = integers({2}, {0, 2});
  for (const Array& y : {one_hot(labels, 3), cross_entropy(reals({2, 3}, 1), labels)}) {
    const OnnxModel model = reloaded({{"labels", labels}}, {{"y", y}});
    expect_error([&] { model({{"labels", integers({2}, {0, 3})}}); }, {"index"});
    expect_error([&] { model({{"labels", integers({2}, {-1, 0})}}); }, {"index"});
  }
  const Array t = integers({2, 1}, {0, 0});
  const Array rows = shift_reduce(
      t, reals({2, 1}, 1), [](const Array& x) { return x; },
      [](const Array& left, const Array& right) { return left - right; });
  const OnnxModel model = reloaded({{"t", t}}, {{"rows", rows}});
  expect_error([&] { model({{"t", integers({2, 1}, {0, 1})}}); }, {"index"});
  expect_error([&] { model({{"t", integers({2, 1}, {0, 3})}}); }, {"index"});
}

TEST_CASE("custom operators come back through their loaders") {
  static Log log;
  const Array x = vector_of({1, 0, 4});
  const Array scaled = apply_custom(Scale{3}, {x})[0];
  const Arrays both = apply_custom(Saved<SumAndDifference>{{&log}}, {scaled, x});
  const Array found = apply_custom(Saved<Nonzero>{}, {x}, {scaled})[0];
  const std::vector<std::byte> bytes =
      serialize_onnx({{"x", x}}, {{"scaled", scaled}, {"difference", both[1]}, {"found", found}});
  expect_error([&] { parse_onnx(bytes); },
               {"test.sum_and_difference", "test.nonzero", "add_loader"});

  add_scale_loader();
  add_loader("test.sum_and_difference", [](auto /*bytes*/) { return SumAndDifference{&log}; });
  add_loader("test.nonzero", [](auto /*bytes*/) { return Nonzero{}; });
  const OnnxModel model = parse_onnx(bytes);
  expect(model({{"x", x}}).at("found"), {2}, {0, 2});
  const Named got = model({{"x", vector_of({0, 5, 0})}});
  expect(got.at("difference"), {3}, {0, 10, 0});
  expect(got.at("found"), {1}, {1});
  expect(grad(sum(model.graph({{"x", x}}).at("scaled")), {x})[0], {3}, {3, 3, 3});

  const auto doubles = [](const Arrays& carried, const Arrays& /*now*/) {
    return std::pair{apply_custom(Scale{2}, carried), Arrays{}};
  };
  const Array looped = scan(doubles, {x}, {}, {.steps = 3}).first[0];
  expect(reloaded({{"x", x}}, {{"y", looped}})({{"x", x}}).at("y"), {3}, {8, 0, 32});
}

TEST_CASE("what cannot be saved is refused by name, all at once") {
  Log log;
  const Array x = vector_of({1, 2});
  const Array unused = vector_of({1, 2});
  const auto save = [](const Named& inputs, const Named& outputs) {
    return [=] { serialize_onnx(inputs, outputs); };
  };
  const Array y = apply_custom(SumAndDifference{&log}, {apply_op(Halve{}, x), x})[0];
  expect_error(save({{"x", x}, {"unused", unused}}, {{"y", y}}),
               {"serialize_onnx", "halve", "sum_and_difference", "no output depends on 'unused'"});
  expect_error(save({{"x", x}}, {}), {"no output"});
  expect_error(save({{"", x}}, {{"y", -x}}), {"empty"});
  expect_error(save({{"x", x}}, {{"x", -x}}), {"'x' is used twice"});
  expect_error(save({{"a", x}, {"b", x}}, {{"y", -x}}), {"'a' and 'b' are the same Array"});
  const Array tail = slice(x, range(1, none));
  expect_error(save({{"tail", tail}}, {{"y", as_strided(tail, {2}, {1}, 0)}}), {"as_strided"});
  expect_error(save({{"x", x}}, {{"y", apply_custom(Saved<Nonzero>{}, {x})[0] + 1}}), {"nonzero"});
  Array total = vector_of({0, 0});
  expect_error(save({{"x", x}}, {{"y", defer(total) += x}}), {"deferred"});
}

TEST_CASE("a value that was cut from an input is not saved as a constant, unless as a weight") {
  const Array x = vector_of({1, 2});
  const auto f = compile([](const Array& a) { return a * a; });
  const OnnxModel model = reloaded({{"x", x}}, {{"y", x * x}});
  for (const Array& cut : {f(x), eval(x * x), model({{"x", x}}).at("y"), eval(cast<int>(f(x * 1))),
                           eval(stop_gradient(x) * x)}) {
    const Named outputs{{"y", x + cut}};
    expect_error([&] { serialize_onnx({{"x", x}}, outputs); }, {"'x'", "constant", "weights"});
    const OnnxModel saved = parse_onnx(serialize_onnx({{"x", x}}, outputs, {{{"cut", cut}}}));
    expect(saved({{"x", vector_of({10, 20})}}).at("y"), {2}, {11, 24});
  }

  // Weights that were trained on the input are constants.
  Array w = vector_of({3, 3});
  w = eval(w - grad(sum(w * x), {w})[0]);
  expect(reloaded({{"x", x}}, {{"y", w * x}})({{"x", vector_of({10, 20})}}).at("y"), {2}, {20, 20});
}

TEST_CASE("a save that fails leaves the old file") {
  const ScratchFolder folder;
  const auto path = folder.write("model.onnx", "old");
  const Array x = sample({1000});
  expect_error([&] { save_onnx(path, {{"x", x}}, {{"y", apply_op(Halve{}, x)}}); }, {"halve"});

  rlimit before{};
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &before) == 0);
  const rlimit small{100, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  REQUIRE(::setrlimit(RLIMIT_FSIZE, &small) == 0);
  std::string message;
  try {
    save_onnx(path, {}, {{"y", x}});
  } catch (const Error& error) {
    message = error.what();
  }
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  CHECK(message.find("model.onnx") != std::string::npos);
  CHECK(folder.read("model.onnx") == "old");
  CHECK(folder.entry_count() == 1);
}

TEST_CASE("files of version 1 that weft did not write are read, and faulty ones refused") {
  add_scale_loader();
  const ScratchFolder folder;
  run_script(folder, script_named("export_version_1.py") + " .");
  const Named got = load_onnx(folder / "version_1.onnx")({});
  CHECK(got.size() == 32);
  for (const auto& entry : got) {
    INFO(entry.first);
    if (entry.first.ends_with(" expected")) continue;
    CHECK(difference(entry.second, got.at(entry.first + " expected")) == no_difference);
  }

  const auto load = [&](const std::string& name) {
    return [path = folder / (name + ".onnx")] { load_onnx(path); };
  };
  expect_error(load("later_version"), {"version 1000 of domain weft,", "later release"});
  expect_error(load("later_custom_version"), {"version 1000 of domain weft.custom"});
  expect_error(load("unknown_operator"), {"weft.sinc"});
  expect_error(load("unknown_attribute"), {"weft.expm1", "attribute base"});
  expect_error(load("missing_attribute"), {"weft.put", "axis is missing"});
  expect_error(load("attribute_of_another_kind"), {"weft.put", "axis must be an integer"});
  expect_error(load("short_list"), {"weft.im2col", "window must have 2 entries"});
  expect_error(load("few_inputs"), {"weft.mod", "takes 2 inputs"});
  expect_error(load("two_outputs"), {"weft.expm1", "one output"});
  expect_error(load("no_parameters"), {"test.scale", "parameters is missing"});
  expect_error(load("bad_parameters"), {"test.scale", "a factor is one byte"});
  expect_error(load("bad_after"), {"test.scale", "after is 2"});

  const auto run = [&](const std::string& name) {
    return [path = folder / (name + ".onnx")] { load_onnx(path)({}); };
  };
  expect_error(run("omitted_input"), {"mod", "input 2 is missing"});
  expect_error(run("float_indices"), {"put", "must be integers"});
  expect_error(run("no_groups"), {"conv2d", "groups = 0"});
  expect_error(run("negative_extent"), {"as_strided", "-1"});
  expect_error(run("huge_stride"), {"as_strided", "4611686018427387904"});
  expect_error(run("few_strides"), {"set_slice", "do not suit"});
  expect_error(run("part_outside"), {"add_to_slice", "ends past"});
  expect_error(run("part_overlaps"), {"set_slice", "overlaps itself"});
  expect_error(run("many_operands"), {"test.scale", "takes 1 inputs"});
}
