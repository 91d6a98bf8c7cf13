// Measures the largest error of each SIMD math function against libm in the next higher precision
// and prints a Markdown table.
//
//     accuracy [stride [function...]]
//
// Floats: every stride-th bit pattern, by default all. Doubles, and pairs of arguments: seeded
// samples.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <string_view>
#include <type_traits>
#include <vector>

#include <weft/kernels/math.hpp>

namespace {

using weft::Index;
using weft::detail::Batch;
using weft::detail::ceil_div;
using weft::detail::lanes;
namespace math = weft::detail::math;

constexpr Index all_floats = Index{1} << 32;
constexpr Index most_samples = Index{1} << 24;

template <class T>
using Wider = std::conditional_t<std::is_same_v<T, float>, double, long double>;

template <class T>
using Word = std::conditional_t<std::is_same_v<T, float>, std::uint32_t, std::uint64_t>;

/// In units of T's spacing at the exact value. A wrong NaN, infinity or sign is an infinite error.
template <class T>
double ulp_error(T value, Wider<T> exact) {
  using Limits = std::numeric_limits<T>;
  constexpr double wrong = std::numeric_limits<double>::infinity();
  if (std::isnan(value) || std::isnan(exact)) {
    return std::isnan(value) && std::isnan(exact) ? 0 : wrong;
  }
  if (std::signbit(value) != std::signbit(exact)) return wrong;
  const T rounded = static_cast<T>(exact);
  if (std::isinf(value) || std::isinf(rounded)) return value == rounded ? 0 : wrong;
  // Clearing the sign and the fraction leaves the power of two below, far faster than ilogb.
  auto binade = std::bit_cast<T>(std::bit_cast<Word<T>>(rounded) &
                                 std::bit_cast<Word<T>>(Limits::infinity()));
  if (std::abs(exact) < binade) binade /= 2;
  const Wider<T> spacing = Wider<T>{std::max(binade, Limits::min())} * Limits::epsilon();
  return static_cast<double>(std::abs(value - exact) / spacing);
}

/// Random bits that depend on the index alone, so that threads can share a sample.
std::uint64_t random_bits(Index index) {
  auto bits = static_cast<std::uint64_t>(index) + 1;
  for (int round = 0; round < 4; ++round) bits = (bits ^ (bits >> 29)) * 0x9e3779b97f4a7c15;
  return bits ^ (bits >> 32);
}

/// One in four is any bit pattern. The others have magnitudes from 2^-10 to 2^10.
template <class T>
T sample(Index index) {
  const std::uint64_t bits = random_bits(index);
  if (bits % 4 == 0) return std::bit_cast<T>(static_cast<Word<T>>(random_bits(~index)));
  const double mantissa = 1 + static_cast<double>(bits >> 12) * 0x1p-52;
  const int exponent = static_cast<int>(random_bits(~index) % 20) - 10;
  return static_cast<T>(std::ldexp((bits & 4) != 0 ? mantissa : -mantissa, exponent));
}

/// `argument(i)` gives the i-th first argument; a second one is always sampled.
template <class T, class Argument, class Ours, class Exact>
double largest_error(Index count, Argument argument, Ours ours, Exact exact) {
  double largest = 0;
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic, 4096) reduction(max : largest)
#endif
  for (Index first = 0; first < count; first += lanes<T>) {
    std::array<T, lanes<T>> x, y, values;
    for (Index i = 0; i < lanes<T>; ++i) x[i] = argument(first + i);
    if constexpr (std::is_invocable_v<Ours, Batch<T>>) {
      ours(weft::detail::load(x.data())).store_unaligned(values.data());
      for (Index i = 0; i < lanes<T>; ++i) {
        largest = std::max(largest, ulp_error(values[i], exact(Wider<T>{x[i]})));
      }
    } else {
      for (Index i = 0; i < lanes<T>; ++i) y[i] = sample<T>(count + first + i);
      ours(weft::detail::load(x.data()), weft::detail::load(y.data()))
          .store_unaligned(values.data());
      for (Index i = 0; i < lanes<T>; ++i) {
        largest = std::max(largest, ulp_error(values[i], exact(Wider<T>{x[i]}, Wider<T>{y[i]})));
      }
    }
  }
  return largest;
}

struct Table {
  Index stride;
  std::vector<std::string_view> chosen;

  template <class Ours, class Exact>
  void row(const char* name, Ours ours, Exact exact) const {
    if (!chosen.empty() && std::ranges::find(chosen, name) == chosen.end()) return;
    const Index floats = ceil_div(all_floats, stride);
    const Index samples = std::min(floats, most_samples);
    const auto pattern = [this](Index i) {
      return std::bit_cast<float>(static_cast<std::uint32_t>(i * stride));
    };
    const double for_float = std::is_invocable_v<Ours, Batch<float>>
                                 ? largest_error<float>(floats, pattern, ours, exact)
                                 : largest_error<float>(samples, sample<float>, ours, exact);
    const double for_double = largest_error<double>(samples, sample<double>, ours, exact);
    std::printf("| %s | %.2f | %.2f |\n", name, for_float, for_double);
    std::fflush(stdout);
  }
};

template <class T>
T exact_sigmoid(T x) {
  return 1 / (1 + std::exp(-x));
}

template <class T>
T exact_gelu(T x) {
  return x < -100 ? -T{0} : x * std::erfc(-x / std::sqrt(T{2})) / 2;
}

}  // namespace

int main(int argc, char** argv) {
  const Index stride = argc > 1 ? std::strtoll(argv[1], nullptr, 10) : 1;
  if (stride < 1 || stride > all_floats) {
    std::fprintf(stderr, "usage: %s [stride [function...]], with a stride from 1 to 2^32\n",
                 argv[0]);
    return 2;
  }
  const Table table{stride, {argv + std::min(argc, 2), argv + argc}};
  std::printf("Largest error in ULP; %s, float stride %td.\n\n", xsimd::default_arch::name(),
              stride);
  std::printf("| function | float | double |\n|---|--:|--:|\n");
  table.row("exp", [](auto x) { return math::exp(x); }, [](auto x) { return std::exp(x); });
  table.row("log", [](auto x) { return math::log(x); }, [](auto x) { return std::log(x); });
  table.row("tanh", [](auto x) { return math::tanh(x); }, [](auto x) { return std::tanh(x); });
  table.row(
      "sigmoid", [](auto x) { return math::sigmoid(x); }, [](auto x) { return exact_sigmoid(x); });
  table.row("sin", [](auto x) { return math::sin(x); }, [](auto x) { return std::sin(x); });
  table.row("cos", [](auto x) { return math::cos(x); }, [](auto x) { return std::cos(x); });
  table.row("expm1", [](auto x) { return math::expm1(x); }, [](auto x) { return std::expm1(x); });
  table.row("log1p", [](auto x) { return math::log1p(x); }, [](auto x) { return std::log1p(x); });
  table.row("erf", [](auto x) { return math::erf(x); }, [](auto x) { return std::erf(x); });
  table.row("gelu", [](auto x) { return math::gelu(x); }, [](auto x) { return exact_gelu(x); });
  table.row("sqrt", [](auto x) { return math::sqrt(x); }, [](auto x) { return std::sqrt(x); });
  table.row(
      "rsqrt", [](auto x) { return math::rsqrt(x); }, [](auto x) { return 1 / std::sqrt(x); });
  table.row("log2", [](auto x) { return math::log2(x); }, [](auto x) { return std::log2(x); });
  table.row("log10", [](auto x) { return math::log10(x); }, [](auto x) { return std::log10(x); });
  table.row("tan", [](auto x) { return math::tan(x); }, [](auto x) { return std::tan(x); });
  table.row("asin", [](auto x) { return math::asin(x); }, [](auto x) { return std::asin(x); });
  table.row("acos", [](auto x) { return math::acos(x); }, [](auto x) { return std::acos(x); });
  table.row("atan", [](auto x) { return math::atan(x); }, [](auto x) { return std::atan(x); });
  table.row("sinh", [](auto x) { return math::sinh(x); }, [](auto x) { return std::sinh(x); });
  table.row("cosh", [](auto x) { return math::cosh(x); }, [](auto x) { return std::cosh(x); });
  table.row("asinh", [](auto x) { return math::asinh(x); }, [](auto x) { return std::asinh(x); });
  table.row("acosh", [](auto x) { return math::acosh(x); }, [](auto x) { return std::acosh(x); });
  table.row("atanh", [](auto x) { return math::atanh(x); }, [](auto x) { return std::atanh(x); });
  table.row(
      "atan2", [](auto x, auto y) { return math::atan2(x, y); },
      [](auto x, auto y) { return std::atan2(x, y); });
  table.row(
      "hypot", [](auto x, auto y) { return math::hypot(x, y); },
      [](auto x, auto y) { return std::hypot(x, y); });
  table.row(
      "pow", [](auto x, auto y) { return math::pow(x, y); },
      [](auto x, auto y) { return std::pow(x, y); });
}
