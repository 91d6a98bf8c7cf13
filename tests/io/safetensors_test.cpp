#include <doctest/doctest.h>

#include <cstdint>
#include <string>
#include <vector>

// Before <weft/graph.hpp>, since the other tests have the other order.
#include <weft/io/safetensors.hpp>

#include <weft/graph.hpp>

#include "io/archives.hpp"
#include "io/npy_files.hpp"
#include "io/python.hpp"

namespace {

using namespace weft;
using namespace weft::test;
using doctest::Contains;

const auto parse = [](const detail::BlobPtr& file) { return detail::safetensors::read(file); };

std::string file_with(const std::string& header, const std::string& data = "") {
  return bytes_of<std::uint64_t>({header.size()}) + header + data;
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" +
         offsets + "}";
}

/// The error from a file with these entries and eight bytes of data.
doctest::String error(const std::string& entries) {
  return error_from_bytes(parse, file_with("{" + entries + "}", "12345678"));
}

TEST_CASE("tensors of every dtype go from safetensors through weft and back") {
  const ScratchFolder folder;
  const std::string tensors = R"(
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
tensors = {np.dtype(c).name: np.arange(-7, 8).astype(c).reshape(3, 5) for c in '?bhiqBHIQefdF'}
tensors['complex64'] *= 1 - 2j
tensors.update({'0-d': np.array(2.5), 'empty': np.zeros((2, 0), 'f4'), '"\\\n</ü😀': np.ones(1)})
metadata = {'format': 'np', 'quote"': 'line\nbreak ü'}
)";
  run_python(folder, tensors + R"(
save_file(tensors, 'all.safetensors', metadata)
save_file({'x': np.ones(1)}, 'empty-metadata.safetensors', {})
save_file({}, 'none.safetensors')
)");
  const auto path = folder / "all.safetensors";
  const TensorFile file = open_safetensors(path);
  CHECK(file.shape("float16") == Dims{3, 5});
  CHECK(file.load<std::int8_t, 2>("int8")(0, 0) == -7);
  CHECK(load_safetensors(folder / "empty-metadata.safetensors").size() == 1);
  CHECK(load_safetensors(folder / "none.safetensors").empty());

  save_safetensors(folder / "loaded.out", load_safetensors(path), file.metadata());
  CHECK(mappings_of(path) == 0);
  NamedTensors mapped;
  for (const std::string& name : file.names()) mapped.add(name, file.map(name));
  CHECK(mappings_of(path) == 1);
  save_safetensors(folder / "mapped.out", mapped, file.metadata());
  save_safetensors(folder / "none.out", {});
  save_safetensors(folder / "narrow.out", {{"int8", file.load<std::int8_t, 2>("int8")},
                                           {"uint16", file.map<std::uint16_t, 2>("uint16")}});
  run_python(folder, tensors + R"(
for name in 'loaded.out', 'mapped.out':
    assert safe_open(name, 'np').metadata() == metadata
    returned = load_file(name)
    assert returned.keys() == tensors.keys()
    for key, sent in tensors.items():
        assert returned[key].dtype == sent.dtype, key
        assert returned[key].shape == sent.shape and returned[key].tolist() == sent.tolist(), key
assert load_file('none.out') == {}
narrow = load_file('narrow.out')
for key in 'int8', 'uint16':
    assert narrow[key].dtype == key and np.array_equal(narrow[key], tensors[key])
)");
}

TEST_CASE("every bfloat16 is kept, and widens as in ml_dtypes") {
  const ScratchFolder folder;
  const std::string values = R"(
import ml_dtypes
from safetensors.numpy import load_file, save_file
x = np.arange(65536).astype('u2').view(ml_dtypes.bfloat16)
)";
  run_python(folder, values + "save_file({'x': x}, 'x.safetensors')");
  const Array x = open_safetensors(folder / "x.safetensors").load("x");
  save_safetensors(folder / "x.out", {{"same", x}, {"wider", cast<float>(x)}});
  run_python(folder, values + R"(
same, wider = (load_file('x.out')[name] for name in ('same', 'wider'))
assert same.dtype == x.dtype and same.tobytes() == x.tobytes()
assert wider.tobytes() == x.astype('f4').tobytes()
)");
  CHECK_THROWS_WITH(save_safetensors(folder / "x.out", {{"z", cast(x, DType::complex128)}}),
                    Contains("complex128"));
}

TEST_CASE("unaligned values are copied, and saved so that they need not be") {
  const ScratchFolder folder;
  std::string header =
      "{" + entry("a", "U8", "[1]", "[0,1]") + "," + entry("b", "F64", "[2]", "[1,17]") + "}";
  header.resize(200, ' ');
  const auto path = folder.write("x.safetensors", file_with(header, "\7" + bytes_of({1.5, -2.0})));
  const TensorFile file = open_safetensors(path);
  const auto b = file.map<double, 1>("b");
  const Array same = file.map("b");
  CHECK(mappings_of(path) == 0);
  CHECK(elements(b) == std::vector{1.5, -2.0});
  CHECK(elements(same.to<double, 1>()) == std::vector{1.5, -2.0});

  save_safetensors(folder / "aligned", {{"a", file.load("a")}, {"b", b}});
  const auto aligned = open_safetensors(folder / "aligned").map<double, 1>("b");
  CHECK(mappings_of(folder / "aligned") == 1);
  CHECK(elements(aligned) == std::vector{1.5, -2.0});
}

TEST_CASE("unknown fields are ignored, and an unknown dtype stops only its own tensor") {
  const std::string bytes = file_with(
      R"({"__metadata__":null,"a":{"x":[{"shape":-1.5}],"shape":[],"dtype":"U8","data_offsets":[1,2]},)" +
          entry("b", "F8_E4M3", "[1]", "[0,1]") + "}",
      "\1\2");
  const TensorFile file(parse(detail::open_bytes("x", bytes)));
  CHECK(file.load<int, 0>("a")() == 2);
  CHECK_THROWS_WITH(file.load("b"), "x: 'b': holds dtype 'F8_E4M3', which weft cannot read");
}

TEST_CASE("sizes and offsets must agree with each other and with the file") {
  const std::string first = entry("a", "F32", "[1]", "[0,4]") + ",";
  CHECK(error(first + entry("b", "F32", "[1]", "[4,8]")) == "");
  CHECK(error(first + entry("a", "F32", "[1]", "[4,8]")) == "x: holds two tensors named 'a'");
  CHECK(error(first + entry("b", "F32", "[2]", "[0,8]")) == "x: 'b' overlaps another tensor");
  CHECK(error(first + entry("b", "F16", "[1]", "[6,8]")) == "x: 'b' follows a gap");
  CHECK(error(entry("a", "F32", "[1]", "[0,4]")) == "x: has 4 bytes after its tensors");
  CHECK(error(entry("a", "F32", "[3]", "[0,8]")) ==
        "x: 'a': float32 of shape (3,) needs 12 bytes, but is given 8");
  CHECK(error(entry("a", "U8", "[1000000000000000]", "[0,1000000000000000]")) ==
        "x: truncated: 'a' ends at byte 1000000000000000 of the data, which has only 8");
  CHECK(error(entry("a", "U8", "[4294967296,4294967296]", "[0,0]")) == Contains("2^56 elements"));
  for (const char* offsets : {"[]", "[8]", "[8,0]", "[0,4,8]"}) {
    CHECK(error(entry("a", "U8", "[8]", offsets)) == Contains("are no start and end"));
  }
}

TEST_CASE("a malformed header is refused with the cause") {
  for (const char* shape : {"8", "[-8]", "[8.0]", "[[8]]", "[\"8\"]", "{}", "null",
                            "[9223372036854775808]", "[99999999999999999999]"}) {
    CHECK(error(entry("a", "U8", shape, "[0,8]")) ==
          "x: malformed header: 'shape' of 'a' must be a list of integers from 0 to 2^63 - 1");
  }
  CHECK(error(R"("a":{"shape":[8]})") == Contains("it needs 'dtype', 'shape' and 'data_offsets'"));
  CHECK(error(R"("a":{"shape":[8],"shape":[8]})") == Contains("'shape' of 'a' is repeated"));
  CHECK(error(R"("a":{"dtype":1})") == Contains("'dtype' of 'a' must be a string"));
  CHECK(error(R"("\u001b":[])") == "x: malformed header: '?' must be an object");
  CHECK(error(R"("__metadata__":{"k":1})") == Contains("'k' of '__metadata__' must be a string"));
  CHECK(error("\"\xff\":{}") == Contains("invalid JSON"));
  CHECK(error({'}', '\0'}) == Contains("a zero byte"));
  CHECK(error_from_bytes(parse, file_with("[]")) == "x: malformed header: it must be an object");
  check_damage(parse,
               file_with(R"({"__metadata__":{"k":"v"},)" + entry("a", "BF16", "[2,1]", "[0,4]") +
                             "," + entry("b", "BOOL", "[]", "[4,5]") + "}",
                         "12345"));
}

TEST_CASE("a header's size, nesting and ranks are limited") {
  CHECK(error_from_bytes(parse, bytes_of<std::uint64_t>({100'000'001})) ==
        Contains("limit of 100 MB"));
  CHECK(error_from_bytes(parse, std::string(8, '\xff')) == Contains("impossible size"));
  CHECK(error(R"("a":{"x":)" + std::string(100'000, '[')) == Contains("nested more than 32 deep"));
  CHECK(error(entry("a", "U8", "[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,8]", "[0,8]")) ==
        Contains("has more than 16 entries"));
}

TEST_CASE("save_safetensors refuses what the format cannot hold, and keeps the old file") {
  const ScratchFolder folder;
  const auto path = folder.write("x", "old");
  const Tensor<float, 1> x{1};
  CHECK_THROWS_WITH(save_safetensors(path, {{"__metadata__", x}}),
                    Contains("no tensor may be named"));
  CHECK_THROWS_WITH(save_safetensors(path, {{"x", x}}, {{"k", "\xff"}}),
                    Contains("'k' is not UTF-8"));
  CHECK(folder.read("x") == "old");
}

}  // namespace
