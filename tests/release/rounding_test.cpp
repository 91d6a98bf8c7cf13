// Statements that an optimising compiler is tempted to get wrong. They are built with several
// flags.
#include <doctest/doctest.h>

#include <cmath>
#include <complex>
#include <functional>
#include <string_view>
#include <vector>

#include <weft/weft.hpp>

using namespace weft;

namespace {

using Vector = Tensor<float, 1>;

template <class T>
std::vector<T> values(const Tensor<T, 1>& x) {
  return std::vector<T>(x.begin(), x.end());
}

struct Ramp {
  static constexpr std::string_view name = "ramp";
  static constexpr OpKind kind = OpKind::map;

  template <class V>
  V operator()(V x) const {
    return x > 0 ? x : V(0);
  }
};

}  // namespace

TEST_CASE("each map rounds its own result") {
  const Vector p{0.1, 0.3};
  CHECK(values(eval(sqrt(p * p - p * p))) == std::vector<float>{0, 0});
  const auto squared = map([](float x) { return x * x; }, p);
  CHECK(values(eval(map(std::minus{}, squared, eval(p * p)))) == std::vector<float>{0, 0});

  const Tensor<float, 2> masked{{-1e9, -1e9}};
  CHECK(item(logsumexp(masked * 14.285714, 1)) == -1e9F * 14.285714F);
}

TEST_CASE("fma rounds once") {
  const Vector p{1 + 0x1p-12};
  CHECK(item(fma(p, p, -(p * p))) == 0x1p-24F);
}

TEST_CASE("a branch in a user's function is taken element by element") {
  const Tensor<double, 1> v = arange<double>(-3, 5);
  const std::vector<double> wanted{0, 0, 0, 0, 1, 2, 3, 4};
  CHECK(values(eval(map([](auto x) { return x > 0 ? x : 0.0; }, v))) == wanted);
  CHECK(values(eval(apply_op(Ramp{}, v))) == wanted);
  CHECK(item(map([](auto x) { return abs(x) * 0.5; }, Vector{-1.5})) == 0.75F);
}

TEST_CASE_TEMPLATE("a user's function may give a type that vectors cannot hold", T, float16,
                   std::complex<float>, bool) {
  const Vector x = arange<float>(37);
  std::vector<T> wanted;
  for (const float value : x) wanted.push_back(static_cast<T>(value));
  CHECK(values(eval(map([](float value) { return static_cast<T>(value); }, x))) == wanted);
}

TEST_CASE("the elementary functions keep their exact steps") {
  CHECK(item(exp(Vector{1})) == doctest::Approx(std::exp(1.)).epsilon(1e-6));
  CHECK(item(floor(Vector{2.7})) == 2);
  CHECK(item(sin(Vector{355})) / std::sin(355.) == doctest::Approx(1).epsilon(1e-6));
  CHECK(item(mod(Vector{1}, 0.1F)) == std::fmod(1.F, 0.1F));
}
