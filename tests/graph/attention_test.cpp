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
#include "kernels/with_threads.hpp"

using namespace weft;
using namespace weft::arrays;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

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
std::array<Values, 4> by_loops(const Heads& x, const Scoring& scoring) {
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

void expect_close(const Array& got, const Values& wanted) {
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

bool has_kernel(const Plan& plan, const std::string& name) {
  return std::ranges::any_of(plan.kernels, [&](const auto& kernel) { return kernel.name == name; });
}

bool is_fused(const Plan& plan) { return fired(plan, "attention") && !has_kernel(plan, "softmax"); }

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

Score seen_if(bool is_seen, double product, double scale, double fill = -infinity) {
  return is_seen ? Score{product * scale, scale} : Score{fill, 0};
}

Array like(const Array& model, const Array& x) { return cast(x, model.dtype()); }

const std::array<Spelling, 10> spellings{{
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
const Spelling& causal = spellings[1];

/// The same values, with these axes outermost first in memory.
Array stored_as(const Array& x, const Dims& order) {
  Dims back = order;
  for (std::size_t axis = 0; axis < order.size(); ++axis)
    back[order[axis]] = static_cast<Index>(axis);
  return transpose(eval(transpose(x, order)), back);
}

/// What by_loops gives, as a graph.
Arrays by_graph(const Heads& x, const Spelling& spelling, DType dtype,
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

void check_graph(const Heads& x, const Spelling& spelling, DType dtype,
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

/// Attention in another spelling, from queries, keys and values as Heads has them.
using Formula = std::function<Array(const Array& q, const Array& k, const Array& v)>;

/// Compares it and its gradients with causal attention by loops, and gives the plan of all four.
Plan check_formula(const Heads& x, const Formula& formula) {
  const Array q = array_of(x.q), k = array_of(x.k), v = array_of(x.v);
  const std::array<Values, 4> wanted = by_loops(x, causal.score);
  CHECK(is_fused(explain(formula(q, k, v))));
  expect_close(formula(q, k, v), wanted[0]);
  const Array y = formula(q, k, v);
  Arrays all = vjp({y}, {q, k, v}, {array_of(x.inflow)});
  all.insert(all.begin(), y);
  Plan plan = explain(all);
  CHECK(is_fused(plan));
  CHECK(has_kernel(plan, "attention_gradients"));
  all = eval(all);
  for (std::size_t i = 0; i < all.size(); ++i) expect_close(all[i], wanted[i]);
  return plan;
}

/// The largest that a plan holds.
Index temporary_bytes(const Plan& plan) {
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
void expect_same_halves(const Array& got, const Values& wanted) {
  const Values values = values_in(cast(got, DType::float64));
  REQUIRE(values.data.size() == wanted.data.size());
  std::size_t others = 0;
  for (std::size_t i = 0; i < values.data.size(); ++i) {
    others += values.data[i] != wanted.data[i] ? 1 : 0;
    if (!(std::abs(values.data[i] - wanted.data[i]) < 0.01)) FAIL("element ", i, " is far off");
  }
  CHECK(others <= values.data.size() / 25);
}

}  // namespace

TEST_CASE("attention and its gradients agree with loops in every spelling") {
  for (const Sizes& sizes : {Sizes{2, 2, 1, 203, 9, 17}, Sizes{1, 3, 3, 45, 1, 1},
                             Sizes{2, 1, 21, 65, 8, 5}, Sizes{1, 2, 147, 230, 7, 18}}) {
    const Heads x(sizes);
    for (const Spelling& spelling : spellings) {
      for (const DType dtype : {DType::float32, DType::float64}) check_graph(x, spelling, dtype);
    }
  }
}

TEST_CASE("attention is found between einsums") {
  const Heads x({2, 1, 40, 70, 6, 5});
  const auto by_tokens = [](const Values& values) {
    return eval(transpose(array_of(values, DType::float32), {0, 2, 1, 3}));
  };
  const Array q = by_tokens(x.q), k = by_tokens(x.k), v = by_tokens(x.v);
  const Array scores = causal.spell(einsum("bqhd,bkhd->bhqk", q, k), Places(x.n));
  const Array y = einsum("bhqk,bkhd->bqhd", softmax(scores), v);
  Arrays all = vjp({y}, {q, k, v}, {by_tokens(x.inflow)});
  all.insert(all.begin(), y);
  CHECK(is_fused(explain(all)));
  const std::array<Values, 4> wanted = by_loops(x, causal.score);
  all = eval(all);
  for (std::size_t i = 0; i < all.size(); ++i)
    expect_close(transpose(all[i], {0, 2, 1, 3}), wanted[i]);
}

TEST_CASE("attention is found across reshapes of its heads") {
  const Heads x({3, 2, 40, 70, 6, 5});
  const auto stacked = [](const Array& a) {
    return reshape(broadcast_to(a, {3, 2, a.shape()[2], a.shape()[3]}), {6, a.shape()[2], -1});
  };
  const Places at(x.n);
  // A bias that is the same along a row changes nothing.
  const Array hidden = where(at.key <= at.query, cast<float>(at.head / 2), -infinity);
  for (const bool weighs_stacked : {true, false}) {
    check_formula(x, [&](const Array& q, const Array& k, const Array& v) {
      const Array products = matmul(stacked(q), matrix_transpose(stacked(k))) / 3;
      const Array scores = reshape(products, {3, 2, 40, 70}) + slice(hidden, all, range(0, 1));
      const Array weights = weighs_stacked ? softmax(stacked(scores)) : stacked(softmax(scores));
      return reshape(matmul(weights, stacked(v)), {3, 2, 40, 5});
    });
  }

  const Array q = sample({6, 40, 4}), v = sample({6, 40, 3}, 2);
  const Array first = sample({2, 1, 40, 40}, 3), second = sample({3, 1, 40}, 4);
  for (const Dims& again : {Dims{2, 3, 40, 40}, Dims{3, 2, 40, 40}}) {
    const auto formula = [&] {
      const Array scores = reshape(matmul(q, matrix_transpose(q)), {2, 3, 40, 40}) + first;
      const Array bias = again[0] == 2 ? second : expand_dims(second, 1);
      return matmul(softmax(reshape(reshape(scores, again) + bias, {6, 40, 40})), v);
    };
    CHECK(is_fused(explain(formula())) == (again[0] == 2));
    expect_close(formula(), values_in(eval(rules::none, formula())));
  }
}

TEST_CASE("attention and its gradients are found where the softmax is spelled out") {
  const Heads x({2, 2, 90, 100, 6, 5});
  const auto scores_of = [&](const Array& q, const Array& k) {
    return causal.spell(matmul(q, matrix_transpose(k)), Places(x.n));
  };
  using Powers = Array (*)(const Array&);
  for (const Powers powers_of : std::array<Powers, 4>{
           [](const Array& s) { return exp(s - max(s, -1, keepdims)); },
           [](const Array& s) { return exp(s - expand_dims(max(s, 3), 3)); },
           [](const Array& s) { return exp(s - stop_gradient(max(s, -1, keepdims))); },
           [](const Array& s) { return exp(s - max(stop_gradient(s), -1, keepdims)); }}) {
    for (const bool divides_late : {false, true}) {
      const Formula formula = [&](const Array& q, const Array& k, const Array& v) {
        const Array s = scores_of(q, k), e = powers_of(s), total = sum(powers_of(s), -1, keepdims);
        return divides_late ? matmul(e, v) / total : matmul(e / total, v);
      };
      CHECK(temporary_bytes(check_formula(x, formula)) < 4 * 90 * 100 * 4);
      check_formula(x, checkpoint(formula));
    }
  }
}

TEST_CASE("a softmax that is spelled out keeps the gradients of its parts") {
  const Array s = eval(sin(reshape(Array(arange<double>(12)), {3, 4})));  // It has no ties.
  const Array v = cast(sample({4, 2}, 2), DType::float64);
  const auto late = [](const Arrays& at) {
    const Array e = exp(at[0] - max(at[0], -1, keepdims)), total = sum(e, -1, keepdims);
    return dot(e, at[1]) / total + log(total);
  };
  CHECK(check_grad(late, {s, v}));
  CHECK(check_grad([&](const Arrays& at) { return grad(sum(square(late(at))), at)[0]; }, {s, v}));
  const Array e = exp(s - max(s, -1, keepdims)), total = sum(e, -1, keepdims);
  expect_close(grad(sum(e / total), {total})[0], values_in(-1 / total));
  // This sum is a constant, so it is no softmax.
  expect_close(grad(sum(e / stop_gradient(total)), {s})[0],
               values_in(grad(sum(e * eval(stop_gradient(1 / total))), {s})[0]));
  // Each row sums to exp(max - stop_gradient(max)).
  const Array peak = max(s, -1, keepdims);
  expect_close(grad(sum(exp(s - stop_gradient(peak)) / total), {s})[0],
               values_in(cast<double>(s == peak)));
}

TEST_CASE("attention does not repeat the keys and values that heads share") {
  for (const Index queries : {1, 40}) {
    const Heads x({2, 3, queries, 400, 16, 16});
    const auto heads = [](const Array& a) { return reshape(a, {1, -1, a.shape()[2], 16}); };
    const auto by_tokens = [&](const Array& a) {
      return swapaxes(repeat(swapaxes(heads(a), 1, 2), 3, 2), 1, 2);
    };
    const Formula formula = [&](const Array& q, const Array& k, const Array& v) {
      const Array products = matmul(heads(q), matrix_transpose(repeat(heads(k), 3, 1)) * 0.5);
      const Array weights = softmax(causal.spell(products * 2, Places(x.n)));
      return reshape(matmul(weights, by_tokens(v)), q.shape());
    };
    check_formula(x, formula);
    const Plan plan = explain(formula(array_of(x.q), array_of(x.k), array_of(x.v)));
    CHECK(temporary_bytes(plan) < 2 * 400 * 16 * 4);
  }
}

TEST_CASE_TEMPLATE("attention on 16-bit floats rounds as its formula does", Half, float16,
                   bfloat16) {
  for (const Index queries : {2, 37}) {
    const Heads x({2, 2, queries, 203, 19, 24});
    const Places at(x.n);
    const Values wanted = by_rounding_loops<Half>(x);
    for (const Dims& order : {Dims{0, 1, 2, 3}, Dims{0, 1, 3, 2}, Dims{3, 2, 1, 0}}) {
      const auto stored = [&](const Values& values) {
        return stored_as(cast<Half>(array_of(values)), order);
      };
      const Array products = matmul(stored(x.q), matrix_transpose(stored(x.k)));
      const Array scores = where(at.key <= at.query + (203 - queries), products * 3, -infinity);
      const Array y = matmul(cast<Half>(softmax(cast<float>(scores))), stored(x.v));
      CHECK(is_fused(explain(y)));
      CHECK(temporary_bytes(explain(y)) < 2 * 203 * 19 * 4);
      expect_same_halves(y, wanted);
    }
  }
}

TEST_CASE("attention reads operands of any strides") {
  for (const Index queries : {1, 40}) {
    const Heads x({3, 2, queries, 131, 19, 10});
    for (const Dims& order : {Dims{2, 0, 1, 3}, Dims{0, 1, 3, 2}, Dims{3, 2, 1, 0}})
      check_graph(x, causal, DType::float32, order);
  }
}

TEST_CASE("attention spreads NaN and infinity from hidden keys as its formula does") {
  for (const double special : {not_a_number, infinity}) {
    for (Values Heads::* const operand : {&Heads::q, &Heads::k, &Heads::v, &Heads::inflow}) {
      Heads x({2, 1, 40, 130, 3, 3});
      (x.*operand).data.back() = special;
      for (const std::size_t k : {1, 3}) check_graph(x, spellings[k], DType::float64);
    }
  }
}

TEST_CASE("attention skips a large negative only where the scores cannot outweigh it") {
  Heads x({1, 5, 20, 200, 2, 2});
  x.k.data[200] = 0x1p20;
  check_graph(x, spellings[3], DType::float64);
}

TEST_CASE("attention keeps large values in range") {
  Heads x({1, 1, 20, 100, 4, 4});
  for (double& value : x.v.data) value = (value + 2) * 0x1p126;
  expect_close(by_graph(x, causal, DType::float32)[0], by_loops(x, causal.score)[0]);
}

TEST_CASE("attention holds no scores, and gives the same bits on any number of threads") {
  for (const Sizes& sizes : {Sizes{1, 1, 600, 600, 4, 4}, Sizes{3, 2, 2, 900, 16, 16}}) {
    const Heads x(sizes);
    const auto on = [&](int threads) {
      const WithThreads team(threads);
      return eval(by_graph(x, causal, DType::float32));
    };
    const Arrays alone = on(1), together = on(3);
    const std::array<Values, 4> wanted = by_loops(x, causal.score);
    for (std::size_t k = 0; k < alone.size(); ++k) {
      expect_close(alone[k], wanted[k]);
      CHECK(values_in(alone[k]).data == values_in(together[k]).data);
    }
  }
  const Plan plan = explain(by_graph(Heads({1, 2, 300, 300, 4, 4}), causal, DType::float32));
  CHECK(has_kernel(plan, "attention_gradients"));
  // The mask, which has a byte for each score of one head, is the largest.
  for (const Plan::Temporary& temporary : plan.temporaries) CHECK(temporary.bytes <= 300 * 300);
}

TEST_CASE("attention is left as written where its weights or their shapes are needed") {
  const Array q = sample({2, 40, 4}), v = sample({2, 40, 3}, 2), bias = sample({40, 40}, 3);
  const Array products = matmul(q, matrix_transpose(q));
  const Array weights = softmax(products + bias), y = matmul(weights, v);
  CHECK(is_fused(explain(y)));
  CHECK_FALSE(fired(explain(rules::standard.without(rules::attention), y), "attention"));
  for (const Arrays& results :
       {Arrays{y, weights}, Arrays{y, products}, grad(sum(square(y)), {q, bias}),
        Arrays{matmul(softmax(products, 1), v)}, Arrays{matmul(softmax(products * bias), v)},
        Arrays{matmul(softmax(products), sample({5, 1, 40, 3}))},
        Arrays{matmul(softmax(products), sample({2, 40, 0}))}}) {
    CHECK_FALSE(fired(explain(results), "attention"));
  }
}

TEST_CASE(
    "stacked attention of matrices has first and second derivatives, under a checkpoint too") {
  const auto layer = [](const Array& x) { return dot(softmax(dot(x, transpose(x)) / 4), x); };
  const Array x = cast(sample({35, 3}), DType::float64);
  const auto slope = [&](const auto& f) { return grad(sum(square(f(f(x)))), {x})[0]; };
  CHECK(is_fused(explain(slope(layer))));
  CHECK(is_fused(explain(slope(checkpoint(layer)))));
  const auto curvature = [&] { return grad(sum(square(slope(layer))), {x})[0]; };
  const Values wanted = values_in(eval(rules::none, slope(layer)));
  expect_close(slope(layer), wanted);
  expect_close(slope(checkpoint(layer)), wanted);
  expect_close(curvature(), values_in(eval(rules::none, curvature())));
}

TEST_CASE("attention may zero the weights that are NaN") {
  const Spelling& blind = spellings[8];
  for (const Index queries : {4, 19}) {
    const Heads x({1, 2, queries, 60, 3, 3});
    const Array products = matmul(array_of(x.q), matrix_transpose(array_of(x.k)));
    const Array weights = softmax(blind.spell(products, Places(x.n)));
    const Array y = matmul(where(isnan(weights), 0, weights), array_of(x.v));
    CHECK(is_fused(explain(y)));
    Values wanted = by_loops(x, blind.score)[0];
    std::ranges::replace_if(wanted.data, [](double value) { return std::isnan(value); }, 0);
    expect_close(y, wanted);
  }
}

TEST_CASE("attention is recognised on Tensors") {
  const Heads x({1, 2, 70, 70, 6, 6});
  const auto typed = [](const Values& values) {
    return array_of(values, DType::float32).to<float, 4>();
  };
  const Tensor<float, 4> q = typed(x.q), k = typed(x.k), v = typed(x.v);
  const std::array<Values, 4> wanted = by_loops(x, causal.score);
  const auto check = [&](const auto& y) {
    static_assert(matches<rules::attention, decltype(y)>);
    CHECK(is_fused(explain(y)));
    expect_close(eval(y), wanted[0]);
  };
  const auto products = matmul(q, matrix_transpose(k));
  const auto masked = where(tril(full<bool>({70, 70}, true)), products / 3, -infinity);
  check(matmul(softmax(masked), v));
  const auto powers = exp(masked - max(masked, -1, keepdims));
  check(matmul(powers / sum(powers, -1, keepdims), v));
  check(matmul(powers, v) / sum(powers, -1, keepdims));
  const Tensor<float, 2> future = triu(full<float>({70, 70}, -1e9F), 1);
  check(matmul(softmax(future + matmul(q / 3, matrix_transpose(k)), 3), v));
  CHECK_FALSE(fired(explain(matmul(softmax(masked, 2), v)), "attention"));
  static_assert(!matches<rules::attention, decltype(matmul(softmax(abs(products)), v))>);

  const Tensor<float16, 4> q16 = cast<float16>(q), k16 = cast<float16>(k), v16 = cast<float16>(v);
  const auto narrow = matmul(softmax(where(tril(full<bool>({70, 70}, true)),
                                           matmul(q16, matrix_transpose(k16)) * 3, -infinity)),
                             v16);
  CHECK(is_fused(explain(narrow)));
  expect_same_halves(eval(narrow), by_rounding_loops<float16>(x));

  // In place, and as a term of a sum of products.
  Tensor<float, 2> head = slice(q, 0, 0);
  head += 2 * dot(softmax(dot(head, transpose(slice(k, 0, 0))) / 3 + future), slice(v, 0, 0));
  Values sum_wanted{{70, 6}, {}};
  for (std::size_t i = 0; i < std::size_t{70} * 6; ++i)
    sum_wanted.data.push_back(x.q.data[i] + 2 * wanted[0].data[i]);
  expect_close(head, sum_wanted);
}
