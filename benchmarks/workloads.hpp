#pragma once

#include <cstddef>
#include <new>
#include <random>
#include <string>
#include <vector>

// What is measured, in terms that no library under test has a part in.
namespace bench {

using Index = std::ptrdiff_t;
using Extents = std::vector<Index>;

template <class T>
struct AlignedAllocator {
  using value_type = T;
  static constexpr std::align_val_t alignment{64};

  T* allocate(std::size_t n) { return static_cast<T*>(::operator new(n * sizeof(T), alignment)); }
  void deallocate(T* memory, std::size_t /*n*/) { ::operator delete(memory, alignment); }
  bool operator==(const AlignedAllocator&) const = default;
};

using Buffer = std::vector<float, AlignedAllocator<float>>;

/// Row-major values.
struct Input {
  Extents shape;
  Buffer values;
};

struct Workload {
  std::string name;
  std::vector<Extents> inputs;
  Extents output;
  /// The largest difference between two sides' results, as a share of the largest result.
  double tolerance = 1e-4;
  /// For another spelling of a workload, the one whose time it is compared with.
  std::string named_form{};
  /// Turns the uniform values into what the workload needs, such as labels.
  void (*prepare)(std::vector<Input>&, std::mt19937&) = nullptr;
  /// Of its products and convolutions, done directly.
  double multiply_adds = 0;
};

const std::vector<Workload>& all_workloads();

/// Uniform in (-1, 1) until prepared, and the same on every call.
std::vector<Input> make_inputs(const Workload& workload);

Index element_count(const Extents& shape);

/// A convolution of NHWC images with HWIO filters and SAME padding. Images and filters are square.
struct Convolution {
  explicit Convolution(const Workload& workload);

  Index images, size, channels;
  Index taps, filters;
  Index output_size, stride, pad_before, pad_after;
};

inline constexpr float layer_norm_epsilon = 1e-5F;

/// A training step's result is this many losses in a row. The later ones are right only if the
/// gradients and the updates before them were.
inline constexpr Index checked_steps = 3;

namespace adam {
inline constexpr float beta1 = 0.9F;
inline constexpr float beta2 = 0.999F;
inline constexpr float rate = 1e-3F;
inline constexpr float epsilon = 1e-8F;
}  // namespace adam

}  // namespace bench
