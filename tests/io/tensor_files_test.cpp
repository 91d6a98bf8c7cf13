// What .npz and safetensors have in common: what is saved, files that change, and wrong files.

#include <doctest/doctest.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weft/graph.hpp>
#include <weft/io.hpp>
#include <weft/io/npz.hpp>
#include <weft/io/safetensors.hpp>

#include "io/npy_files.hpp"
#include "io/python.hpp"
#include "io/wrong_files.hpp"

namespace {

using namespace weft;
using namespace weft::test;
using doctest::Contains;
using Floats = std::vector<float>;
using Vector = Tensor<float, 1>;
namespace fs = std::filesystem;

Floats values_in(const TensorFile& file, const std::string& name) {
  return elements(file.load<float, 1>(name));
}

TEST_CASE("NamedTensors keep the values as they were added") {
  Vector w{1, 2};
  Floats foreign{1, 2};
  const auto owning = view(Vector{1, 2});
  NamedTensors added;
  for (const char* name : {"first", "second"}) {
    const Vector local{w(0), 10};
    added.add(name, w);
    added.add(std::string("local ") + name, local);
    w(0) += 2;
  }
  added.add("foreign", view(foreign.data(), {2}));
  added.add("owning", owning);
  const NamedTensors listed{{"w", w}};
  const NamedTensors mapped = std::map<std::string, Vector>{{"w", w}};
  w(0) = foreign[0] = owning(0) = -1;

  const ScratchFolder folder;
  save_npz(folder / "added", added);
  const TensorFile file = open_npz(folder / "added");
  for (const char* name : {"first", "foreign", "owning"})
    CHECK(values_in(file, name) == Floats{1, 2});
  CHECK(values_in(file, "second") == Floats{3, 2});
  CHECK(values_in(file, "local first") == Floats{1, 10});
  CHECK(values_in(file, "local second") == Floats{3, 10});
  for (const NamedTensors& tensors : {listed, mapped}) {
    save_safetensors(folder / "other", tensors);
    CHECK(values_in(open_safetensors(folder / "other"), "w") == Floats{5, 2});
  }
}

TEST_CASE("a list or a map that is saved at once is not copied") {
  const std::map<std::string, Vector> tensors{{"w", Vector{1, 2}}};
  const auto address = [](const detail::TensorsToSave& saved) {
    return saved.checked("")[0].values.address;
  };
  CHECK(address(tensors) == tensors.at("w").data());
  CHECK(address({{"w", tensors.at("w")}}) == tensors.at("w").data());
}

TEST_CASE("an open file may be replaced or deleted, and is refused once it is written to") {
  const ScratchFolder folder;
  for (const auto& [save, open] :
       {std::pair{&save_npz, +[](const fs::path& path) { return open_npz(path); }},
        {+[](const fs::path& path, const detail::TensorsToSave& x) { save_safetensors(path, x); },
         &open_safetensors}}) {
    save(folder / "other", {{"x", Vector{3, 4}}});
    const std::string other = folder.read("other");
    for (const std::string& bytes : {other, other + "longer", other.substr(0, 20)}) {
      save(folder / "x", {{"x", Vector{1, 2}}});
      const TensorFile file = open(folder / "x");
      folder.write("x", bytes);
      CHECK_THROWS_WITH_AS(file.load("x"), Contains("changed since it was opened"), Error);
      CHECK_THROWS_WITH_AS(file.map("x"), Contains("changed since it was opened"), Error);
    }

    save(folder / "x", {{"x", Vector{1, 2}}});
    const TensorFile file = open(folder / "x");
    fs::permissions(folder / "x", fs::perms::owner_all);
    save(folder / "x", {{"x", Vector{3, 4}}});
    fs::remove(folder / "x");
    CHECK(values_in(file, "x") == Floats{1, 2});
  }
}

TEST_CASE("a member's checksum is checked when it is mapped too") {
  const ScratchFolder folder;
  save_npz(folder / "x", {{"x", Vector{1, 2}}});
  std::string bytes = folder.read("x");
  bytes.replace(bytes.find(bytes_of({1.F, 2.F})), 4, bytes_of({7.F}));
  CHECK_THROWS_WITH(open_npz(folder.write("x", bytes)).map("x"), Contains("checksum is wrong"));
}

TEST_CASE("a loader says what a file of another format is") {
  const ScratchFolder folder;
  run_python(folder, R"(
import onnx, pickle, zipfile
from safetensors.numpy import save_file
np.save('x.npy', np.ones(2))
np.savez('x.npz', x=np.ones(2))
save_file({'x': np.ones(2)}, 'x.safetensors')
onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], 'g', [], [])), 'x.onnx')
open('x.pkl', 'wb').write(pickle.dumps({'x': np.ones(2)}))
with zipfile.ZipFile('x.pt', 'w') as archive:
    archive.writestr('x/data/0', bytes(10000))
    archive.writestr('x/data.pkl', pickle.dumps({}))
)");
  std::vector<WrongFile> files = wrong_files();
  files.insert(files.end(), {{folder.read("x.npy"), "with load_npy"},
                             {folder.read("x.npz"), "with load_npz"},
                             {folder.read("x.safetensors"), "with load_safetensors"},
                             {R"({"weight_map": {}})", "with load_safetensors"},
                             {folder.read("x.onnx"), "with load_onnx"},
                             {folder.read("x.pkl"), "a Python pickle"},
                             {folder.read("x.pt"), "a PyTorch checkpoint"}});
  const std::map<std::string, std::function<void(const fs::path&)>> loaders{
      {"with load_npy", [](const fs::path& path) { map_npy(path); }},
      {"with load_npz", [](const fs::path& path) { open_npz(path); }},
      {"with load_safetensors", [](const fs::path& path) { open_safetensors(path); }}};
  for (const WrongFile& file : files) {
    const fs::path path = folder.write("file", file.bytes);
    for (const auto& loader : loaders) {
      if (loader.first == file.words) {
        CHECK_NOTHROW(loader.second(path));
      } else {
        CHECK_THROWS_WITH_AS(loader.second(path), Contains(file.words.c_str()), Error);
      }
    }
  }
}

TEST_CASE("a safetensors file loads though its header's length looks like a signature") {
  const ScratchFolder folder;
  for (const std::string length : {"{", "\x80\x02", "PK", "\x1F\x8B\x08"}) {
    std::string bytes = length + std::string(8 - length.size(), '\0');
    std::size_t size = 0;
    bytes.copy(reinterpret_cast<char*>(&size), sizeof size);
    bytes += "{}" + std::string(size - 2, ' ');
    CHECK(load_safetensors(folder.write("x", bytes)).empty());
  }
}

TEST_CASE("an index loads its shards, which must lie in its folder as named or as resolved") {
  const ScratchFolder folder;
  fs::create_directories(folder / "blobs");
  fs::create_directories(folder / "snapshot/below");
  save_safetensors(folder / "blobs/1", {{"a", Vector{1}}, {"c", Vector{3}}}, {{"format", "pt"}});
  save_safetensors(folder / "snapshot/below/two", {{"b", Vector{2}}, {"unlisted", Vector{0}}});
  save_safetensors(folder / "outside", {{"a", Vector{1}}});
  fs::create_symlink("../blobs/1", folder / "snapshot/one");
  fs::create_symlink("../outside", folder / "snapshot/link");
  fs::create_symlink("../blobs/0", folder / "snapshot/index.json");
  folder.write("snapshot/pointer", lfs_pointer());
  const auto index = [&](const std::string& weight_map) {
    folder.write("blobs/0",
                 R"({"metadata": {"total_size": 12}, "weight_map": )" + weight_map + "}");
    return folder / "snapshot/index.json";
  };

  const TensorFile file = open_safetensors(index(R"({"a": "one", "b": "below/two", "c": "one"})"));
  CHECK(file.names() == std::vector<std::string>{"a", "b", "c"});
  CHECK(file.metadata() == Metadata{{"format", "pt"}});
  CHECK(values_in(file, "b") == Floats{2});
  CHECK(file.map<float, 1>("c")(0) == 3);
  CHECK(item(load_safetensors(folder / "snapshot/index.json").at("a")) == 1);
  folder.write("snapshot/below/two", "overwritten");
  CHECK_THROWS_WITH(file.load("b"), Contains("shard 'below/two': it has changed"));

  const std::pair<std::string, const char*> faults[] = {
      {R"({"a": "../outside"})", "outside the index's folder"},
      {R"({"a": "link"})", "outside the index's folder"},
      {R"({"a": ")" + (folder / "outside").string() + "\"}", "outside the index's folder"},
      {R"({"a": "absent"})", "shard 'absent': No such file"},
      {R"({"a": "pointer"})", "shard 'pointer': a Git LFS pointer"},
      {R"({"a": "index.json"})", "an index of shards, not a safetensors file"},
      {R"({"b": "one"})", "shard 'one': holds no tensor named 'b'"},
      {R"({"a": 1})", "the shard of 'a' must be a string"},
      {"[]", "without a 'weight_map'"},
      {"{", "invalid JSON"}};
  for (const auto& fault : faults)
    CHECK_THROWS_WITH_AS(load_safetensors(index(fault.first)), Contains(fault.second), Error);
}

}  // namespace
