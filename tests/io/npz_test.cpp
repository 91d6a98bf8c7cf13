#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <weft/graph.hpp>
#include <weft/io/npz.hpp>

#include "io/archives.hpp"
#include "io/npy_files.hpp"
#include "io/python.hpp"

namespace {

using namespace weft;
using namespace weft::test;
using doctest::Contains;
using Names = std::vector<std::string>;

const auto parse = [](const detail::BlobPtr& file) { return detail::read_npz(file); };

/// Has NumPy write x = [1, ..., 6] as float32 into stored.npz and deflated.npz.
void write_small_archives(const ScratchFolder& folder) {
  run_python(folder, R"(
x = np.arange(1, 7, dtype='f4')
np.savez('stored', x=x)
np.savez_compressed('deflated', x=x)
)");
}

/// Overwrites bytes at an offset from the last record that starts with `signature`.
std::string patched(std::string file, const std::string& signature, std::size_t offset,
                    const std::string& bytes) {
  return file.replace(file.rfind(signature) + offset, bytes.size(), bytes);
}

TEST_CASE("archives of every form go from NumPy through weft and back") {
  const ScratchFolder folder;
  const std::string arrays = R"(
import io, zipfile
rng = np.random.default_rng(0)
arrays = {'noise': rng.random((300, 200)), 'zeros': np.zeros(10**6, 'u1'), 'one': np.float32(3),
          'none': np.zeros((0, 3), 'i4'), 'layer/weiß': np.arange(6).reshape(2, 3).T,
          'mask': np.array([True, False]), 'x.npy': np.arange(3, dtype='>f8')}
)";
  run_python(folder, arrays + R"(
class Pipe(io.FileIO):
    def seek(self, *arguments: int) -> int:
        raise OSError

def save_all(form: str) -> None:
    for name, save in ('stored', np.savez), ('deflated', np.savez_compressed):
        with (Pipe if form == 'descriptors' else io.FileIO)(f'{name}-{form}.npz', 'w') as file:
            save(file, **arrays)

for form in 'plain', 'descriptors', 'comment':
    save_all(form)
for name in glob.glob('*-comment.npz'):
    with zipfile.ZipFile(name, 'a') as archive:
        archive.writestr('layer/', '')
        archive.comment = b'PK\5\6' + b'\1' * 60000
zipfile.ZIP64_LIMIT = 0  # As if every size and offset were huge.
save_all('zip64')
assert zipfile.ZipFile('stored-descriptors.npz').infolist()[0].flag_bits & 8
assert b'PK\6\6' in open('stored-zip64.npz', 'rb').read()[-100:]
)");
  for (const std::string method : {"stored-", "deflated-"}) {
    for (const char* form : {"plain", "descriptors", "comment", "zip64"}) {
      const std::map<std::string, Array> loaded = load_npz(folder / (method + form + ".npz"));
      save_npz(folder / (method + form + ".stored.out"), loaded);
      save_npz_compressed(folder / (method + form + ".deflated.out"), loaded);
    }
  }
  run_python(folder, arrays + R"(
names = glob.glob('*.out')
assert len(names) == 16
for name in names:
    archive = zipfile.ZipFile(name)
    assert archive.testzip() is None
    assert (archive.getinfo('zeros.npy').compress_size < 2000) == name.endswith('deflated.out')
    assert sorted(np.load(name).files) == sorted(arrays)
    for key, sent in arrays.items():
        returned = np.load(name)[key + '.npy']
        assert returned.dtype == sent.dtype.newbyteorder('='), key
        assert np.array_equal(returned, sent), key
)");
}

TEST_CASE("an archive may be empty, or have more members than 16 bits count") {
  const ScratchFolder folder;
  run_python(folder, "np.savez('empty')");
  CHECK(load_npz(folder / "empty.npz").empty());
  save_npz(folder / "empty.npz", {});

  const Tensor<int, 1> x{7};
  NamedTensors many;
  for (int i = 0; i < 66'000; ++i) many.add(std::to_string(i), x);
  save_npz(folder / "many.npz", many);
  CHECK(open_npz(folder / "many.npz").names().back() == "65999");
  run_python(folder, R"(
assert np.load('empty.npz').files == []
many = np.load('many.npz')
assert len(many.files) == 66000 and many['65999'] == 7
)");
}

TEST_CASE("a TensorFile reads the members it is asked for") {
  const ScratchFolder folder;
  run_python(folder, "np.savez('a', z=np.arange(6).reshape(2, 3), objects=np.array([{}]))");
  const TensorFile file = open_npz(folder / "a.npz");
  CHECK(file.names() == Names{"z", "objects"});
  CHECK(file.contains("z"));
  CHECK_FALSE(file.contains("y"));
  CHECK(file.shape("z") == Dims{2, 3});
  CHECK(file.metadata().empty());
  CHECK(elements(file.load<float, 2>("z")) == std::vector<float>{0, 1, 2, 3, 4, 5});
  CHECK(file.map<std::int64_t, 2>("z")(1, 2) == 5);
  CHECK(file.load("z").dtype() == DType::int64);
  CHECK_THROWS_WITH(file.load("y"), Contains("a.npz: holds no tensor named 'y'"));
  CHECK_THROWS_WITH(load_npz(folder / "a.npz"), Contains("a.npz: 'objects': holds pickled Python"));
}

TEST_CASE("save_npz takes any operands, and aligns them so that they can be mapped") {
  const ScratchFolder folder;
  const auto path = folder / "a.npz";
  const Tensor<float, 2> x{{1, 2}, {3, 4}};
  save_npz(path, {{"odd", Tensor<std::int8_t, 1>{-1}}, {"t", transpose(x)}, {"sum", Array(x) + 1}});

  const auto t = open_npz(path).map<float, 2>("t");
  CHECK(mappings_of(path) == 1);
  CHECK(reinterpret_cast<std::uintptr_t>(t.data()) % 64 == 0);
  CHECK(elements(t) == std::vector<float>{1, 3, 2, 4});
  run_python(folder, R"(
a = np.load('a.npz')
assert a.files == ['odd', 't', 'sum'] and a['odd'].dtype == 'i1' and a['odd'] == -1
assert a['t'].tolist() == [[1, 3], [2, 4]] and a['sum'].tolist() == [[2, 3], [4, 5]]
)");
}

TEST_CASE("save_npz refuses names that NumPy could not read back, and keeps the old file") {
  const ScratchFolder folder;
  const auto path = folder.write("a.npz", "old");
  const Tensor<float, 1> x{1};
  CHECK_THROWS_WITH(save_npz(path, {{"x", x}, {"x", x}}), Contains("two tensors are named 'x'"));
  for (const char* name :
       {"\xff", "\x80", "\xc3", "\xc3x", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    CHECK_THROWS_WITH(save_npz(path, {{name, x}}), Contains("is not UTF-8"));
  }
  CHECK_THROWS_WITH(save_npz(path, {{std::string(65'532, 'x'), x}}), Contains("too long"));
  CHECK_THROWS_WITH(save_npz(path, {{std::string("a\0b", 3), x}}), Contains("a zero byte"));
  auto gone = x;
  const auto stale = view(gone);
  gone = Tensor<float, 1>();
  CHECK_THROWS_WITH(save_npz(path, {{"x", stale}}), Contains("outlived"));
  CHECK_THROWS_WITH(NamedTensors().add("x", stale), Contains("outlived"));
  CHECK(folder.read("a.npz") == "old");
  CHECK(folder.entry_count() == 1);
}

TEST_CASE("an archive cannot ask for more memory than it accounts for") {
  const ScratchFolder folder;
  write_small_archives(folder);
  run_python(folder, R"(
import copy, zipfile
np.savez_compressed('zeros', a=np.zeros(10**6, 'u1'), b=np.zeros(10**6, 'u1'))
with zipfile.ZipFile('overlap.npz', 'w') as archive:
    archive.writestr('a.npy', bytes(100))
    archive.filelist.append(copy.copy(archive.filelist[0]))
with zipfile.ZipFile('bomb.npz', 'w', zipfile.ZIP_DEFLATED) as archive:
    archive.writestr('a.npy', bytes(100))
    archive.filelist[0].file_size = 2**40
)");
  CHECK(load_npz(folder / "zeros.npz", {.max_unpacked_bytes = 2'001'000}).size() == 2);
  CHECK_THROWS_WITH(open_npz(folder / "zeros.npz", {.max_unpacked_bytes = 1'500'000}),
                    Contains("unpacks to more than the limit of 1500000 bytes"));
  CHECK_THROWS_WITH(open_npz(folder / "bomb.npz"), Contains("limit of 17179869184 bytes"));
  CHECK_THROWS_WITH(load_npz(folder / "bomb.npz", {.max_unpacked_bytes = Index{1} << 50}),
                    Contains("bytes cannot unpack to 1099511627776"));
  CHECK_THROWS_WITH(open_npz(folder / "overlap.npz"), Contains("overlaps another member"));

  save_npz(folder / "zip64.npz", {{"x", Tensor<float, 1>{1}}});
  const std::string huge = bytes_of<std::int64_t>({std::int64_t{1} << 40});
  const auto error_with_huge = [&](std::size_t offset) {
    return error_from_bytes(parse, patched(folder.read("zip64.npz"), "PK\6\6", offset, huge));
  };
  CHECK(error_with_huge(32) == "x: its 1099511627776 members are over the limit of 1000000");
  CHECK(error_with_huge(40) == Contains("over the limit of 256 MiB"));
  CHECK(error_with_huge(48) == Contains("x: truncated"));
}

TEST_CASE("a damaged archive is refused with the cause") {
  const ScratchFolder folder;
  write_small_archives(folder);
  const std::string stored = folder.read("stored.npz");
  const std::string deflated = folder.read("deflated.npz");
  const auto error = [](const std::string& file) { return error_from_bytes(parse, file); };

  CHECK(error("\x93NUMPY and so on") == "x: not a zip archive");
  CHECK(error(patched(stored, "PK\5\6", 4, "\1")) == "x: is one part of a split archive");
  CHECK(error(patched(stored, "PK\5\6", 10, {'\0'})) == Contains("more than its 0 entries"));
  CHECK(error(patched(stored, "PK\1\2", 8, "\1")) == "x: 'x': is encrypted");
  CHECK(error(patched(stored, "PK\1\2", 10, "\14")) == Contains("compression method 12"));
  CHECK(error(patched(stored, "PK\3\4", 30, "y")) == Contains("gives another name"));
  CHECK(error(patched(stored, "(6,)", 1, "5")) == Contains("has 4 bytes after its float32"));
  CHECK(error(patched(stored, "(6,)", 1, "7")) == Contains("truncated: float32 of shape (7,)"));
  CHECK(error(patched(stored, bytes_of({6.F}), 0, "\1")) == Contains("the checksum is wrong"));
  CHECK(error(patched(deflated, "PK\1\2", 16, "0000")) == Contains("the checksum is wrong"));
  CHECK(error(patched(deflated, "PK\1\2", 20, "\5")) == Contains("it stops short"));

  save_npz_compressed(folder / "ours.npz",
                      {{"a", Tensor<int, 1>{1}}, {"b", Tensor<bool, 1>{true}}});
  for (const std::string& file : {stored, deflated, folder.read("ours.npz")})
    check_damage(parse, file);
}

}  // namespace
