// What check_printers.py looks at. A comment `// EXPRESSION => TEXT` is what gdb must print at
// `stop`, in the frame of `show`.
#include <array>
#include <complex>
#include <csignal>
#include <cstdint>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include <weft/graph.hpp>

using namespace weft;

namespace {

void stop([[maybe_unused]] const auto&... objects) { std::raise(SIGTRAP); }

template <class T>
struct Raw {
  explicit Raw(unsigned char byte) { bytes.fill(byte); }
  const T* object() const { return reinterpret_cast<const T*>(bytes.data()); }
  alignas(T) std::array<unsigned char, sizeof(T)> bytes{};
};

// clang-format off
void show(const Ref<const float, 2>& parameter) {
  // parameter => Ref of float32, shape (1, 2) = {{0.1, 100}}
  Tensor<double, 2> matrix{{1, 2.5, 3}, {4, 5, 1e-9}};
  // matrix => Tensor of float64, shape (2, 3) = {{1, 2.5, 3}, {4, 5, 1e-09}}
  const auto turned = view(matrix.data() + 2, {3, 2}, {-1, 3});
  // turned => View of float64, shape (3, 2), strides (-1, 3) = {{3, 1e-09}, {2.5, 5}, {1, 4}}
  const Tensor<std::int8_t, 1> small{-128, 65};
  // small => Tensor of int8, shape (2,) = {-128, 65}
  const Tensor<std::uint64_t, 1> wide{std::numeric_limits<std::uint64_t>::max()};
  // wide => Tensor of uint64, shape (1,) = {18446744073709551615}
  const std::vector<Tensor<bool, 1>> flags{Tensor<bool, 1>{true, false}};
  // *first_flags => Tensor of bool, shape (2,) = {true, false}
  const auto* const first_flags = flags.data();
  const Tensor<float16, 1> halves{0.1F, 65504.0F, -std::numeric_limits<float>::infinity()};
  // halves => Tensor of float16, shape (3,) = {0.1, 65500, -inf}
  const Tensor<bfloat16, 1> brain{-1.5F, std::numeric_limits<float>::quiet_NaN()};
  // brain => Tensor of bfloat16, shape (2,) = {-1.5, nan}
  const Tensor<std::complex<float>, 1> z{std::complex(1.0F, -2.0F), std::complex(0.0F, 0.5F)};
  // z => Tensor of complex64, shape (2,) = {1-2i, 0+0.5i}
  const Tensor<int, 0> scalar;
  // scalar => Tensor of int32, shape () = 0
  const Tensor<float, 2> empty(3, 0);
  // empty => Tensor of float32, shape (3, 0) = {}
  Tensor<int, 1> moved(1000);
  // moved => Tensor of int32, shape (0,) = {}
  std::iota(moved.begin(), moved.end(), 0);
  const Tensor<int, 1> large = std::move(moved);
  // large => Tensor of int32, shape (1000,) = {0, 1, 2, ..., 997, 998, 999}
  // -elements 4 -- turned => View of float64, shape (3, 2), strides (-1, 3) = {{3, 1e-09}, {2.5, 5}, ...}
  const auto huge = view(large.data(), {1'000'000'000, 1}, {0, 1});
  // huge => View of int32, shape (1000000000, 1), strides (0, 1) = {{0}, {0}, {0}, ..., {0}, {0}, {0}}
  Tensor<float, 1> resized{1, 2};
  const auto stale = view(resized);
  // stale => View of float32, shape (2,), which has outlived its tensor's memory
  resized = Tensor<float, 1>(5);

  const Fixed<double, 2, 2> rotation{{0, -1}, {1, 0}};
  // rotation => Fixed of float64, shape (2, 2) = {{0, -1}, {1, 0}}
  // $copy = rotation => Fixed of float64, shape (2, 2) = {{0, -1}, {1, 0}}
  const Fixed<std::complex<double>, 1> phase{std::complex(3.0, 4.0)};
  // phase => Fixed of complex128, shape (1,) = {3+4i}
  const Fixed<float16, 2> pair{0.5F, 2.0F};
  // pair => Fixed of float16, shape (2,) = {0.5, 2}

  const Array leaf = Tensor<float, 1>{1, 2};
  // leaf => Array of float32, shape (2,) = {1, 2}
  const Array pending = leaf > leaf;
  // pending => Array of bool, shape (2,), not evaluated
  const Array computed = eval(leaf + leaf);
  // computed => Array of float32, shape (2,) = {2, 4}
  const Array unset;
  // unset => Array of float32, shape (0,) = {}
  const Dims extents{4, 5};
  // extents => (4, 5)

  const Raw<Tensor<float, 2>> zeroed(0), garbage(0x41);
  const Raw<View<float, 2>> zeroed_view(0), garbage_view(0xF1);
  const Raw<Array> garbage_array(0x41);
  const std::array tensors{zeroed.object(), garbage.object()};
  // *tensors._M_elems[0] => <Tensor that is not constructed, or whose memory is gone>
  // *tensors._M_elems[1] => <Tensor that is not constructed, or whose memory is gone>
  const std::array views{zeroed_view.object(), garbage_view.object()};
  // *views._M_elems[0] => <View that is not constructed, or whose memory is gone>
  // *views._M_elems[1] => <View that is not constructed, or whose memory is gone>
  const Array* const array = garbage_array.object();
  // *array => <Array that is not constructed, or whose memory is gone>
  stop(parameter, turned, small, wide, first_flags, halves, brain, z, scalar, empty, huge, stale,
       rotation, phase, pair, pending, computed, unset, extents, tensors, views, array);
}
// clang-format on

}  // namespace

int main() { show({{0.1F, 100.0F}}); }
