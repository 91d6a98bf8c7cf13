// Usage: data_analysis [FOLDER]
// Cleans a table of measurements, describes it, fits a line and finds its principal components.
// The table and the results go into FOLDER, where data_analysis.py checks them against NumPy.

#include <filesystem>
#include <iostream>
#include <limits>

#include <weft/io/npy.hpp>
#include <weft/linalg.hpp>

using namespace weft;

namespace {

/// Four sensors that see two hidden causes, and a yield. Some readings are missing, and some wild.
Tensor<double, 2> measurements() {
  constexpr Index rows = 2000;
  Random random(7);
  const Tensor<double, 2> mixing{{3, 1, 0.5, -2}, {0, 1, 1, 0.5}};
  const Tensor sensors =
      dot(normal<double>(random, {rows, 2}), mixing) + 0.3 * normal<double>(random, {rows, 4});
  const Tensor yield = 10 + dot(sensors, Tensor<double, 2>{{1}, {-2}, {0.5}, {0}}) +
                       0.1 * normal<double>(random, {rows, 1});
  Tensor table = concatenate(sensors, yield, 1);
  slice(table, range(5, none, 40), 1) = std::numeric_limits<double>::quiet_NaN();
  slice(table, range(9, none, 100), 4) = 999;
  return table;
}

}  // namespace

int main(int argc, char** argv) {
  const Tensor table = measurements();

  const auto complete = compress(!any(isnan(table), 1), table, 0);
  const auto yield = slice(complete, all, -1);
  const Tensor quartiles = quantile(yield, {0.25, 0.5, 0.75});
  const double spread = quartiles(2) - quartiles(0);
  const auto clean = compress(abs(yield - quartiles(1)) < 4 * spread, complete, 0);
  std::cout << clean.shape()[0] << " of " << table.shape()[0] << " rows are usable\n"
            << "quartiles of the yield: " << quartiles << '\n';

  const auto x = slice(clean, all, range(0, -1));
  const auto y = slice(clean, all, -1);
  const auto fit = linalg::lstsq(pad(x, {{0, 0}, {1, 0}}, 1), y);
  std::cout << "intercept and slopes: " << fit.x << '\n';

  const auto [variances, directions] = linalg::eigh(cov(x, false));
  const Tensor explained = flip(variances) / sum(variances);
  const Tensor scores = dot(x - mean(x, 0), slice(directions, all, range(-2, none)));
  std::cout << "share of the variance in each component: " << explained << '\n';

  if (argc < 2) return 0;
  const std::filesystem::path folder = argv[1];
  save_npy(folder / "table.npy", table);
  save_npy(folder / "quartiles.npy", quartiles);
  save_npy(folder / "coefficients.npy", fit.x);
  save_npy(folder / "explained.npy", explained);
  save_npy(folder / "scores.npy", scores);
}
