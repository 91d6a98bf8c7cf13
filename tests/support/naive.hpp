#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <vector>

#include <weft/core/dims.hpp>

// Plain loops in double, against which operations are checked.
namespace naive {

using weft::Dims;
using weft::Index;
using Line = std::vector<double>;

/// The row-major position of an index, which broadcasts against the shape.
inline Index position(const Dims& shape, const Dims& at) {
  Index flat = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    flat = flat * shape[axis] + (shape[axis] == 1 ? 0 : at[at.size() - shape.size() + axis]);
  }
  return flat;
}

template <class F>
void for_each_index(const Dims& shape, F visit) {
  Dims at = Dims::filled(shape.size(), 0);
  for (Index left = shape.product(); left > 0; --left) {
    visit(at);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (++at[axis] < shape[axis]) break;
      at[axis] = 0;
    }
  }
}

struct Values {
  double operator[](const Dims& at) const { return data[position(shape, at)]; }
  double& operator[](const Dims& at) { return data[position(shape, at)]; }

  Dims shape;
  Line data;  // Row-major.
};

using Inputs = std::vector<Values>;

template <class F>
Values generate(const Dims& shape, F value_at) {
  Values result{shape, Line(shape.product())};
  double* next = result.data.data();
  for_each_index(shape, [&](const Dims& at) { *next++ = value_at(at); });
  return result;
}

inline Dims broadcast(Dims a, Dims b) {
  while (a.size() < b.size()) a.insert(0, 1);
  while (b.size() < a.size()) b.insert(0, 1);
  for (std::size_t axis = 0; axis < a.size(); ++axis) a[axis] = a[axis] == 1 ? b[axis] : a[axis];
  return a;
}

/// Folds the values along `axes`, which reach `fold` in row-major order.
inline Values reduce(const Values& x, const Dims& axes, double (*fold)(const Line&),
                     bool keep = false) {
  Dims kept = x.shape;
  for (const Index axis : axes) kept[axis] = 1;
  std::vector<Line> groups(kept.product());
  const double* next = x.data.data();
  for_each_index(x.shape, [&](const Dims& at) { groups[position(kept, at)].push_back(*next++); });
  Values result;
  for (std::size_t axis = 0; axis < kept.size(); ++axis) {
    if (keep || std::count(axes.begin(), axes.end(), static_cast<Index>(axis)) == 0) {
      result.shape.push_back(kept[axis]);
    }
  }
  for (const Line& group : groups) result.data.push_back(fold(group));
  return result;
}

/// Replaces each line along an axis by `f(line)`, cut to `length` if that is given.
inline Values along(const Values& x, std::size_t axis, Line (*f)(Line), Index length = -1) {
  Values result = x;
  if (length >= 0) result.shape[axis] = length;
  result.data.resize(result.shape.product());
  Dims starts = x.shape;
  starts[axis] = 1;
  for_each_index(starts, [&](Dims at) {
    Line line;
    for (at[axis] = 0; at[axis] < x.shape[axis]; ++at[axis]) line.push_back(x[at]);
    line = f(line);
    for (at[axis] = 0; at[axis] < result.shape[axis]; ++at[axis]) result[at] = line[at[axis]];
  });
  return result;
}

inline double sum(const Line& x) { return std::accumulate(x.begin(), x.end(), 0.0); }
inline double mean(const Line& x) { return sum(x) / static_cast<double>(x.size()); }
inline double max(const Line& x) { return *std::max_element(x.begin(), x.end()); }
inline double min(const Line& x) { return *std::min_element(x.begin(), x.end()); }

inline double argmax(const Line& x) {
  return static_cast<double>(std::max_element(x.begin(), x.end()) - x.begin());
}

inline double argmin(const Line& x) {
  return static_cast<double>(std::min_element(x.begin(), x.end()) - x.begin());
}

inline double prod(const Line& x) {
  double product = 1;
  for (const double value : x) product *= value;
  return product;
}

inline double squared_deviations(const Line& x) {
  const double centre = mean(x);
  double total = 0;
  for (const double value : x) total += (value - centre) * (value - centre);
  return total;
}

inline double var(const Line& x) { return squared_deviations(x) / static_cast<double>(x.size()); }

inline double logsumexp(const Line& x) {
  double total = 0;
  for (const double value : x) total += std::exp(value);
  return std::log(total);
}

}  // namespace naive
