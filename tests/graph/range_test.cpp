// Results that are in range, although sums and products on the way to them are not.
#include <cmath>
#include <cstddef>
#include <vector>

#include "graph/both_tiers.hpp"

using namespace weft;
using namespace weft::arrays;

namespace {

/// Rows that are multiples of 3, 4, 0, 0, ..., each by the next of the sizes.
template <class T>
Tensor<T, 2> rows_of_sizes(Index rows, Index length, const std::vector<T>& sizes) {
  auto x = zeros<T>({rows, length});
  for (Index row = 0; row < rows; ++row) {
    x(row, 0) = 3 * sizes[row % sizes.size()];
    x(row, length - 1) = 4 * sizes[row % sizes.size()];
  }
  return x;
}

template <class T>
void check_moments(const std::vector<T>& sizes) {
  for (const auto& [rows, length] : {Shape<2>{5, 2}, {70, 3}, {9, 100}, {1100, 300}, {2, 70000}}) {
    CAPTURE(length);
    const Tensor<T, 2> x = rows_of_sizes(rows, length, sizes);
    const auto times = [&](double factor) {
      std::vector<double> wanted;
      for (Index row = 0; row < x.shape()[0]; ++row)
        wanted.push_back(factor * sizes[row % sizes.size()]);
      return wanted;
    };
    const auto n = static_cast<double>(length);
    for (const Index axis : {1, 0}) {
      const Tensor<T, 2> given = transpose(x, {1 - axis, axis});
      expect_of_both<T>([=](auto&& v) { return norm(v, axis); }, given, times(5), 1e-6);
      expect_of_both<T>([=](auto&& v) { return mean(v, axis); }, given, times(7 / n), 1e-6);
      expect_of_both<T>([=](auto&& v) { return stddev(v, axis); }, given,
                        times(std::sqrt(25 / n - 49 / n / n)), 1e-5);
    }
  }
}

template <class T>
void check_layer_norm(const std::vector<T>& sizes, double epsilon) {
  // Few rows run one by one, and many short ones a row to a lane.
  for (const Index rows : {3, 41}) {
    auto x = zeros<T>({rows, 4});
    std::vector<double> wanted;
    for (Index row = 0; row < rows; ++row) {
      for (Index k = 0; const T value : {1, -1, 3, 0}) {
        x(row, k++) = value * sizes[row % sizes.size()];
        wanted.push_back(2 * (value - 0.75) / std::sqrt(2.1875) + 5);
      }
    }
    const auto gain = full({4}, T{2}), bias = full({4}, T{5});
    expect_of_both<T>([&](auto&& v) { return layer_norm(v, gain, bias, epsilon); }, x, wanted,
                      1e-5);
  }
}

}  // namespace

TEST_CASE("norms, means and deviations of huge and tiny values") {
  using Row = Tensor<float, 1>;
  constexpr float inf = checks::inf, nan = checks::nan;
  const auto whole_norm = [](auto&& v) { return norm(v); };
  expect_of_both<float>(whole_norm, Row{3e19, 4e19}, {5e19}, 1e-6);
  expect_of_both<float>(whole_norm, Row{3e-24, 4e-24}, {5e-24}, 1e-6);
  expect_of_both<float>(whole_norm, Row{1, -inf}, {inf});
  expect_of_both<float>(whole_norm, Row{inf, nan}, {nan});
  expect_of_both<float>([](auto&& v) { return norm(v + v); }, Row{3e19, 4e19}, {1e20}, 1e-6);
  expect_of_both<float>([](auto&& v) { return stddev(v); }, Row{-3e19, 3e19}, {3e19}, 1e-6);
  expect_of_both<float>([](auto&& v) { return var(v); }, Row{-1.5e19, 1.5e19}, {2.25e38}, 1e-6);
  expect_of_both<float>([](auto&& v) { return mean(v); }, full({1000}, 1e37F), {1e37}, 1e-6);

  check_moments<float>({6e37, 1, 1e-24, 0, 1e19});
  check_moments<double>({3e307, 1, 1e-200, 0, 1e160});
}

TEST_CASE("average_pool of huge values") {
  const Tensor<float, 4> x{{{{3e38, 1}, {3e38, 3}, {1, 3e38}, {2, 1e38}}}};
  expect_of_both<float>([](auto&& v) { return average_pool(v, {1, 2}); }, x, {3e38, 2, 1.5, 2e38},
                        1e-6);
}

TEST_CASE("layer_norm of huge and tiny rows") {
  check_layer_norm<float>({1e20, 1e3, 1e38}, 1e-5);
  check_layer_norm<float>({1e-30, 1}, 0);
  check_layer_norm<double>({1e200, 1, 1e-200}, 0);
}

TEST_CASE("a reordered chain that leaves the range is redone as written") {
  for (const float small : {1e-25F, 1e25F}) {
    const auto a = full({4, 1}, small);
    const auto b = full({1, 4}, 1 / small), c = full({4, 1}, 1 / small);
    const auto chain = [&](auto&& first) { return dot(dot(first, b), c); };
    CHECK(fired(explain(chain(a)), "reorder_chain"));
    CHECK(fired(explain(chain(Array(a))), "reorder_chain"));
    const std::vector<double> wanted(4, 4. / small);
    expect_of_both<float>(chain, a, wanted, 1e-6);

    const auto two = full({1, 1}, 2.F);
    expect_of_both<float>([&](auto&& first) { return dot(chain(first), two) / 2; }, a, wanted,
                          1e-6);

    auto y = full({4, 1}, 2 / small);
    y += 0.5 * chain(a);
    expect_near(y, wanted, 1e-6);
    const auto add =
        compile([&](const Array& to, const Array& first) { return to + chain(first); });
    expect_near(add(Array(y), a), std::vector<double>(4, 8. / small), 1e-6);
  }

  // Here only the last product overflows.
  const Tensor<float, 2> opposite{{1e30, -1e30}, {1e30, -1e30}};
  const auto square = ones<float>({2, 2});
  const auto large = full({2}, 1e30F);
  expect_of_both<float>([&](auto&& m) { return dot(dot(m, square), large); }, opposite, {0, 0});
}

TEST_CASE("zeros in a chain do not cost it the cheaper order") {
  // As written, 2^24 + 1 rounds before the ones cancel.
  const Tensor<float, 2> a{{1, 1, 0}, {0, 0, 0}, {0, 0, 0}};
  const Tensor<float, 2> b{{0x1p24, 0x1p24, 0}, {1, 0, 0}, {0, 0, 0}};
  const Tensor<float, 1> v{1, -1, 0};
  expect_of_both<float>([&](auto&& m) { return dot(dot(m, b), v); }, a, {1, 0, 0});
}
