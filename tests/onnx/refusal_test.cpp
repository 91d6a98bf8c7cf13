// Models that are beyond weft, damaged or inconsistent.

#include <doctest/doctest.h>

#include <cstddef>
#include <filesystem>
#include <map>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "io/scratch_folder.hpp"
#include "io/wrong_files.hpp"
#include "onnx/models.hpp"

using namespace weft;
using namespace weft::test;

namespace {

using Proto = ::onnx::TensorProto;

TestModel layer() {
  return TestModel()
      .input("x", "2")
      .weight("w", floats({2}, {1, 2}))
      .node("Add", "x w", "y")
      .output("y");
}

Proto& weight_of(TestModel& model) { return *model.graph().mutable_initializer(0); }

/// Files and memory are read in different ways, so both must refuse it.
void check_not_loaded(const std::string& cause, const TestModel& model) {
  check_refused(cause, [&] { model.load(); });
  const ScratchFolder folder;
  check_refused(cause, [&] { load_onnx(folder.write("model.onnx", model.bytes())); });
}

TestModel with_external_weight(const std::string& location, const std::string& offset = "0") {
  TestModel model = layer();
  Proto& weight = weight_of(model);
  weight.clear_raw_data();
  weight.set_data_location(Proto::EXTERNAL);
  for (const auto& [key, value] : {std::pair{"location", location}, {"offset", offset}}) {
    auto& entry = *weight.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  return model;
}

/// A function from `a` to `b`, with the nodes of `body`.
::onnx::FunctionProto& add_function(TestModel& model, const std::string& name,
                                    const TestModel& body) {
  ::onnx::FunctionProto& function = *model.proto.add_functions();
  function.set_name(name);
  function.add_input("a");
  function.add_output("b");
  *function.mutable_node() = body.proto.graph().node();
  return function;
}

}  // namespace

TEST_CASE("all that is unsupported is listed at once, from subgraphs too") {
  const TestModel branch = TestModel().node("DeformConv", "x", "d").output("d");
  TestModel model;
  model.input("x", "2").input("text", "2", Proto::STRING).output("y");
  model.node("Frob", "x", "a").node("Frob", "a", "b").node("Relu", "b", "c").with("slope", 1);
  model.node("If", "c", "e").with_graph("then_branch", branch).node("Relu", "e", "y");
  model.graph().mutable_node(4)->set_domain("com.example");
  check_not_loaded(
      "not supported: attribute slope of Relu; element type string; operator DeformConv; operator "
      "Frob; "
      "operator com.example.Relu",
      model);

  TestModel later = layer();
  later.proto.mutable_opset_import(0)->set_version(99);
  check_not_loaded("not supported: opset 99", later);
}

TEST_CASE("a file that is cut anywhere is refused") {
  const ScratchFolder folder;
  const std::string whole = layer().bytes();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CAPTURE(size);
    check_refused("truncated", [&] { load_onnx(folder.write("cut", whole.substr(0, size))); });
    check_refused("truncated", [&] { parse_onnx(std::as_bytes(std::span(whole.data(), size))); });
  }
  check_refused("not ONNX", [&] { load_onnx(folder.write("text", "<html>Not found</html>")); });
  check_refused("not a regular file", [&] { load_onnx(folder.path()); });
  check_refused("absent.onnx", [&] { load_onnx(folder / "absent.onnx"); });
}

TEST_CASE("a damaged byte gives an Error or a model that runs") {
  TestModel model;
  model.input("x", "1 2 4 4").weight("w", varied({2, 2, 3, 3})).output("y");
  model.node("Conv", "x w", "c").with_list("pads", {1, 1, 1, 1}).with("group", 1);
  model.node("MaxPool", "c", "p").with_list("kernel_shape", {2, 2}).with_list("strides", {2, 1});
  model.node("Transpose", "p", "t").with_list("perm", {0, 2, 3, 1});
  model.node("Concat", "t t", "j").with("axis", 1).node("Softmax", "j", "y").with("axis", 2);
  const ScratchFolder folder;
  const OnnxModel::Named inputs{{"x", varied({1, 2, 4, 4})}};
  std::mt19937 random(6);
  int refusals = 0;
  constexpr int rounds = 1000;
  for (int round = 0; round < rounds; ++round) {
    std::string bytes = model.bytes();
    bytes[random() % bytes.size()] = static_cast<char>(random() % (round % 2 == 0 ? 8 : 256));
    const auto use = [&] { load_onnx(folder.write("damaged", bytes))(inputs); };
    refusals += refusal_of(use) != "nothing was refused" ? 1 : 0;
  }
  CHECK(refusals > 0);
  CHECK(refusals < rounds);
}

TEST_CASE("nodes may come in any order, but not in a cycle") {
  TestModel model;
  model.input("x", "2").node("Neg", "a", "y").output("y");
  const OnnxModel unsorted = TestModel(model).node("Add", "x x", "a").load();
  CHECK(numbers_of(unsorted({{"x", floats({2}, {1, 2})}}).at("y")) == Numbers{-2, -4});

  check_not_loaded("cycle through Neg 'y'", TestModel(model).node("Add", "x y", "a"));
  const TestModel branch = TestModel().node("Neg", "y", "z").output("z");
  check_not_loaded("cycle",
                   TestModel(model).node("If", "x", "a").with_graph("then_branch", branch));

  ::onnx::FunctionProto& function = *model.node("Again", "x", "a").proto.add_functions();
  function.set_name("Again");
  function.add_input("x");
  function.add_output("a");
  *function.add_node() = model.graph().node(1);
  check_not_loaded("function 'Again' is in a cycle of calls", model);

  function.mutable_node(0)->set_op_type("Abs");
  CHECK(numbers_of(model.load()({{"x", floats({2}, {-1, 2})}}).at("y")) == Numbers{-1, -2});
}

TEST_CASE("an inconsistent graph is refused") {
  check_not_loaded("'ghost' is used, but is no input", layer().node("Neg", "ghost", "z"));
  check_not_loaded("'ghost' is used, but is no input", layer().output("ghost"));
  check_not_loaded("'y' is defined more than once", layer().node("Neg", "x", "y"));
  check_not_loaded("'w' is defined more than once", layer().weight("w", varied({2})));
  check_not_loaded("input 'x' is repeated", layer().input("x", "2"));
  check_not_loaded("at most 1 inputs", layer().node("Neg", "x x", "z"));
  check_not_loaded("input 'w' is int64, but its initializer is float32",
                   layer().input("w", "2", Proto::INT64));

  const auto check_not_run = [](const std::string& cause, const TestModel& model) {
    check_refused(cause, [&] { model.load()({{"x", varied({2})}}); });
  };
  check_not_run("Add 'z': broadcasting",
                layer().weight("v", varied({3})).node("Add", "x v", "z").output("z"));
  check_not_run("Add 'z': input 2 is missing", layer().node("Add", "x", "z").output("z"));
  check_not_run("'z' is declared as int64, but is float32",
                layer().node("Neg", "x", "z").output("z", Proto::INT64));
  check_not_run("attribute axis must be an integer",
                layer().node("Softmax", "x", "z").with_list("axis", {0}).output("z"));
}

TEST_CASE("sizes are checked against the data before anything is allocated") {
  TestModel model = layer();
  Proto& weight = weight_of(model);
  weight.set_dims(0, Index{1} << 40);
  check_not_loaded("tensor 'w': float32 of shape (1099511627776,) needs 4398046511104 bytes",
                   model);
  TestModel widest = model;
  weight_of(widest).set_data_type(Proto::COMPLEX128);
  weight_of(widest).set_dims(0, Index{1} << 56);
  check_not_loaded("needs 1152921504606846976 bytes", widest);
  weight.clear_raw_data();
  weight.add_float_data(1);
  check_not_loaded("needs 1099511627776 values, but has 1", model);
  weight.add_dims(Index{1} << 40);
  check_not_loaded("more than 2^56 elements", model);
  weight.set_dims(0, -1);
  check_not_loaded("negative extent", model);

  const ScratchFolder folder;
  check_refused("268435455 bytes at offset 5 lie beyond the end of the file",
                [&] { load_onnx(folder.write("claim", "\x3A\xFF\xFF\xFF\x7F")); });
}

TEST_CASE("external data must lie in or below the model's folder") {
  const ScratchFolder folder;
  TestModel inside = layer();
  const std::string bytes = "skip" + weight_of(inside).raw_data();
  std::filesystem::create_directories(folder / "model/below");
  folder.write("model/below/w.bin", bytes);
  const std::filesystem::path outside = folder.write("model.bin", bytes);
  std::filesystem::create_symlink(outside, folder / "model/link");
  std::filesystem::create_directory_symlink(folder.path(), folder / "model/up");
  const auto load = [&](const std::string& location, const std::string& offset = "4") {
    return load_onnx(folder.write("model/m.onnx", with_external_weight(location, offset).bytes()));
  };

  CHECK(numbers_of(load("below/w.bin").weights().at("w")) == Numbers{1, 2});
  for (const char* location :
       {"../model.bin", "below/../../model.bin", outside.c_str(), "link", "up/model.bin"}) {
    check_refused("outside the model's folder", [&] { load(location); });
  }
  check_refused("external data 'absent.bin'", [&] { load("absent.bin"); });
  check_refused("not a regular file", [&] { load("below"); });
  check_refused("not a file name", [&] { load(""); });
  check_refused("8 bytes at offset 5 lie beyond the file's 12", [&] { load("below/w.bin", "5"); });
  check_refused("is not a number of bytes", [&] { load("below/w.bin", "-1"); });
  check_refused("has no folder", [&] { with_external_weight("below/w.bin").load(); });
}

TEST_CASE("external data may lie in the model's folder as named or as resolved") {
  namespace fs = std::filesystem;
  const ScratchFolder folder;
  TestModel inside = layer();
  const std::string bytes = weight_of(inside).raw_data();
  fs::create_directories(folder / "blobs");
  fs::create_directories(folder / "snapshots/main");
  for (const char* name : {"blobs/1", "snapshots/main/beside", "snapshots/elsewhere"})
    folder.write(name, bytes);
  folder.write("snapshots/main/pointer", lfs_pointer());
  fs::create_symlink("../../blobs/0", folder / "snapshots/main/model.onnx");
  fs::create_symlink("../../blobs/1", folder / "snapshots/main/model.onnx_data");
  fs::create_symlink("../elsewhere", folder / "snapshots/main/link");
  const auto load = [&](const std::string& location) {
    folder.write("blobs/0", with_external_weight(location).bytes());
    return numbers_of(load_onnx(folder / "snapshots/main/model.onnx").weights().at("w"));
  };
  for (const char* location : {"model.onnx_data", "beside", "1"})
    CHECK(load(location) == Numbers{1, 2});
  for (const char* location : {"link", "../elsewhere", "../../blobs/1"})
    check_refused("outside the model's folder", [&] { load(location); });
  check_refused("'pointer': a Git LFS pointer", [&] { load("pointer"); });
}

TEST_CASE("no shape follows from an attribute whose data is absent") {
  const ScratchFolder folder;
  const auto graph_of = [&](TestModel model) {
    TestModel external = with_external_weight("absent.bin");
    weight_of(external).clear_dims();
    auto& value = *model.graph().mutable_node(0)->add_attribute();
    value.set_name("value");
    *value.mutable_t() = weight_of(external);
    const auto path = folder.write("model.onnx", model.input("x", "").output("y").bytes());
    return load_onnx(path, {.allow_absent_weights = true}).graph({{"x", floats({}, {1})}});
  };
  const TestModel constant = TestModel().node("Constant", "", "k");
  CHECK(graph_of(TestModel(constant).node("Add", "x k", "y")).at("y").rank() == 0);
  check_refused("Range 'y': it needs the values of weights",
                [&] { graph_of(TestModel(constant).node("Range", "x k x", "y")); });
  check_refused("ConstantOfShape 'y': it needs its attribute 'value'", [&] {
    graph_of(TestModel().node("ConstantOfShape", "s", "y").node("Shape", "x", "s"));
  });
}

TEST_CASE("an absent weight that is too large to stand in for is named") {
  const ScratchFolder folder;
  for (const auto type : {Proto::FLOAT, Proto::INT16, Proto::BOOL}) {
    TestModel model = with_external_weight("absent.bin");
    weight_of(model).set_data_type(type);
    weight_of(model).clear_dims();
    weight_of(model).add_dims(Index{1} << 56);
    check_refused("tensor 'w': a stand-in of", [&] {
      load_onnx(folder.write("model.onnx", model.bytes()), {.allow_absent_weights = true});
    });
  }
}

TEST_CASE("a file that is no model is named for what it is") {
  const ScratchFolder folder;
  std::vector<WrongFile> files = wrong_files();
  files.insert(files.end(), {{R"({"metadata": {}, "weight_map": {}})", "an index of shards"},
                             {std::string("\2\0\0\0\0\0\0\0{}", 10), "with load_safetensors"},
                             {"\x93NUMPY and so on", "with load_npy"}});
  for (const WrongFile& file : files) {
    check_refused(file.words, [&] { load_onnx(folder.write("model.onnx", file.bytes)); });
    check_refused(file.words, [&] { parse_onnx(std::as_bytes(std::span(file.bytes))); });
  }
}

TEST_CASE("an index out of range throws, and the model stays usable") {
  const OnnxModel model = TestModel()
                              .input("i", "1", Proto::INT64)
                              .weight("w", floats({2}, {1, 2}))
                              .node("Gather", "w i", "y")
                              .output("y")
                              .load();
  check_refused("out of range", [&] { model({{"i", integers({2})}}); });
  CHECK(numbers_of(model({{"i", integers({-1})}}).at("y")) == Numbers{2});
}

TEST_CASE("a subgraph cannot give an input that its function's call left out") {
  const TestModel branch = TestModel().output("spare");
  TestModel model;
  model.input("x", "2").node("F", "x", "y").output("y");
  add_function(model, "F", TestModel().node("If", "a", "b").with_graph("then_branch", branch))
      .add_input("spare");
  check_not_loaded("output 'spare' is an input that a function's call leaves out", model);
}

TEST_CASE("a small file cannot multiply through its functions") {
  const auto name = [](int level) { return "F" + std::to_string(level); };
  const auto refer = [](TestModel& body, const char* attribute) {
    auto& reference = *body.graph().mutable_node()->rbegin()->add_attribute();
    reference.set_name(attribute);
    reference.set_ref_attr_name("given");
  };
  constexpr int levels = 16;
  TestModel model;
  model.input("x", "2").node(name(0), "x", "y").output("y");

  SUBCASE("by a graph that each call uses several times and passes on") {
    model.with_graph("given", TestModel().node("Neg", "x", "z").output("z"));
    TestModel uses;
    for (const char* output : {"p", "q", "b"}) {
      refer(uses.node("If", "a", output), "then_branch");
      refer(uses, "else_branch");
    }
    add_function(model, name(levels), uses);
    uses.graph().mutable_node(2)->set_output(0, "r");
    uses.output("r");
    for (int level = 0; level < levels; ++level)
      add_function(model, name(level),
                   TestModel().node(name(level + 1), "a", "b").with_graph("given", uses));
    check_refused("more than 2^20 nodes and values", [&] { model.load(); });
  }
  SUBCASE("by few nodes that are large") {
    for (int level = 0; level < levels; ++level) {
      const std::string next = name(level + 1);
      add_function(model, name(level), TestModel().node(next, "a", "t").node(next, "t", "b"));
    }
    add_function(model, name(levels), TestModel().node("Neg", "a", "b"))
        .add_input(std::string(std::size_t{1} << 20U, 'n'));
    check_refused("functions that inline to over 256 MiB", [&] { model.load(); });
  }
}

TEST_CASE("a field number that protobuf would cut short is refused") {
  const ScratchFolder folder;
  const std::string graph("\x3A\x06\xAA\x80\x80\x80\x10\x00", 8);  // It has field 2^29 + 5.
  check_refused("no valid protobuf field",
                [&] { load_onnx(folder.write("tag", graph + layer().bytes())); });
}

TEST_CASE("sequences do not nest") {
  TestModel model;
  model.input("x", "2").node("SequenceConstruct", "x", "s").node("SequenceMap", "s", "t");
  model.with_graph("body", TestModel().input("item", "2").node("Identity", "s", "r").output("r"));
  model.node("SequenceLength", "t", "y").output("y", Proto::INT64);
  check_refused("its body must give tensors", [&] { model.load()({{"x", varied({2})}}); });
}

TEST_CASE("ONNX Runtime's operators refuse the settings on which it differs from the standard") {
  const auto loaded = [](TestModel model) {
    model.graph().mutable_node(0)->set_domain("com.microsoft");
    ::onnx::OperatorSetIdProto& opset = *model.proto.add_opset_import();
    opset.set_domain("com.microsoft");
    opset.set_version(1);
    return model.load();
  };
  TestModel pool;
  pool.input("x", "1 1 3", Proto::UINT8).input("z", "", Proto::UINT8).output("y", Proto::UINT8);
  pool.weight("s", floats({}, {1})).node("QLinearAveragePool", "x s z s z", "y");
  pool.with_list("kernel_shape", {2}).with_list("strides", {2}).with("ceil_mode", 1);
  const OnnxModel::Named levels{{"x", full({1, 1, 3}, 7, DType::uint8)},
                                {"z", full({}, 0, DType::uint8)}};
  CHECK(numbers_of(loaded(pool)(levels).at("y")) == Numbers{7, 7});
  check_refused("ceil_mode with count_include_pad",
                [&] { loaded(pool.with("count_include_pad", 1)); });

  TestModel causal;
  causal.input("q", "1 2 4")
      .input("k", "1 N 4")
      .output("y")
      .node("MultiHeadAttention", "q k k", "y");
  const OnnxModel model = loaded(causal.with("num_heads", 2).with("unidirectional", 1));
  const auto with_keys = [&](Index count) {
    return model({{"q", varied({1, 2, 4})}, {"k", varied({1, count, 4})}}).at("y");
  };
  CHECK(with_keys(2).shape() == Dims{1, 2, 4});
  for (const Index count : {1, 3})
    check_refused("another number of new keys than queries", [&] { with_keys(count); });
}

TEST_CASE("a misspelt output or weight is named, with those that there are") {
  const OnnxModel model = layer().load();
  const OnnxModel::Named inputs{{"x", varied({2})}};
  const char* const message = "at: the model gave nothing named 'logit'; it gave 'y'";
  CHECK_THROWS_WITH_AS(model(inputs).at("logit"), message, std::out_of_range);
  CHECK_THROWS_WITH_AS(model.graph(inputs).at("logit"), message, std::out_of_range);
  CHECK_THROWS_WITH(model.weights().at("v"), doctest::Contains("'v'; it gave 'w'"));
  auto outputs = model(inputs);
  const std::map<std::string, Array> plain = outputs;
  outputs = inputs;
  CHECK((plain.contains("y") && outputs.contains("x")));
  outputs = {{"z", varied({2})}};
  CHECK(outputs.at("z").size() == 2);
}

TEST_CASE("scales cannot add axes to a quantized convolution") {
  TestModel model;
  model.input("x", "1 1 1 1", Proto::UINT8).input("zero", "", Proto::UINT8);
  model.weight("one", floats({}, {1})).weight("wide", floats({2, 1, 1, 1, 1}, {1, 2}));
  model.node("QLinearConv", "x wide zero x one zero one zero", "y").output("y", Proto::UINT8);
  const OnnxModel::Named inputs{{"x", full({1, 1, 1, 1}, 1, DType::uint8)},
                                {"zero", full({}, 0, DType::uint8)}};
  check_refused("scales and zero points do not suit", [&] { model.load()(inputs); });
}

TEST_CASE("a dilation over images without rows overflows no stride") {
  constexpr Index most = Index{1} << 28;
  TestModel model;
  model.input("x", "1 1 0 N").node("MaxPool", "x", "y").with_list("kernel_shape", {2, 1});
  model.with_list("dilations", {most, 1}).with_list("strides", {most, 1}).output("y");
  auto& padding = *model.graph().mutable_node(0)->add_attribute();
  padding.set_name("auto_pad");
  padding.set_s("SAME_UPPER");
  const Dims shape{1, 1, 0, Index{1} << 40};
  CHECK(model.load().graph({{"x", full(shape, 0, DType::float32)}}).at("y").shape() == shape);
}
