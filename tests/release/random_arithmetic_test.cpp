// Fused arithmetic on both tiers, bit for bit against one rounded operation at a time.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <random>
#include <type_traits>

#include <weft/graph.hpp>

using namespace weft;

namespace {

/// A number whose every operation goes through memory, so that the compiler can fuse none.
template <class T>
struct Stepwise {
  Stepwise(double given) {
    const volatile T stored = static_cast<T>(given);
    value = stored;
  }
  friend Stepwise operator+(Stepwise a, Stepwise b) { return a.value + b.value; }
  friend Stepwise operator-(Stepwise a, Stepwise b) { return a.value - b.value; }
  friend Stepwise operator*(Stepwise a, Stepwise b) { return a.value * b.value; }
  friend Stepwise operator/(Stepwise a, Stepwise b) { return a.value / b.value; }
  friend Stepwise operator-(Stepwise a) { return -a.value; }
  friend bool operator>(Stepwise a, Stepwise b) { return a.value > b.value; }
  friend Stepwise sqrt(Stepwise a) { return std::sqrt(a.value); }
  friend Stepwise where(bool condition, Stepwise a, Stepwise b) { return condition ? a : b; }

  T value;
};

template <class T>
class Trial {
 public:
  explicit Trial(unsigned seed) : random_(seed * 7919 + 1) {
    const Index longest = below(64) == 0 ? 400 : below(2) == 0 ? 40 : 6;
    rows_ = 1 + below(longest);
    columns_ = 1 + below(longest);
  }

  /// Whether every way to evaluate `f` gives the same bits as plain numbers do.
  template <class F>
  bool agrees(const F& f) {
    const Tensor<T, 2> a = values(rows_, columns_), b = broadcasting(), c = broadcasting();
    // The same values as `b`, in another layout.
    const Tensor<T, 2> turned = transpose(b);
    Tensor<T, 2> wanted = a;
    for (Index i = 0; i < rows_; ++i) {
      for (Index j = 0; j < columns_; ++j) {
        const auto at = [&](const Tensor<T, 2>& x) {
          return Stepwise<T>(x(i % x.shape()[0], j % x.shape()[1]));
        };
        wanted(i, j) = f(at(a), at(b), at(c)).value;
      }
    }
    const View<const T, 2> second = below(2) == 0 ? view(b) : transpose(turned);
    const Array lazy = f(Array(a), transpose(Array(turned)), Array(c));
    return are_same(eval(f(a, second, c)), wanted) &&
           are_same(eval(rules::none, f(a, second, c)), wanted) &&
           are_same(lazy.to<T, 2>(), wanted);
  }

  /// Whether the tiers agree on a masked and scaled logsumexp, and with a sum in long double.
  bool agrees_on_masked_rows() {
    const Tensor<T, 2> x = values(rows_, columns_);
    const auto f = [](const auto& v) { return logsumexp(v * 14.285714, 1); };
    const Tensor<T, 1> typed = f(x), lazy = f(Array(x)).template to<T, 1>();
    for (Index i = 0; i < rows_; ++i) {
      const auto at = [&](Index j) -> long double {
        return (Stepwise<T>(x(i, j)) * 14.285714).value;
      };
      long double top = -Limits::infinity(), total = 0;
      for (Index j = 0; j < columns_; ++j) top = std::fmax(top, at(j));
      if (!std::isfinite(top)) top = 0;
      for (Index j = 0; j < columns_; ++j) total += std::exp(at(j) - top);
      const auto wanted = static_cast<T>(std::log(total) + top);
      for (const T got : {typed(i), lazy(i)}) {
        const bool is_close =
            std::abs(got - wanted) <= 16 * Limits::epsilon() * (1 + std::abs(wanted));
        if (!is_same(got, wanted) && !(std::isfinite(wanted) && is_close)) return false;
      }
    }
    return true;
  }

 private:
  using Limits = std::numeric_limits<T>;

  Index below(Index limit) { return static_cast<Index>(random_() / 16 % limit); }

  Tensor<T, 2> broadcasting() {
    return values(below(4) == 0 ? 1 : rows_, below(4) == 0 ? 1 : columns_);
  }

  /// Mostly ordinary values, with huge, tiny, infinite and masked ones, or with masked ones alone.
  Tensor<T, 2> values(Index rows, Index columns) {
    const std::array<T, 10> scales{-1e9,
                                   Limits::infinity(),
                                   Limits::max(),
                                   std::sqrt(Limits::max()),
                                   std::sqrt(Limits::min()),
                                   Limits::min(),
                                   Limits::denorm_min(),
                                   0,
                                   Limits::quiet_NaN(),
                                   1e-7};
    const Index kind = below(8);
    auto x = zeros<T>({rows, columns});
    for (T& value : x) {
      value = std::uniform_real_distribution<T>(-1, 1)(random_);
      if (kind > 2 && below(4) == 0) value *= scales[below(scales.size())];
      if (kind == 0) value = below(2) == 0 ? T{-1e9} : -Limits::infinity();
    }
    return x;
  }

  static bool is_same(T a, T b) {
    using Bits = std::conditional_t<std::same_as<T, float>, std::uint32_t, std::uint64_t>;
    return std::bit_cast<Bits>(a) == std::bit_cast<Bits>(b) || (std::isnan(a) && std::isnan(b));
  }
  static bool are_same(const Tensor<T, 2>& a, const Tensor<T, 2>& b) {
    return a.shape() == b.shape() && std::equal(a.begin(), a.end(), b.begin(), is_same);
  }

  std::minstd_rand random_;
  Index rows_, columns_;
};

bool holds(unsigned seed) {
  Trial<float> single(seed);
  Trial<double> wide(seed);
  switch (seed % 6) {
    case 0:
      return single.agrees([](auto&& a, auto&& b, auto&& c) { return a * b + c; });
    case 1:
      return wide.agrees([](auto&& a, auto&& b, auto&& c) { return c - a * b; });
    case 2:
      return single.agrees(
          [](auto&& a, auto&& b, auto&& c) { return sqrt(a * a - b * c) / 3 + a / c * b; });
    case 3:
      return wide.agrees(
          [](auto&& a, auto&& b, auto&& c) { return -(a * 0.1) - sqrt(b) * (c / a); });
    case 4:
      return single.agrees(
          [](auto&& a, auto&& b, auto&& c) { return where(b > 0, a, -1e9) * 14.285714 - c; });
    default:
      return single.agrees_on_masked_rows();
  }
}

}  // namespace

TEST_CASE("random arithmetic rounds each operation by itself, on both tiers") {
  const char* const wanted = std::getenv("WEFT_RANDOM_STATEMENTS");
  const unsigned count = wanted != nullptr ? std::strtoul(wanted, nullptr, 10) : 3000;
  for (unsigned seed = 0; seed < count; ++seed) {
    CAPTURE(seed);
    REQUIRE(holds(seed));
  }
}
