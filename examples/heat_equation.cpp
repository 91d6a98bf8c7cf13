// The heat equation on a unit square with cold edges, by explicit finite differences.

#include <cmath>
#include <iostream>
#include <numbers>

#include <weft/weft.hpp>

#include "check.hpp"

using namespace weft;
using std::numbers::pi;

int main() {
  constexpr Index n = 65;
  constexpr int steps = 500;
  constexpr double dx = 1.0 / (n - 1);
  constexpr double r = 0.2;  // dt / dx^2; the scheme is stable up to 0.25.

  // u = np.sin(np.pi * x[:, None]) * np.sin(np.pi * x)
  const auto x = arange<double>(n) * dx;
  Tensor<double, 2> u = sin(pi * slice(x, all, newaxis)) * sin(pi * x);

  const auto inner = range(1, -1);
  const auto before = range(none, -2);
  const auto after = range(2, none);
  for (int step = 0; step < steps; ++step) {
    // u[1:-1, 1:-1] += r * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    //                       - 4 * u[1:-1, 1:-1])
    // As in NumPy, the right side sees only the old values.
    slice(u, inner, inner) +=
        r * (slice(u, before, inner) + slice(u, after, inner) + slice(u, inner, before) +
             slice(u, inner, after) - 4 * slice(u, inner, inner));
  }

  // A sine mode keeps its shape and decays exponentially.
  const double time = steps * r * dx * dx;
  const double decay = std::exp(-2 * pi * pi * time);
  std::cout << "at t = " << time << " the centre has cooled from 1 to " << u(n / 2, n / 2) << '\n';

  Check check;
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j) {
      check.compare(u(i, j), decay * std::sin(pi * dx * i) * std::sin(pi * dx * j));
    }
  }
  return check.report("the analytic solution", 2e-4);
}
