#include <functional>
#include <utility>

#include "finite_differences.hpp"

using namespace weft;
using namespace weft::arrays;

namespace {

using Step = std::function<Array(const Array&)>;

Array slope(const Array& loss, const Array& x) { return grad(loss, {x})[0]; }

Array scanned(const Step& step, const Array& start) {
  const auto body = [&](const Arrays& carried, const Arrays& /*now*/) {
    return std::pair{Arrays{step(carried[0])}, Arrays{}};
  };
  return scan(body, {start}, {}, {.steps = 2}).first[0];
}

}  // namespace

TEST_CASE("a gradient that would have to pass a cut in the history is refused") {
  const Array w = doubles({1, 2, 3});
  const auto f = compile(Step([](const Array& a) { return a * a; }));
  const auto capturing = compile(Step([&](const Array& a) { return a * w; }));
  Arrays kept;
  const auto many_times = [&](bool keeps) {
    Array y = w;
    for (int turn = 0; turn < 600; ++turn) {
      y = turn % 2 == 0 ? eval(y * 0.5) : f(std::move(y));
      if (keeps) kept.push_back(y);
    }
    return y;
  };
  const auto assigned = [&] {
    Array a = doubles({0, 0, 0});
    run(defer(a) += w * w);
    return a;
  };
  const Array read = w * w;
  item(sum(read));
  const Arrays cuts{f(w),
                    f(w * 2),
                    f(f(w)),
                    eval(w),
                    eval(eval(read) + 1),
                    eval_async(w * w).get(),
                    capturing(doubles({1, 1, 1})),
                    eval(slope(sum(w * w * w), w)),
                    eval(slope(sum(w * w), w) - doubles({1, 1, 1})),
                    many_times(false),
                    many_times(true),
                    assigned()};
  for (const Array& cut : cuts) {
    expect_error([&] { slope(sum(cut) + sum(w), w); }, {"grad", "input 1", "stop_gradient"});
    expect(slope(sum(stop_gradient(cut)) + sum(w), w), {3}, {1, 1, 1});
  }
  // More origins than are listed one by one.
  expect_error([&] { slope(sum(kept.back() + kept[300]), kept[300]); }, {"stop_gradient"});

  const Array& cut = cuts[0];
  const Function loss = [&](const Arrays& in) { return sum(f(in[0]) + in[0]); };
  expect_error([&] { value_and_grad(loss, {w}); }, {"stop_gradient"});
  expect_error([&] { vjp({cut, w}, {w}, {w, w}, {.allow_unused = true}); }, {"stop_gradient"});
  const Step plus_cut = [&](const Array& h) { return h + cut; };
  expect_error([&] { slope(sum(scanned(plus_cut, w)), w); }, {"stop_gradient"});
  expect_error([&] { slope(sum(checkpoint(plus_cut)(w)), w); }, {"stop_gradient"});
  const Array h = w * 2;
  expect_error([&] { slope(sum(eval(h * h) + h), h); }, {"stop_gradient"});
}

TEST_CASE("a cut that no gradient would have passed is a constant") {
  const Array w = doubles({1.5, 2});
  const Array other = doubles({3, 4});
  const auto pair = compile([](const Array& a, const Array& b) { return std::pair{a * a, b * 1}; });
  for (const Array& cut :
       {eval(Arrays{w * w, other * 1})[1], pair(w, other).second, eval(stop_gradient(w) * 2),
        eval(floor(w * 2)), eval(where(w > 0, other, 0))}) {
    expect(slope(sum(cut * w), w), {2}, {3, 4});
  }
}

TEST_CASE("an input that the loss was not built from is refused, unless that is allowed") {
  const Tensor<double, 1> t{1, 2};
  Array w = doubles({1, 2});
  const Array x = doubles({3, 4});
  const Array loss = sum(w * x * t);
  const Array before = std::exchange(w, w * 2);
  expect_error([&] { grad(loss, {x, t}); }, {"grad", "input 2", "allow_unused"});
  expect_error([&] { grad(loss, {w}); }, {"grad", "input 1", "allow_unused"});
  expect_error([&] { grad(eval(loss), {x}); }, {"grad", "input 1", "eval"});
  expect(value_and_grad(loss, {w}, {.allow_unused = true}).second[0], {2}, {0, 0});
  expect(grad(eval(loss), {x}, {.allow_unused = true})[0], {2}, {0, 0});

  const Array unused = doubles({5});
  const Array stepped = w - 0.1 * slope(sum(w * w), w);
  expect_error([&] { grad(sum(stepped), {unused}); }, {"grad", "input 1", "allow_unused"});

  expect(slope(sum(stop_gradient(x)), x), {2}, {0, 0});
  expect(slope(sum(floor(x)), x), {2}, {0, 0});
  expect(slope(sum(slope(sum(2 * x), x)), x), {2}, {0, 0});
}

TEST_CASE("two sets of parameters can be trained in turn") {
  const auto loss = [](const Array& a, const Array& b) { return sum(a * a * b); };
  const auto compiled =
      compile([&](const Array& a, const Array& b) { return slope(loss(a, b), a); });
  const auto whole_step =
      compile([&](const Array& a, const Array& b) { return a - 0.25 * slope(loss(a, b), a); });
  const auto update = compile([](const Array& a, const Array& g) { return a - 0.25 * g; });
  using Train = std::function<void(Array&, const Array&)>;
  for (const Train& train : std::initializer_list<Train>{
           [&](Array& a, const Array& b) { a = eval(a - 0.25 * slope(loss(a, b), a)); },
           [&](Array& a, const Array& b) { a = eval(a - 0.25 * eval(slope(loss(a, b), a))); },
           [&](Array& a, const Array& b) { a = eval(a - 0.25 * compiled(a, b)); },
           [&](Array& a, const Array& b) { run(defer(a) -= 0.25 * slope(loss(a, b), a)); },
           [&](Array& a, const Array& b) { a = whole_step(a, b); },
           [&](Array& a, const Array& b) { a = update(a, compiled(a, b)); }}) {
    Array a = doubles({1});
    Array b = doubles({1});
    for (int turn = 0; turn < 2; ++turn) {
      train(a, b);
      train(b, a);
    }
    // a *= 1 - b / 2, then b *= 1 - a / 2.
    expect(a, {1}, {0.3125});
    expect(b, {1}, {0.6328125});
  }
}

TEST_CASE("a state that is cut between updates, and a frozen function, are constants") {
  const Array frozen = doubles({2});
  const auto features = compile(Step([&](const Array& x) { return x * frozen; }));
  Array w = doubles({1});
  Array h = doubles({1});
  for (int turn = 0; turn < 2; ++turn) {
    h = h * w * features(doubles({1}));
    w = eval(w - 0.125 * slope(sum(h), w));
    h = eval(h);
  }
  expect(w, {1}, {0.25});
  expect(h, {1}, {3});
}
