#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/op_table/row.hpp"

namespace weft::table {

/// Single inputs of rank 3, with tails and short rows along every axis.
inline Cases volumes(bool with_empty) {
  Cases shapes = cases({{{2, 3, 4}},
                        {{1, 1, 1}},
                        {{3, 3, 3}},
                        {{2, 5, 67}},
                        {{3, 37, 2}},
                        {{35, 1, 17}},
                        {{4, 18, 1}}});
  if (with_empty) shapes.insert(shapes.end(), {{{0, 2, 3}}, {{2, 0, 3}}, {{2, 3, 0}}});
  return shapes;
}

template <double (*Fold)(const Line&), Index... Axes>
Values folded(const Inputs& x) {
  return naive::reduce(x[0], {Axes...}, Fold);
}

template <double (*Fold)(const Line&), Index... Axes>
Values folded_keeping(const Inputs& x) {
  return naive::reduce(x[0], {Axes...}, Fold, true);
}

inline double any_of(const Line& x) { return std::count(x.begin(), x.end(), 0.0) < std::ssize(x); }
inline double all_of(const Line& x) { return std::count(x.begin(), x.end(), 0.0) == 0; }

inline double sample_deviation(const Line& x) {
  return std::sqrt(naive::squared_deviations(x) / static_cast<double>(x.size() - 1));
}

inline double length(const Line& x) {
  return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
}

inline Line running_sums(Line x) {
  std::partial_sum(x.begin(), x.end(), x.begin());
  return x;
}

// clang-format off
template <class Visit>
void for_each_reduction(Visit visit) {
  const Cases any_size = volumes(true);
  const Cases filled = volumes(false);
  visit(row<Types<float, double, int8_t>, Arg<3>>("sum over the middle axis", any_size, {reals},
      [](auto&& x) { return sum(x, {1}); }, folded<naive::sum, 1>));
  visit(row<Types<float>, Arg<3>>("sum of everything", any_size, {{0, 2}},
      [](auto&& x) { return sum(x); }, folded<naive::sum, 0, 1, 2>));
  visit(row<Types<float>, Arg<3>>("sum with keepdims", any_size, {reals},
      [](auto&& x) { return sum(x, {-1, 0}, keepdims); }, folded_keeping<naive::sum, 0, 2>));
  visit(row<Types<float>, Arg<0>>("sum of a 0-d operand", cases({{{}}}), {reals},
      [](auto&& x) { return sum(x); }, folded<naive::sum>));
  visit(row<Types<float, int32_t>, Arg<3>>("prod", any_size, {{-1.25, 1.5}},
      [](auto&& x) { return prod(x, 0); }, folded<naive::prod, 0>));
  visit(row<Types<float, uint8_t>, Arg<3>>("mean", any_size, {reals},
      [](auto&& x) { return mean(x, -1); }, folded<naive::mean, 2>));
  visit(row<Types<float, int16_t>, Arg<3>>("max", filled, {wide},
      [](auto&& x) { return max(x, {2}); }, folded<naive::max, 2>));
  visit(row<Types<float>, Arg<3>>("min", filled, {wide},
      [](auto&& x) { return min(x, {0, 1}); }, folded<naive::min, 0, 1>));
  visit(row<Types<float, uint8_t>, Arg<3>>("argmax", filled, {with_ties},
      [](auto&& x) { return argmax(x, 2); }, folded<naive::argmax, 2>));
  visit(row<Types<float>, Arg<3>>("argmin", filled, {with_ties},
      [](auto&& x) { return argmin(x, {0, 1}); }, folded<naive::argmin, 0, 1>));
  visit(row<Types<bool>, Arg<3>>("any", any_size, {{-9, 1}},
      [](auto&& x) { return any(x, 1); }, folded<any_of, 1>));
  visit(row<Types<float>, Arg<3>>("all", any_size, {with_ties},
      [](auto&& x) { return all(x, {2}); }, folded<all_of, 2>));
  visit(row<Types<float>, Arg<3>>("var", any_size, {reals},
      [](auto&& x) { return var(x, {1}); }, folded<naive::var, 1>));
  visit(row<Types<float>, Arg<3>>("stddev with ddof", filled, {reals},
      [](auto&& x) { return stddev(x, {2}, ddof(1)); }, folded<sample_deviation, 2>));
  visit(row<Types<float>, Arg<3>>("norm", any_size, {reals},
      [](auto&& x) { return norm(x, {1, 2}); }, folded<length, 1, 2>));
  visit(row<Types<float>, Arg<3>>("logsumexp", any_size, {wide},
      [](auto&& x) { return logsumexp(x, {2}); }, folded<naive::logsumexp, 2>));
  visit(row<Types<float, int8_t>, Arg<3>>("cumsum", any_size, {reals},
      [](auto&& x) { return cumsum(x, 1); },
      [](const Inputs& x) { return naive::along(x[0], 1, running_sums); }));
  visit(row<Types<float>, Arg<3>>("a reduction broadcast back", any_size, {reals},
      [](auto&& x) { return x - mean(x, {2}, keepdims); },
      [](const Inputs& x) {
        const Values centre = folded_keeping<naive::mean, 2>(x);
        return naive::generate(x[0].shape, [&](const Dims& at) { return x[0][at] - centre[at]; });
      }));
}
// clang-format on

}  // namespace weft::table
