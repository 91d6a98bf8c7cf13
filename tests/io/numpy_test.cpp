// NumPy itself writes what weft reads, and reads what weft writes.
#include <doctest/doctest.h>

#include <cstdint>
#include <cstdlib>
#include <string>
#include <tuple>

#include <weft/io.hpp>

#include "io/scratch_folder.hpp"

namespace {

using namespace weft;
using weft::test::ScratchFolder;

/// The first python3 on PATH is often a private one that lacks the system's NumPy.
std::string find_python() {
  for (const std::string python : {"/usr/bin/python3", "python3"}) {
    if (std::system((python + " -c 'import numpy' 2>/dev/null").c_str()) == 0) return python;
  }
  FAIL("these tests need NumPy (Debian: python3-numpy)");
  return "";
}

void run_numpy(const ScratchFolder& folder, const std::string& script) {
  static const std::string python = find_python();
  folder.write("script.py", "import glob, numpy as np\n" + script);
  REQUIRE(std::system(
              ("cd '" + folder.path().string() + "' && " + python + " script.py").c_str()) == 0);
}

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
  run_numpy(folder, R"(
rng = np.random.default_rng(0)
for name in 'bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64'.split():
    dtype = np.dtype(name)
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
                        std::uint16_t, std::uint32_t, std::uint64_t, float, double>{});
  run_numpy(folder, R"(
names = glob.glob('*.npy')
assert len(names) == 77
for name in names:
    sent, returned = np.load(name), np.load(name[:-4] + '.out')
    assert returned.dtype == sent.dtype.newbyteorder('='), name
    assert returned.shape == sent.shape, name
    assert np.array_equal(returned, sent, equal_nan=True), name
)");
}

TEST_CASE("every float16 widens as in NumPy") {
  const ScratchFolder folder;
  run_numpy(folder, "np.save('half', np.arange(65536).astype('>u2').view('>f2'))");
  copy_through_weft<float, 1>(folder, "half");
  run_numpy(folder, R"(
expected, widened = np.load('half.npy').astype(np.float32), np.load('half.out')
assert np.array_equal(widened, expected, equal_nan=True)
assert np.array_equal(np.signbit(widened), np.signbit(expected))
)");
}

TEST_CASE("what NumPy saves but no tensor holds is refused by name") {
  const ScratchFolder folder;
  run_numpy(folder, R"(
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

}  // namespace
