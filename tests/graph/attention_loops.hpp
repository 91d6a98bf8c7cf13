#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "graph/arrays.hpp"

// Attention by plain loops, and spellings of it to compare with those.
namespace weft::attention_loops {

using namespace arrays;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Queries are (groups, heads, queries, features); each group has one set of keys and values.
struct Sizes {
  Index groups, heads, queries, keys, features, channels;
};

struct Heads {
  explicit Heads(const Sizes& sizes) : n(sizes) {
    std::minstd_rand random(1);
    const auto draw = [&](const Dims& shape) {
      return naive::generate(
          shape, [&](const Dims&) { return static_cast<double>(random() % 129) / 64 - 1; });
    };
    q = draw({n.groups, n.heads, n.queries, n.features});
    k = draw({n.groups, 1, n.keys, n.features});
    v = draw({n.groups, 1, n.keys, n.channels});
    inflow = draw({n.groups, n.heads, n.queries, n.channels});
  }

  Sizes n;
  Values q, k, v, inflow;
};

/// What a spelling makes of a product, and the slope of that, which is 0 for one that it replaces.
struct Score {
  double value;
  double slope;
};
using Scoring = std::function<Score(double product, Index head, Index query, Index key)>;

/// The result, and the gradients of the queries, the keys and the values.
inline std::array<Values, 4> by_loops(const Heads& x, const Scoring& scoring) {
  const Sizes& n = x.n;
  std::array all{x.inflow, x.q, x.k, x.v};
  for (Values& values : all) std::ranges::fill(values.data, 0);
  std::vector<double> weights(n.keys), slopes(n.keys), pulls(n.keys);
  for (Index row = 0; row < n.groups * n.heads * n.queries; ++row) {
    const Index head = row / n.queries, first_key = head / n.heads * n.keys;
    const auto each_feature = [&](Index key, const auto& body) {
      for (Index f = 0; f < n.features; ++f)
        body(row * n.features + f, (first_key + key) * n.features + f);
    };
    double top = -infinity, total = 0, mean_pull = 0;
    for (Index key = 0; key < n.keys; ++key) {
      double product = 0;
      each_feature(key, [&](Index i, Index j) { product += x.q.data[i] * x.k.data[j]; });
      const Score score = scoring(product, head, row % n.queries, key);
      weights[key] = score.value;
      slopes[key] = score.slope;
      top = std::fmax(top, score.value);
    }
    for (double& weight : weights) total += weight = std::exp(weight - top);
    for (Index key = 0; key < n.keys; ++key) {
      weights[key] /= total;
      pulls[key] = 0;
      for (Index c = 0; c < n.channels; ++c) {
        const Index i = row * n.channels + c, j = (first_key + key) * n.channels + c;
        all[0].data[i] += weights[key] * x.v.data[j];
        all[3].data[j] += weights[key] * x.inflow.data[i];
        pulls[key] += x.v.data[j] * x.inflow.data[i];
      }
      mean_pull += weights[key] * pulls[key];
    }
    for (Index key = 0; key < n.keys; ++key) {
      const double pull =
          slopes[key] == 0 ? 0 : weights[key] * (pulls[key] - mean_pull) * slopes[key];
      each_feature(key, [&](Index i, Index j) {
        all[1].data[i] += pull * x.k.data[j];
        all[2].data[j] += pull * x.q.data[i];
      });
    }
  }
  return all;
}

inline void expect_close(const Array& got, const Values& wanted) {
  const double tolerance = got.dtype() == DType::float32 ? 3e-5 : 1e-12;
  const Values values = values_in(got);
  REQUIRE(values.data.size() == wanted.data.size());
  for (std::size_t i = 0; i < values.data.size(); ++i) {
    const double a = values.data[i], b = wanted.data[i];
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (std::isfinite(b) && std::abs(a - b) <= tolerance * (1 + std::abs(b))) continue;
    FAIL_CHECK("element ", i, " is ", a, " instead of ", b);
    return;
  }
}

inline bool has_kernel(const Plan& plan, const std::string& name) {
  return std::ranges::any_of(plan.kernels, [&](const auto& kernel) { return kernel.name == name; });
}

inline bool is_fused(const Plan& plan) {
  return fired(plan, "attention") && !has_kernel(plan, "softmax");
}

/// The positions of the scores' heads, queries and keys, each along its own axis.
struct Places {
  explicit Places(const Sizes& n)
      : head(reshape(arange<int>(n.groups * n.heads), {n.groups, n.heads, 1, 1})),
        query(reshape(arange<int>(n.queries), {n.queries, 1})),
        key(arange<int>(n.keys)) {}

  Array head, query, key;
};

struct Spelling {
  const char* name;
  Array (*spell)(const Array& products, const Places& at);
  Score (*score)(double product, Index head, Index query, Index key);
  bool fuses_gradient = true;
};

inline Score seen_if(bool is_seen, double product, double scale, double fill = -infinity) {
  return is_seen ? Score{product * scale, scale} : Score{fill, 0};
}

inline Array like(const Array& model, const Array& x) { return cast(x, model.dtype()); }

inline const std::array<Spelling, 10> spellings{{
    {"plain", [](const Array& s, const Places&) { return s; },
     [](double s, Index, Index, Index) { return Score{s, 1}; }},
    {"causal",
     [](const Array& s, const Places& at) { return where(at.key <= at.query, s / 3, -infinity); },
     [](double s, Index, Index i, Index j) { return seen_if(j <= i, s, 1.0 / 3); }},
    {"a window, hidden before the scale",
     [](const Array& s, const Places& at) {
       return 0.5 * where(abs(at.key - at.query) > 20, -1e9, s);
     },
     [](double s, Index, Index i, Index j) {
       return seen_if(std::abs(j - i) <= 20, s, 0.5, -5e8);
     }},
    {"a large negative added to a stretch of keys",
     [](const Array& s, const Places& at) {
       return like(s, where(at.key < at.head * 40 && at.key != 4, -1e4, 0)) + s * -0.25;
     },
     [](double s, Index h, Index, Index j) {
       return Score{(j < h * 40 && j != 4 ? -1e4 : 0) - s / 4, -0.25};
     }},
    {"a dense bias for each head",
     [](const Array& s, const Places& at) {
       return s - like(s, abs(at.key - at.query) * at.head) / 4;
     },
     [](double s, Index h, Index i, Index j) {
       return Score{s - static_cast<double>(std::abs(j - i) * h) / 4, 1};
     }},
    {"a mask and then a bias",
     [](const Array& s, const Places& at) {
       return where(at.key <= at.query, s, -infinity) + like(s, mod(at.key, 3));
     },
     [](double s, Index, Index i, Index j) {
       return seen_if(j <= i, s + static_cast<double>(j % 3), 1);
     }},
    {"a scale for each head",
     [](const Array& s, const Places& at) { return s * like(s, at.head + 1); },
     [](double s, Index h, Index, Index) { return seen_if(true, s, static_cast<double>(h + 1)); }},
    {"a fill that has weight",
     [](const Array& s, const Places& at) { return where(at.key <= at.query, s, -3); },
     [](double s, Index, Index i, Index j) { return seen_if(j <= i, s, 1, -3); }},
    {"queries that see nothing",
     [](const Array& s, const Places& at) { return where(at.key < at.query - 2, s, -infinity); },
     [](double s, Index, Index i, Index j) { return seen_if(j < i - 2, s, 1); }},
    {"capped",
     [](const Array& s, const Places& at) {
       return where(at.key <= at.query, 2 * tanh(s / 2), -infinity);
     },
     [](double s, Index, Index i, Index j) {
       const double t = std::tanh(s / 2);
       return j <= i ? Score{2 * t, 1 - t * t} : Score{-infinity, 0};
     },
     false},
}};
inline const Spelling& causal = spellings[1];

/// The same values, with these axes outermost first in memory.
inline Array stored_as(const Array& x, const Dims& order) {
  Dims back = order;
  for (std::size_t axis = 0; axis < order.size(); ++axis)
    back[order[axis]] = static_cast<Index>(axis);
  return transpose(eval(transpose(x, order)), back);
}

/// What by_loops gives, as a graph.
inline Arrays by_graph(const Heads& x, const Spelling& spelling, DType dtype,
                       const Dims& order = {0, 1, 2, 3}) {
  const auto stored = [&](const Values& values) {
    return stored_as(array_of(values, dtype), order);
  };
  const Array q = stored(x.q), k = stored(x.k), v = stored(x.v);
  const Array y = matmul(softmax(spelling.spell(matmul(q, matrix_transpose(k)), Places(x.n))), v);
  Arrays all = vjp({y}, {q, k, v}, {stored(x.inflow)});
  all.insert(all.begin(), y);
  return all;
}

inline void check_graph(const Heads& x, const Spelling& spelling, DType dtype,
                        const Dims& order = {0, 1, 2, 3}) {
  INFO(std::string(spelling.name), ", ", x.n.queries, " queries, ", x.n.keys, " keys, ",
       name_of(dtype));
  const std::array<Values, 4> wanted = by_loops(x, spelling.score);
  const Array y = by_graph(x, spelling, dtype, order)[0];
  CHECK(is_fused(explain(y)));
  expect_close(y, wanted[0]);
  const Arrays all = by_graph(x, spelling, dtype, order);
  CHECK(is_fused(explain(all)) == spelling.fuses_gradient);
  const Arrays got = eval(all);
  for (std::size_t k = 0; k < got.size(); ++k) expect_close(got[k], wanted[k]);
}

/// The largest that a plan holds.
inline Index temporary_bytes(const Plan& plan) {
  Index bytes = 0;
  for (const Plan::Temporary& temporary : plan.temporaries)
    bytes = std::max(bytes, temporary.bytes);
  return bytes;
}

/// Causal attention by loops, with every result rounded to Half.
template <class Half>
Values by_rounding_loops(const Heads& x) {
  const Sizes& n = x.n;
  const auto rounded = [](double value) { return static_cast<double>(Half(value)); };
  Values y{x.inflow.shape, {}};
  for (Index row = 0; row < n.groups * n.heads * n.queries; ++row) {
    const Index first_key = row / n.queries / n.heads * n.keys;
    std::vector<double> weights;
    double total = 0;
    for (Index key = 0; key <= n.keys - n.queries + row % n.queries; ++key) {
      double product = 0;
      for (Index f = 0; f < n.features; ++f)
        product += x.q.data[row * n.features + f] * x.k.data[(first_key + key) * n.features + f];
      total += weights.emplace_back(std::exp(rounded(rounded(product) * 3)));
    }
    for (Index c = 0; c < n.channels; ++c) {
      double mixed = 0;
      for (Index key = 0; key < std::ssize(weights); ++key)
        mixed += rounded(weights[key] / total) * x.v.data[(first_key + key) * n.channels + c];
      y.data.push_back(rounded(mixed));
    }
  }
  return y;
}

/// A sum in float may round the other way where it is next to a tie, so a few may differ.
inline void expect_same_halves(const Array& got, const Values& wanted) {
  const Values values = values_in(cast(got, DType::float64));
  REQUIRE(values.data.size() == wanted.data.size());
  std::size_t others = 0;
  for (std::size_t i = 0; i < values.data.size(); ++i) {
    others += values.data[i] != wanted.data[i] ? 1 : 0;
    if (!(std::abs(values.data[i] - wanted.data[i]) < 0.01)) FAIL("element ", i, " is far off");
  }
  CHECK(others <= values.data.size() / 25);
}

}  // namespace weft::attention_loops
