#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

// One statement at one size, as weft, Eigen and a plain loop write it.
namespace sweep {

using Index = std::ptrdiff_t;

struct Times {
  std::string statement;
  std::string shape;
  double weft;  // In nanoseconds, as are the others.
  double eigen;
  double loop;
};

/// Whether the command line asks for the statement.
bool is_wanted(const std::string& statement);
void record(const Times& times);

template <class T>
void sweep_vectors();
template <class T>
void sweep_matrices();

/// Nanoseconds per pass. The barrier makes each pass read pointers, shapes and values anew.
template <class Statement>
[[gnu::noinline, gnu::flatten]] double time_passes(const Statement& statement, Index passes) {
  const auto start = std::chrono::steady_clock::now();
  for (Index pass = 0; pass < passes; ++pass) {
    statement();
    __asm__ volatile("" : : "r"(&statement) : "memory");
  }
  const std::chrono::duration<double, std::nano> all = std::chrono::steady_clock::now() - start;
  return all.count() / static_cast<double>(passes);
}

/// Times three ways to fill `result`, in turns, after checking that they agree.
template <class T, class Weft, class Eigen, class Loop>
void race(const std::string& name, const std::string& shape, std::span<T> result, const Weft& weft,
          const Eigen& eigen, const Loop& loop) {
  const std::string statement = name + (sizeof(T) == 4 ? ", float" : ", double");
  if (!is_wanted(statement)) return;
  const auto values_of = [&](const auto& side) {
    std::ranges::fill(result, T{1});
    time_passes(side, 1);
    return std::vector<T>(result.begin(), result.end());
  };
  const std::vector<T> expected = values_of(weft);
  // Adding millions of floats in order, as the others do, keeps only the first digits.
  const auto close = [](T a, T b) { return std::abs(a - b) <= 0.03 * (0.1 + std::abs(a)); };
  if (!std::ranges::equal(expected, values_of(eigen), close) ||
      !std::ranges::equal(expected, values_of(loop), close)) {
    throw std::runtime_error(statement + " at " + shape + ": the sides' values differ");
  }

  constexpr double batch_nanoseconds = 1e5;
  // For some milliseconds after a virtual core has slept, any parallel region may take 0.5 ms.
  double estimate = std::max(time_passes(weft, 2), 10.0);
  for (double spent = 0; estimate > 1e3 && spent < 3e7;) {
    const double pass = time_passes(weft, 1);
    estimate = std::min(estimate, pass);
    spent += pass;
  }
  const auto passes = static_cast<Index>(batch_nanoseconds / estimate) + 1;
  constexpr double never = std::numeric_limits<double>::infinity();
  Times best{statement, shape, never, never, never};
  for (int turn = 0; turn < (estimate > 1e6 ? 3 : 12); ++turn) {
    best.weft = std::min(best.weft, time_passes(weft, passes));
    best.eigen = std::min(best.eigen, time_passes(eigen, passes));
    best.loop = std::min(best.loop, time_passes(loop, passes));
  }
  record(best);
}

}  // namespace sweep
