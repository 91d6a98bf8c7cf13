// OnnxModel::save: a loaded model with other weights, which ONNX Runtime must run as weft does.

#include <doctest/doctest.h>

#include <chrono>
#include <filesystem>
#include <numbers>
#include <string>

#include <weft/io/npy.hpp>

#include "onnx/models.hpp"
#include "onnx/scripts.hpp"

namespace {

using namespace weft;
using test::check_refused, test::floats, test::ScratchFolder, test::TestModel, test::varied;
using Named = OnnxModel::Named;
using Proto = TestModel::Tensor;
namespace fs = std::filesystem;

TestModel new_model() {
  TestModel model;
  model.proto.set_ir_version(8);
  model.graph().set_name("main");
  return model.input("x", "N 2 4 4").output("y");
}

/// The normalizations share all but their biases, one gain is zero, and the last filters are plain.
TestModel network() {
  TestModel model = new_model();
  model.weight("gain", floats({3}, {2, 0, -1})).weight("mean", varied({3}, 1));
  model.weight("variance", floats({3}, {1, 2, 3})).weight("b", varied({3}, 2));
  model.weight("w1", varied({3, 2, 2, 3})).weight("b1", varied({3}, 3));
  model.weight("w2", varied({3, 3, 2, 1})).weight("b2", varied({3}, 4));
  model.weight("w3", varied({3, 3, 1, 2}));
  model.node("Conv", "x w1 b", "c1").node("BatchNormalization", "c1 gain b1 mean variance", "n1");
  model.node("Conv", "n1 w2", "c2").node("BatchNormalization", "c2 gain b2 mean variance", "n2");
  return model.node("Conv", "n2 w3 gain", "y");
}

/// With a weight of 16 bits, held in the field for integers.
TestModel narrow_network(int type) {
  TestModel model = new_model();
  Proto& weight = *model.graph().add_initializer();
  weight.set_name("w");
  weight.set_data_type(type);
  weight.add_dims(4);
  for (const int bits : {0x3C00, 0x4000, 0x3800, 0xBC00}) weight.add_int32_data(bits);
  model.node("Cast", "w", "wide").with("to", Proto::FLOAT);
  model.graph().mutable_node(0)->mutable_attribute(0)->set_type(::onnx::AttributeProto::INT);
  return model.node("Mul", "x wide", "y");
}

/// Every other initializer lies in "shared.bin", and so does a Constant's value.
fs::path with_external_data(const ScratchFolder& folder) {
  TestModel model = network();
  model.graph().mutable_node()->rbegin()->set_output(0, "c3");
  auto& value = *model.node("Constant", "", "k").graph().mutable_node()->rbegin()->add_attribute();
  value.set_name("value");
  value.set_type(::onnx::AttributeProto::TENSOR);
  *value.mutable_t() = TestModel().weight("k", varied({3, 1, 1})).graph().initializer(0);
  model.node("Add", "c3 k", "y");
  std::string data;
  const auto move_out = [&](Proto& tensor) {
    for (const auto& [key, text] : {std::pair<std::string, std::string>("location", "shared.bin"),
                                    {"offset", std::to_string(data.size())}}) {
      auto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(text);
    }
    data += tensor.raw_data();
    tensor.clear_raw_data();
    tensor.set_data_location(Proto::EXTERNAL);
  };
  move_out(*value.mutable_t());
  for (int k = 0; k < model.graph().initializer_size(); k += 2)
    move_out(*model.graph().mutable_initializer(k));
  folder.write("shared.bin", data);
  return folder.write("source.onnx", model.bytes());
}

Named tuned(const OnnxModel& model, double seed) {
  Named weights;
  for (const auto& [name, old] : model.weights())
    weights.emplace(name, cast<float>(old) + varied(old.shape(), seed) / 4);
  return weights;
}

Array result_of(const OnnxModel& model, Named weights = {}, Index batch = 2) {
  weights.emplace("x", varied({batch, 2, 4, 4}));
  return model(weights).at("y");
}

void check_computes(const fs::path& path, const Array& expected) {
  CHECK(test::largest_difference(result_of(load_onnx(path)), expected) < 1e-5);
}

TEST_CASE("save: ONNX Runtime computes what a call with the weights does, at any batch size") {
  const ScratchFolder sources, folder;
  const auto add = [&](const std::string& name, const OnnxModel& model, const Named& weights) {
    model.save(folder / (name + ".onnx"), weights);
    for (const Index batch : {1, 3}) {
      save_npy(folder / detail::join(name, ".", batch, ".x.npy"), varied({batch, 2, 4, 4}));
      save_npy(folder / detail::join(name, ".", batch, ".y.npy"), result_of(model, weights, batch));
    }
  };
  const auto add_tuned = [&](const std::string& name, const OnnxModel& model) {
    add(name, model, tuned(model, 1));
  };
  const OnnxModel folded = load_onnx(sources.write("plain.onnx", network().bytes()));
  add_tuned("folded", folded);
  add("unchanged", folded, {});
  add("one", folded, {{"b1", varied({3}, 9)}});
  add_tuned("unfolded", network().load({.fold_batch_norm = false, .keep_bytes = true}));
  add_tuned("float16", narrow_network(Proto::FLOAT16).load({.keep_bytes = true}));
  add_tuned("bfloat16", narrow_network(Proto::BFLOAT16).load({.keep_bytes = true}));
  add_tuned("external", load_onnx(with_external_data(sources)));

  // GELU absorbs the number that the last node reads too.
  TestModel gelu = new_model();
  gelu.weight("root", floats({}, {std::numbers::sqrt2})).weight("one", floats({}, {1}));
  gelu.weight("half", floats({}, {0.5})).weight("w", floats({}, {3}));
  gelu.node("Div", "x root", "a").node("Erf", "a", "b").node("Add", "b one", "c");
  gelu.node("Mul", "x c", "d").node("Mul", "d half", "e").node("Sum", "e w one", "y");
  add_tuned("gelu", gelu.load({.keep_bytes = true}));
  test::run_script("run_written_back.py", folder);
}

TEST_CASE("save: the source may be replaced again and again") {
  const ScratchFolder folder;
  bool is_external = false;
  SUBCASE("in one file") {}
  SUBCASE("with external data") { is_external = true; }
  const fs::path path =
      is_external ? with_external_data(folder) : folder.write("source.onnx", network().bytes());
  const OnnxModel model = load_onnx(path);
  for (const Named& weights : {tuned(model, 1), tuned(model, 2), Named{}}) {
    model.save(path, weights);
    check_computes(path, result_of(model, weights));
    // The data that it came with stays, and that of earlier saves goes.
    CHECK(folder.entry_count() == (is_external ? 3 : 1));
  }
}

TEST_CASE("save: a checkpoint that was renamed keeps its data") {
  const ScratchFolder folder;
  const OnnxModel model = load_onnx(with_external_data(folder));
  model.save(folder / "last.onnx", tuned(model, 1));
  fs::rename(folder / "last.onnx", folder / "best.onnx");
  for (const double seed : {2, 3}) model.save(folder / "last.onnx", tuned(model, seed));
  check_computes(folder / "best.onnx", result_of(model, tuned(model, 1)));
  check_computes(folder / "last.onnx", result_of(model, tuned(model, 3)));
}

TEST_CASE("save: the external data of a function's default attribute moves with the model") {
  const ScratchFolder folder, elsewhere;
  TestModel model = new_model();
  auto& function = *model.proto.add_functions();
  function.set_name("Offset");
  function.add_output("k");
  *function.add_node() = TestModel().node("Constant", "", "k").graph().node(0);
  ::onnx::AttributeProto fallback;
  fallback.set_name("value");
  fallback.set_type(::onnx::AttributeProto::TENSOR);
  auto& reference = *function.mutable_node(0)->add_attribute() = fallback;
  reference.set_ref_attr_name("value");

  Proto& tensor = *fallback.mutable_t();
  tensor = TestModel().weight("k", varied({4})).graph().initializer(0);
  folder.write("k.bin", tensor.raw_data());
  tensor.clear_raw_data();
  tensor.set_data_location(Proto::EXTERNAL);
  auto& location = *tensor.add_external_data();
  location.set_key("location");
  location.set_value("k.bin");
  // attribute_proto, which older protobuf types lack.
  function.GetReflection()->MutableUnknownFields(&function)->AddLengthDelimited(
      11, fallback.SerializeAsString());

  model.node("Offset", "", "k").node("Add", "x k", "y");
  load_onnx(folder.write("source.onnx", model.bytes())).save(elsewhere / "moved.onnx", {});
  CHECK(array_equal(result_of(load_onnx(elsewhere / "moved.onnx")),
                    varied({2, 2, 4, 4}) + varied({4})));
}

TEST_CASE("save: external data is as private as its model, and never parted from it") {
  const ScratchFolder folder, elsewhere;
  const fs::path path = with_external_data(folder);
  constexpr fs::perms own = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path, own);
  const OnnxModel model = load_onnx(path);
  fs::create_symlink(path, elsewhere / "link.onnx");
  check_refused("links to another folder", [&] { model.save(elsewhere / "link.onnx", {}); });
  model.save(path, tuned(model, 1));
  CHECK(fs::status(folder / "source.onnx.data").permissions() == own);
}

TEST_CASE("save: what is refused leaves every file as it was") {
  const ScratchFolder folder;
  const fs::path path = with_external_data(folder);
  const std::string before = folder.read("source.onnx") + folder.read("shared.bin");
  const OnnxModel model = load_onnx(path);
  const auto refuses = [&](const std::string& cause, const Named& weights) {
    check_refused(cause, [&] { model.save(path, weights); });
  };
  refuses("no weight 'x'", {{"x", varied({1, 2, 4, 4})}});
  refuses("no weight 'mean'", {{"mean", varied({3})}});
  refuses("'w1' must have shape (3, 2, 2, 3), not (2, 3, 2, 3)", {{"w1", varied({2, 3, 2, 3})}});
  refuses("'w3' must be float32, not float64", {{"w3", cast<double>(varied({3, 3, 1, 2}))}});
  check_refused("holds the external data", [&] { model.save(folder / "shared.bin", {}); });
  check_refused("No such file", [&] { model.save(folder / "absent/model.onnx", {}); });
  check_refused("keep_bytes", [&] { network().load().save(path, {}); });
  for (const char* const name : {"source.onnx", "shared.bin"}) {
    const auto written = fs::last_write_time(folder / name);
    fs::last_write_time(folder / name, written + std::chrono::seconds(1));
    refuses(std::string(name) + " has changed", {});
    fs::last_write_time(folder / name, written);
  }
  CHECK(folder.entry_count() == 2);
  CHECK(folder.read("source.onnx") + folder.read("shared.bin") == before);
}

TEST_CASE("save: a fold that cannot be repeated is refused, with the remedy") {
  const ScratchFolder folder;
  TestModel model = network();
  auto& function = *model.proto.add_functions();
  function.set_name("Layer");
  auto& call = *model.graph().mutable_node(0);
  *function.add_node() = call;
  *function.mutable_input() = call.input();
  *function.mutable_output() = call.output();
  call.set_op_type("Layer");
  check_refused("fold_batch_norm = false",
                [&] { model.load({.keep_bytes = true}).save(folder / "model.onnx", {}); });
  const OnnxModel unfolded = model.load({.fold_batch_norm = false, .keep_bytes = true});
  unfolded.save(folder / "model.onnx", tuned(unfolded, 1));
  CHECK(array_equal(result_of(load_onnx(folder / "model.onnx", {.fold_batch_norm = false})),
                    result_of(unfolded, tuned(unfolded, 1))));
}

}  // namespace
