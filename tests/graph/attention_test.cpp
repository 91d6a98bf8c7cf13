// The spellings of attention that are found, and those that are left as written.

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>

#include "graph/attention_loops.hpp"

using namespace weft;
using namespace weft::arrays;
using namespace weft::attention_loops;

namespace {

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
