#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <random>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/gradients/finite_differences.hpp"
#include "support/allocations.hpp"

// Large state that a scan updates a little at a time, and the shift-reduce stack built on that.
using namespace weft;
using namespace weft::arrays;

namespace {

using Results = std::pair<Arrays, Arrays>;
using Body = std::function<Results(Arrays, Arrays)>;
using Addresses = std::vector<const void*>;

/// The identity, done in place. It logs where its operand lies, and so does its gradient.
struct Locate {
  static constexpr std::string_view name = "locate";
  static constexpr OpKind kind = OpKind::opaque;
  static constexpr bool updates_first = true;

  template <class T>
  void compute(const Strided<T>& result, const Strided<const T>& x) const {
    values->insert(values->end(), {x.data, result.data});
    if (result.data != x.data) std::copy_n(x.data, x.size(), result.data);
  }
  Array gradient(const Backward& b) const { return apply_op(Locate{gradients, nullptr}, b.grad); }

  Addresses* values;
  Addresses* gradients;
};

using Update = Array (*)(const Array& state, const Array& x, const Array& at);

/// The state and its gradient stay at one address each, and nothing else is as large as they are.
void expect_in_place(Update update, int line = __builtin_LINE()) {
  CAPTURE(line);
  constexpr Index steps = 20;
  constexpr Index side = 256;
  Addresses values;
  Addresses gradients;
  const Locate locate{&values, &gradients};
  const Body body = [&](const Arrays& c, const Arrays& now) {
    return Results{{apply_op(locate, update(apply_op(locate, c[0]), now[0], now[1]))}, {}};
  };
  const Array x = noise({steps, side});
  const Array at = eval(Array(arange(steps)));
  const Array last = scan(body, {full({side, side}, 1, DType::float64)}, {x, at}).first[0];
  const Arrays g = grad(sum(last), {x});
  const Array total = sum(last);
  const support::Allocations used = support::allocations_of([&] { run(total, g[0]); });
  for (const Addresses* log : {&values, &gradients}) {
    CHECK(log->size() == 4 * steps);
    CHECK(std::set(log->begin(), log->end()).size() == 1);
  }
  CHECK(used.peak < 3 * side * side * sizeof(double));
}

using Push = std::function<Array(Array)>;
using Compose = std::function<Array(Array, Array)>;

Array stack_rows(const Array& transitions, const Array& inputs, const Push& push,
                 const Compose& compose) {
  return shift_reduce(transitions, inputs, push, compose);
}

Array unchanged(const Array& x) { return x; }
Array left_minus_right(const Array& left, const Array& right) { return left - right; }

/// S S R S R beside S S S R R.
Array worked_transitions() { return integers({5, 2}, {0, 0, 0, 0, 1, 0, 0, 1, 1, 1}); }
Array worked_inputs(double unused = 0) {
  return array_of({{5, 2}, {1, 4, 2, 5, unused, 6, 3, unused, unused, unused}});
}

Values random_transitions(Index steps, Index batch, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<int> depths(batch);
  return naive::generate({steps, batch}, [&](const Dims& at) {
    const auto draw = random() % 8;
    if (draw == 0) return transition::skip;
    const bool reduces = draw > 3 && depths[at[1]] >= 2;
    depths[at[1]] += reduces ? -1 : 1;
    return reduces ? transition::reduce : transition::shift;
  });
}

/// Keeps a list for each example.
Array listed_rows(const Values& transitions, const Array& inputs, const Push& push,
                  const Compose& compose) {
  std::vector<Arrays> lists(transitions.shape[1]);
  Arrays rows;
  naive::for_each_index(transitions.shape, [&](const Dims& at) {
    Arrays& list = lists[at[1]];
    const Array x = slice(inputs, at[0], at[1]);
    if (transitions[at] == transition::shift) list.push_back(push(x));
    if (transitions[at] == transition::reduce) {
      const Array right = list.back();
      list.pop_back();
      list.back() = compose(list.back(), right);
    }
    rows.push_back(list.empty() ? zeros_like(x) : list.back());
  });
  return stack(rows, 0);
}

constexpr Index batch = 16;
constexpr Index width = 64;

support::Allocations training_cost(Index steps) {
  const Array transitions = array_of(random_transitions(steps, batch, 1), DType::int64);
  const Array inputs = noise({steps, batch, width});
  const Array w = noise({width}, 2);
  return support::allocations_of([&] {
    const Array loss = sum(stack_rows(
        transitions, inputs, [&](const Array& x) { return tanh(x * w); },
        [&](const Array& left, const Array& right) { return tanh(left * w - right); }));
    const Arrays g = grad(loss, {inputs, w});
    run(loss, g[0], g[1]);
  });
}

}  // namespace

TEST_CASE("put and scatter_add keep carried state and its gradient in place along any axis") {
  using A = const Array&;
  expect_in_place([](A s, A x, A at) { return put(s, at, tanh(take(s, at + 1, 0) * x)); });
  expect_in_place([](A s, A x, A at) { return put(s, at, take(s, at - 1, 1) + x, 1); });
  expect_in_place([](A s, A x, A at) { return scatter_add(s, at, take(s, at + 1, 0) * x); });
  expect_in_place([](A s, A x, A at) { return scatter_add(s, at, take(s, at, 1) + x, -1); });
  expect_in_place([](A s, A x, A at) {
    const Array written = put(s, at, x);
    return scatter_add(written, at + 1, take(s, at, 0) * take(written, at, 1));
  });
  expect_in_place([](A s, A x, A at) {
    const Array flat = reshape(s, {-1});
    return reshape(put(flat, at, take(flat, at + 1, 0) * sum(x)), s.shape());
  });
}

TEST_CASE("a slice of the old state that is read after an update does not hold up that update") {
  expect_in_place([](const Array& s, const Array& x, const Array& /*at*/) {
    return set_slice(set_slice(s, slice(s, 1) * x, 0), slice(s, 0), 1);
  });
}

TEST_CASE("set_slice and add_to_slice keep carried state and its gradient in place") {
  using A = const Array&;
  expect_in_place([](A s, A x, A) { return set_slice(s, tanh(slice(s, 0) * x), 1); });
  expect_in_place([](A s, A x, A) { return add_to_slice(s, slice(s, all, 0) * x, all, 1); });
  expect_in_place([](A s, A x, A) { return set_slice(s, x, all, -1); });
}

TEST_CASE("a slice that is only added to keeps the state's gradient in place") {
  using A = const Array&;
  expect_in_place([](A s, A x, A) { return set_slice(s, slice(s, 0) + x, 1); });
  expect_in_place([](A s, A x, A) { return add_to_slice(s, slice(s, all, 0) + x, all, 1); });
}

TEST_CASE("moving one slice of carried state to another does not copy the rest") {
  using A = const Array&;
  expect_in_place([](A s, A x, A) { return set_slice(set_slice(s, slice(s, 0), 1), x, 0); });
}

TEST_CASE("in_place names whatever else needs the old value") {
  const auto scan_with = [](const Body& body) {
    const Results results = scan(body, {doubles({1, 2, 3})}, {integers({2}, {0, 1})});
    return eval(results.second.empty() ? results.first : results.second)[0];
  };
  using A = const Arrays&;
  expect(scan_with([](A c, A at) { return Results{{in_place(put(c[0], at[0], sum(c[0])))}, {}}; }),
         {3}, {6, 11, 3});
  expect_error(
      [&] {
        scan_with([](A c, A at) { return Results{{in_place(put(c[0], at[0], 0))}, {c[0]}}; });
      },
      {"in_place", "put", "also a result"});
  expect_error(
      [&] {
        scan_with([](A c, A at) { return Results{{in_place(put(c[0], at[0], 0)) * c[0]}, {}}; });
      },
      {"in_place", "put", "multiply"});
  const Array held = doubles({1, 2, 3});
  expect_error([&] { eval(in_place(set_slice(held, 0, 1))); },
               {"in_place", "set_slice", "holds it"});
  expect_error([&] { in_place(held + 1); }, {"in_place", "put"});
}

TEST_CASE("an update that insists on working in place has a gradient") {
  const Body body = [](const Arrays& c, const Arrays& now) {
    return Results{{in_place(put(c[0], now[1], take(c[0], now[1] - 1, 0) * now[0]))}, {}};
  };
  expect_derivatives(
      [&](const Arrays& x) {
        return scan(body, {x[0]}, {x[1], integers({3}, {1, 2, 0})}).first[0];
      },
      {noise({3, 2}), noise({3, 2}, 2)});
}

TEST_CASE("backward redoes cheap maps of sequences and captures instead of keeping them") {
  const auto run_on = [](const Array& xs, const Array& w) {
    const Body body = [&](const Arrays& c, const Arrays& now) {
      return Results{{c[0] + sum(where(now[0] > 0, now[0] * 2, 0) * (w + 1) * w)}, {}};
    };
    return scan(body, {full({}, 0, DType::float64)}, {xs}).first[0];
  };
  expect_derivatives([&](const Arrays& x) { return run_on(x[0], x[1]); },
                     {noise({3, 4}), noise({4}, 2)});

  constexpr Index steps = 200;
  constexpr Index length = 1000;
  const Array xs = noise({steps, length});
  const Array w = noise({length}, 2);
  const Array g = grad(run_on(xs, w), {w})[0];
  CHECK(support::allocations_of([&] { run(g); }).peak < steps * length * sizeof(double) / 2);
}

TEST_CASE("the stack gives the worked rows and gradients, whatever a reduce is given as input") {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  for (const auto& [unused, dtype] :
       {std::pair{0.0, DType::int32}, {nan, DType::int32}, {nan, DType::boolean}}) {
    const Array c(2.0);
    const Array x = worked_inputs(unused);
    const Array rows = stack_rows(
        cast(worked_transitions(), dtype), x, [&](const Array& value) { return c * value; },
        [&](const Array& left, const Array& right) { return c * (left + right); });
    expect(rows, {10}, {2, 8, 4, 10, 12, 12, 6, 44, 36, 104});
    const auto [total, g] = value_and_grad(sum(rows), {c, x});
    expect(total, {}, {238});
    expect(g[0], {}, {273});
    expect(g[1], {5, 2}, {14, 6, 14, 14, 0, 14, 6, 0, 0, 0});
  }
}

TEST_CASE("a reduce takes the older entry as its left operand") {
  expect(stack_rows(worked_transitions(), worked_inputs(), unchanged, left_minus_right), {10},
         {1, 4, 2, 5, -1, 6, 3, -1, -4, 5});
}

TEST_CASE("a NaN in the branch that an example does not take goes nowhere") {
  const Array x = worked_inputs();
  const Array rows = stack_rows(
      worked_transitions(), x, [](const Array& value) { return value * value / value; },
      [](const Array& left, const Array& right) { return left * right / right + right; });
  expect(rows, {10}, {1, 4, 2, 5, 3, 6, 3, 11, 6, 15});
  expect(grad(sum(rows), {x})[0], {5, 2}, {3, 2, 3, 3, 0, 3, 2, 0, 0, 0}, 1e-12);
}

TEST_CASE("a skip repeats the top, or zeros, and compose may read the step's input") {
  const Array transitions = integers({6, 1}, {2, 0, 2, 0, 1, 2});
  const Array x = array_of({{6, 1}, {9, 5, 9, 3, 10, 9}});
  expect(stack_rows(transitions, x, unchanged, left_minus_right), {6}, {0, 5, 5, 3, 2, 2});
  const Array rows = shift_reduce(
      transitions, x, unchanged,
      [](const Array& left, const Array& right, const Array& own) { return own * (left - right); });
  expect(rows, {6}, {0, 5, 5, 3, 20, 20});
  expect(grad(sum(rows), {x})[0], {6, 1}, {0, 22, 0, -19, 4, 0});
}

TEST_CASE("the stack matches a list on random trees, in values and two orders of derivatives") {
  for (unsigned seed = 1; seed <= 6; ++seed) {
    const Values transitions = random_transitions(5 + 2 * static_cast<Index>(seed), 3, seed);
    const Arrays x{noise({transitions.shape[0], 3, 2}, seed), noise({2}, 9)};
    const Push push = [&](const Array& value) { return tanh(value * x[1]); };
    const Compose compose = [&](const Array& l, const Array& r) { return tanh(l * x[1] - l * r); };
    const Array got = stack_rows(array_of(transitions, DType::int32), x[0], push, compose);
    const Array want = listed_rows(transitions, x[0], push, compose);
    expect_close({got}, {want});
    Arrays got_slopes{got};
    Arrays want_slopes{want};
    for (int order = 1; order <= 2; ++order) {
      got_slopes = grad(weighted_sum(got_slopes), x);
      want_slopes = grad(weighted_sum(want_slopes), x);
      expect_close(got_slopes, want_slopes);
    }
  }
}

TEST_CASE("an invalid transition names its step and example") {
  const auto run_with = [](const Array& transitions) {
    eval(stack_rows(transitions, noise({3, 2}), unchanged, left_minus_right));
  };
  expect_error([&] { run_with(integers({3, 2}, {0, 0, 0, 2, 1, 1})); },
               {"step 2", "example 1", "fewer than two"});
  expect_error([&] { run_with(integers({3, 2}, {1, 0, 0, 0, 0, 0})); }, {"step 0", "example 0"});
  expect_error([&] { run_with(integers({3, 2}, {0, 0, 3, 0, 0, 0})); }, {"step 1", "transition 3"});
  expect_error([&] { run_with(integers({2, 2}, {0, 0, 0, 0})); }, {"shift_reduce", "(2, 2)"});
}

TEST_CASE("differentiating the stack takes memory in proportion to its steps") {
  const support::Allocations shorter = training_cost(99);
  const support::Allocations longer = training_cost(999);
  CHECK(longer.peak <= 12 * shorter.peak);
  CHECK(longer.bytes <= 12 * shorter.bytes);
  // The gradient of the inputs is as large as the stack, and does not count.
  constexpr std::size_t bytes_per_step = batch * width * sizeof(double);
  CHECK(shorter.peak <= (6 + 1) * 99 * bytes_per_step);
  CHECK(longer.peak <= (6 + 1) * 999 * bytes_per_step);
}
