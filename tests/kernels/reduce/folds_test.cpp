#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <random>
#include <vector>

#include <doctest/doctest.h>

#include <weft/kernels/reduce/arg_extreme.hpp>
#include <weft/kernels/reduce/fold_lines.hpp>
#include <weft/kernels/reduce/moments.hpp>
#include <weft/kernels/reduce/sum.hpp>

using weft::Index;
using weft::detail::Extreme;
using weft::detail::Terms;

namespace {

constexpr Index rows = 131, columns = 601;

template <class T>
using Matrix = std::array<T, rows * columns>;

template <class T>
bool same(T a, T b) {
  if constexpr (std::floating_point<T>) {
    if (std::isnan(b)) return std::isnan(a);
    return a == b || std::abs(a / b - 1) <= 2 * std::numeric_limits<T>::epsilon();
  } else {
    return a == b;
  }
}

/// Rows and columns must give what `add` gives, one value at a time.
template <class Fold, class T>
void check_fold(const Fold& fold, const Matrix<T>& values) {
  const auto one_by_one = [&](const T* from, Index count, Index stride) {
    auto state = fold.start();
    for (Index i = 0; i < count; ++i) fold.add(state, from[i * stride], i);
    return fold.finish(state, count);
  };
  Index wrong = 0;
  for (const Index width : {1, 3, 8, 33, 64, 130, 259, 601}) {
    for (Index row = 0; row < rows; ++row) {
      auto state = fold.start();
      fold.add_row(state, &values[row * columns], width, 0);
      wrong += !same(fold.finish(state, width), one_by_one(&values[row * columns], width, 1));
    }
    std::array<decltype(fold.start()), columns> states;
    states.fill(fold.start());
    constexpr Index upper = rows - 2;
    weft::detail::fold_columns(fold, states.data(), values.data(), upper, width, columns, 0);
    weft::detail::fold_columns(fold, states.data(), &values[upper * columns], rows - upper, width,
                               columns, upper);
    for (Index i = 0; i < width; ++i)
      wrong += !same(fold.finish(states[i], rows), one_by_one(&values[i], rows, columns));
  }
  CHECK(wrong == 0);
}

}  // namespace

TEST_CASE_TEMPLATE("integers and bools fold by vectors as they do one by one", T, bool, std::int8_t,
                   std::uint16_t, std::int32_t, std::int64_t, std::uint64_t) {
  using namespace weft::detail;
  std::mt19937_64 random(1);
  const auto values = std::make_unique<Matrix<T>>();
  for (const unsigned rarity : {1U, 100U}) {
    for (T& value : *values) value = static_cast<T>(random() % rarity == 0 ? random() : 0);
    check_fold(ExtremeFold<T, Extreme::max>{}, *values);
    check_fold(ExtremeFold<T, Extreme::min>{}, *values);
    check_fold(ArgExtremeFold<T, Extreme::max>{}, *values);
    if constexpr (Integer<T>) check_fold(SumFold<T>{}, *values);
  }
}

TEST_CASE_TEMPLATE("roomy moments fold by vectors as they do one by one", T, float, double) {
  using Limits = std::numeric_limits<T>;
  using weft::detail::RoomyMomentFold;
  std::mt19937_64 random(1);
  const auto values = std::make_unique<Matrix<T>>();
  for (const T rare :
       {T{0}, Limits::min(), -Limits::max() / 64, Limits::infinity(), Limits::quiet_NaN()}) {
    for (T& value : *values) value = random() % 100 == 0 ? rare : 0;
    check_fold(RoomyMomentFold<T, Terms::squares>{{.roots = true}}, *values);
    check_fold(RoomyMomentFold<T, Terms::values>{{.divides = true}}, *values);
  }
}
