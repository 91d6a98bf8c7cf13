// NumPy itself writes what weft reads, and reads what weft writes.
#include <doctest/doctest.h>

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <weft/graph.hpp>
#include <weft/io.hpp>

#include "io/archives.hpp"
#include "io/npy_files.hpp"
#include "io/python.hpp"

namespace {

using namespace weft;
using namespace weft::test;

template <class T, std::size_t N>
void copy_through_weft(const ScratchFolder& folder, const std::string& name) {
  save_npy(folder / (name + ".out"), load_npy<T, N>(folder / (name + ".npy")));
}

template <class T>
void copy_every_form(const ScratchFolder& folder) {
  const std::string dtype(detail::dtype_name<T>());
  for (const char* form : {"-plain", "-fortran", "-swapped", "-version2", "-version3", "-empty"}) {
    copy_through_weft<T, 3>(folder, dtype + form);
  }
  copy_through_weft<T, 0>(folder, dtype + "-scalar");
}

TEST_CASE("arrays of every dtype and form go from NumPy through weft and back") {
  const ScratchFolder folder;
  run_python(folder, R"(
rng = np.random.default_rng(0)
for dtype in map(np.dtype, '?bhiqBHIQefdFD'):
    name = dtype.name
    bits = rng.integers(0, 2 if name == 'bool' else 256, (23, 29, 31 * dtype.itemsize), np.uint8)
    x = bits.view(dtype)
    np.save(name + '-plain', x)
    np.save(name + '-fortran', x.T)
    np.save(name + '-swapped', x.astype(dtype.newbyteorder()))
    np.save(name + '-empty', x[:, :0])
    np.save(name + '-scalar', x[0, 0, 0])
    for version in 2, 3:
        with open(f'{name}-version{version}.npy', 'wb') as file:
            np.lib.format.write_array(file, x, (version, 0))
)");
  std::apply([&](auto... types) { (copy_every_form<decltype(types)>(folder), ...); },
             std::tuple<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                        std::uint16_t, std::uint32_t, std::uint64_t, float16, float, double,
                        std::complex<float>, std::complex<double>>{});
  run_python(folder, R"(
names = glob.glob('*.npy')
assert len(names) == 98
for name in names:
    sent, returned = np.load(name), np.load(name[:-4] + '.out')
    assert returned.dtype == sent.dtype.newbyteorder('='), name
    assert returned.shape == sent.shape, name
    assert np.array_equal(returned, sent, equal_nan=True), name
)");
}

TEST_CASE("every float16 widens as in NumPy") {
  const ScratchFolder folder;
  run_python(folder, "np.save('half', np.arange(65536).astype('>u2').view('>f2'))");
  copy_through_weft<float, 1>(folder, "half");
  run_python(folder, R"(
expected, widened = np.load('half.npy').astype(np.float32), np.load('half.out')
assert np.array_equal(widened, expected, equal_nan=True)
assert np.array_equal(np.signbit(widened), np.signbit(expected))
)");
}

TEST_CASE("floats round to float16 and bfloat16 as in NumPy and ml_dtypes, at every tie") {
  const ScratchFolder folder;
  const std::string values = R"(
import ml_dtypes
np.seterr(all='ignore')
starts = np.arange(0, 2**32, 2**12, dtype='u4')
x = np.concatenate([starts - 1, starts, starts + 1]).view('f4')
near = starts.view('f4').astype('f8')
doubles = np.concatenate([np.nextafter(near, -np.inf), near, np.nextafter(near, np.inf)])
)";
  run_python(folder, values + "np.save('x', x); np.save('doubles', doubles)");
  const Array x = load_npy(folder / "x.npy");
  save_npy(folder / "half.out", cast<float16>(x));
  save_npy(folder / "brain.out", cast<float>(eval(cast<bfloat16>(x))));
  save_npy(folder / "doubles.out", cast<float16>(load_npy(folder / "doubles.npy")));
  run_python(folder, values + R"(
for name, expected in dict(half=x.astype('f2'), brain=x.astype(ml_dtypes.bfloat16).astype('f4'),
                           doubles=doubles.astype('f2')).items():
    rounded = np.load(name + '.out')
    assert rounded.dtype == expected.dtype and np.array_equal(rounded, expected, equal_nan=True), name
    assert (np.signbit(rounded) == np.signbit(expected))[rounded == 0].all(), name
)");
}

TEST_CASE("an Array of any dtype casts to any other as in NumPy") {
  const ScratchFolder folder;
  const std::string values = R"(
import warnings
warnings.simplefilter('ignore')
names = [np.dtype(code).name for code in '?bhiqBHIQefdFD']
def sample(name):
    kind = np.dtype(name).kind
    if kind in 'iu':
        return np.random.default_rng(0).integers(0, 256, 8 * 67, 'u1').view(name)[:67]
    return (np.arange(67) * (1.875 + (0.5j if kind == 'c' else 0))).astype(name)
)";
  run_python(folder, values + "for name in names: np.save(name, sample(name))");
  std::vector<DType> dtypes(detail::ArrayTypes::infos.size());
  for (std::size_t k = 0; k < dtypes.size(); ++k) dtypes[k] = static_cast<DType>(k);
  std::erase(dtypes, DType::bfloat16);
  for (const DType from : dtypes) {
    const Array x = load_npy(folder / detail::join(name_of(from), ".npy"));
    for (const DType to : dtypes) {
      if (detail::is_complex(from) && !detail::is_complex(to) && to != DType::boolean) continue;
      save_npy(folder / detail::join(name_of(from), "-", name_of(to), ".out"), cast(x, to));
    }
  }
  run_python(folder, values + R"(
results = glob.glob('*.out')
assert len(results) == 174
for result in results:
    source, target = result[:-4].split('-')
    returned = np.load(result)
    assert returned.dtype == target and np.array_equal(returned, sample(source).astype(target)), result
)");
}

TEST_CASE("what NumPy saves but no tensor holds is refused by name") {
  const ScratchFolder folder;
  run_python(folder, R"(
np.save('objects', np.array([{}, None]))
np.save('records', np.zeros(2, [('x', 'f4'), ('y', 'i2')]))
np.savez('archive', x=np.zeros(2))
)");
  const auto load = [&](const char* name) { load_npy<float, 1>(folder / name); };
  CHECK_THROWS_WITH(load("objects.npy"), doctest::Contains("objects.npy: holds pickled Python"));
  CHECK_THROWS_WITH(load("records.npy"),
                    doctest::Contains("records.npy: holds a structured dtype"));
  CHECK_THROWS_WITH(load("archive.npz"), doctest::Contains("archive.npz: a zip archive"));
}

TEST_CASE("an Array takes a file's dtype") {
  const ScratchFolder folder;
  run_python(folder, R"(
for name in (np.dtype(code).name for code in '?bhiqBHIQefdFD'):
    x = np.arange(6).astype(name)
    if x.dtype.kind in 'iu':
        x[:2] = np.iinfo(name).min, np.iinfo(name).max
    if x.dtype.kind == 'c':
        x *= 1 - 2j
    x = x.reshape(2, 3)
    for i, form in enumerate([x, x.T, x.astype(x.dtype.newbyteorder()), x[0, 1], x[:0]]):
        np.save(f'{name}-{i}', form)
)");
  const std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(folder.path()),
                                                 {});
  for (const std::filesystem::path& file : files) {
    if (file.extension() != ".npy") continue;
    save_npy(file.string() + ".loaded", load_npy(file));
    save_npy(file.string() + ".mapped", map_npy(file));
  }
  run_python(folder, R"(
names = glob.glob('*.npy')
assert len(names) == 70
for name in names:
    sent = np.load(name)
    for returned in np.load(name + '.loaded'), np.load(name + '.mapped'):
        assert returned.dtype == sent.dtype.name, name
        assert returned.shape == sent.shape and returned.tolist() == sent.tolist(), name
np.save('huge', np.array([1, 2**63], np.uint64))
np.save('vast', np.array([np.inf, 1e39]))
)");
  CHECK_THROWS_WITH((load_npy<std::int64_t, 1>(folder / "huge.npy")),
                    doctest::Contains("value 9223372036854775808 would change as int64"));
  CHECK_THROWS_WITH((load_npy<float, 1>(folder / "vast.npy")),
                    doctest::Contains("e+38 would change as float32"));
  CHECK_THROWS_WITH((load_npy<float16, 1>(folder / "vast.npy")),
                    doctest::Contains("would change as float16"));
  CHECK_THROWS_WITH((load_npy<double, 2>(folder / "complex128-0.npy")),
                    doctest::Contains("would change as float64"));
  CHECK_THROWS_WITH(save_npy(folder / "x.out", zeros<bfloat16>({2})),
                    doctest::Contains("bfloat16"));
}

TEST_CASE("a mapping lives as long as what uses it") {
  const ScratchFolder folder;
  run_python(folder, "np.save('x', np.arange(1, 7, dtype='f4').reshape(2, 3))");
  const auto path = folder / "x.npy";

  SUBCASE("a view of a view") {
    std::optional row = slice(map_npy<float, 2>(path), 1);
    CHECK(mappings_of(path) == 1);
    CHECK(elements(*row) == std::vector<float>{4, 5, 6});
    row.reset();
  }
  SUBCASE("an expression, though the file is replaced") {
    const auto doubled = map_npy<float, 2>(path) * 2;
    CHECK(mappings_of(path) == 1);
    save_npy(path, doubled);
    CHECK(elements(eval(doubled)) == std::vector<float>{2, 4, 6, 8, 10, 12});
    CHECK(load_npy<float, 2>(path)(1, 2) == 12);
  }
  SUBCASE("an Array without history that shows the same values") {
    const Array flat = eval(reshape(map_npy(path), {6}));
    CHECK(elements(flat.to<float, 1>()) == std::vector<float>{1, 2, 3, 4, 5, 6});
  }
  SUBCASE("a lazy Array") {
    const Array total = sum(map_npy(path));
    CHECK(mappings_of(path) == 1);
    CHECK(item(total) == 21);
  }
  SUBCASE("an argument that a compiled function could otherwise overwrite") {
    const auto twice = compile([](const Array& x) { return x + x; });
    CHECK(twice(map_npy(path)).to<float, 2>()(1, 2) == 12);
    CHECK(twice(map_npy<float, 2>(path)).to<float, 2>()(1, 2) == 12);
  }
  CHECK(mappings_of(path) == 0);
}

TEST_CASE("map_npy shows Fortran order in place, and copies what it cannot show") {
  const ScratchFolder folder;
  run_python(folder, R"(
x = np.arange(1, 7, dtype='f4').reshape(2, 3)
np.save('fortran', x.T)
np.save('swapped', x.T.astype('>f4'))
np.save('doubles', x.T.astype('f8'))
np.save('empty', x[:0])
)");
  for (const std::string name : {"fortran", "swapped", "doubles"}) {
    const auto x = map_npy<float, 2>(folder / (name + ".npy"));
    CHECK(mappings_of(folder / (name + ".npy")) == (name == "fortran" ? 1 : 0));
    CHECK(elements(x) == std::vector<float>{1, 4, 2, 5, 3, 6});
  }
  CHECK(map_npy<float, 2>(folder / "empty.npy").shape() == Shape<2>{0, 3});
  CHECK_THROWS_WITH((map_npy<float, 1>(folder / "fortran.npy")),
                    doctest::Contains("rank is 2, not 1"));
}

}  // namespace
