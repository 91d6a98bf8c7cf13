// Tracks a target in a plane from a radar's ranges and bearings, with an extended Kalman filter.
// It prints each measurement and estimate; tracking.py checks them against NumPy.

#include <cmath>
#include <iomanip>
#include <iostream>
#include <numbers>

#include <weft/linalg.hpp>

using namespace weft;

using State = Fixed<double, 4>;        // East, north, and the speeds along them.
using Measurement = Fixed<double, 2>;  // Range and bearing.

constexpr double dt = 0.5;
constexpr Fixed<double, 4, 4> motion{{1, 0, dt, 0}, {0, 1, 0, dt}, {0, 0, 1, 0}, {0, 0, 0, 1}};
// How an acceleration of 0.2 m/s² along each axis moves the state in one step.
constexpr auto push =
    0.2 * Fixed<double, 4, 2>{{dt * dt / 2, 0}, {0, dt* dt / 2}, {dt, 0}, {0, dt}};
constexpr Measurement radar_error{5, 0.01};

Measurement observed(const State& x) { return {norm(x.block<2>(0)), std::atan2(x[1], x[0])}; }

struct Filter {
  void predict() {
    x = dot(motion, x);
    p = dot(dot(motion, p), transpose(motion)) + dot(push, transpose(push));
  }

  void correct(const Measurement& z) {
    const double r = norm(x.block<2>(0));
    const Fixed<double, 2, 4> h{{x[0] / r, x[1] / r, 0, 0},
                                {-x[1] / (r * r), x[0] / (r * r), 0, 0}};
    const auto noise = diag(square(radar_error));

    auto surprise = z - observed(x);
    surprise[1] = std::remainder(surprise[1], 2 * std::numbers::pi);
    const auto s = dot(dot(h, p), transpose(h)) + noise;
    const auto gain = transpose(linalg::solve(s, dot(h, p)));
    x += dot(gain, surprise);
    // Joseph's form, which keeps p positive definite.
    const auto kept = eye<double, 4>() - dot(gain, h);
    p = dot(dot(kept, p), transpose(kept)) + dot(dot(gain, noise), transpose(gain));
  }

  State x;
  Fixed<double, 4, 4> p;
};

int main() {
  Random random(1);
  State target{-900, 300, 4, -12};  // It passes due west, where the bearing wraps around.
  Filter filter{{-850, 350, 0, 0}, diag(State{1e4, 1e4, 400, 400})};

  std::cout << std::setprecision(17);
  for (int step = 0; step < 120; ++step) {
    target = dot(motion, target) + dot(push, normal<double>(random, {2}));
    const Measurement z = observed(target) + radar_error * normal<double>(random, {2});
    filter.predict();
    filter.correct(z);
    for (const double value : concatenate(target, z, filter.x)) std::cout << value << ' ';
    std::cout << '\n';
  }
}
