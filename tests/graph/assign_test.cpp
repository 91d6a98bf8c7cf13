#include <cstddef>
#include <future>
#include <utility>
#include <vector>

#include "arrays.hpp"

using namespace weft;
using namespace weft::arrays;

TEST_CASE("an Array may be assigned an expression of itself") {
  const Array start = floats({2, 2}, {1, 2, 3, 4});
  Array a = start;
  a = a + transpose(a);
  expect(a, {2, 2}, {2, 5, 5, 8});
  a = start;
  run(defer(a) = dot(a, a));
  expect(a, {2, 2}, {7, 10, 15, 22});
  a = start;
  run(defer(a) += dot(a, a));
  expect(a, {2, 2}, {8, 12, 18, 26});
  expect(start, {2, 2}, {1, 2, 3, 4});

  Array x = vector_of({1, 3});
  x = x / sum(x);
  CHECK(occurrences(explain(x).str(), "sum of") == 1);
  expect(x, {2}, {0.25, 0.75});
  x = take(vector_of({10, 20, 30}), vector_of({2, 0, 1}, DType::int64), 0);
  expect(x, {3}, {30, 10, 20});
  x = floats({1, 4}, {1, 2, 3, 4});
  run(defer(x) = transpose(x));
  expect(x, {4, 1}, {1, 2, 3, 4});
}

TEST_CASE("a large product is not accumulated into its own operand") {
  constexpr Index n = 512;
  const Array a = full({n, n}, 1, DType::float32) + sample({1, 1}) * 0;
  const Values got = values_in(a + dot(a, a));
  CHECK(naive::min(got.data) == n + 1);
  CHECK(naive::max(got.data) == n + 1);
}

TEST_CASE("an Array updates a reversed view of a tensor") {
  auto z = zeros<float>({6});
  const Range backwards = range(none, none, -1);
  slice(z, backwards) += 2 * slice(vector_of({0, 1, 2, 3, 4, 5}), backwards);
  expect(z, {6}, {0, 2, 4, 6, 8, 10});
}

TEST_CASE("each deferred operator writes nothing until it is evaluated, and then once") {
  struct Row {
    Array (*assign)(Array&, const Array&);
    double first, second;
  };
  for (const Row row : {Row{[](Array& a, const Array& b) { return defer(a) = b; }, 2, 4},
                        Row{[](Array& a, const Array& b) { return defer(a) += b; }, 10, 16},
                        Row{[](Array& a, const Array& b) { return defer(a) -= b; }, 6, 8},
                        Row{[](Array& a, const Array& b) { return defer(a) *= b; }, 16, 48},
                        Row{[](Array& a, const Array& b) { return defer(a) /= b; }, 4, 3},
                        Row{[](Array& a, const Array& b) { return defer(a) <<= b; }, 10, 16}}) {
    Array a = vector_of({8, 12});
    const Array before = a;
    const Array update = row.assign(a, vector_of({2, 4}));
    CHECK_FALSE(to_graphviz(update, GraphForm::rewritten).empty());
    explain(update);
    expect(a, {2}, {8, 12});
    expect_error([&] { run(update, update); }, {"run", "once", "defer again"});
    run(update);
    expect_error([&] { run(update); }, {"run", "once", "defer again"});
    eval(Arrays{update, update});
    expect(update + 0, {2}, {row.first, row.second});
    expect(a, {2}, {row.first, row.second});
    expect(before, {2}, {8, 12});
  }
}

TEST_CASE("an assignment inside an expression happens exactly once") {
  const Array one = vector_of({1});
  Array a = one;
  expect((defer(a) += one + one) + vector_of({10}), {1}, {13});
  expect(a, {1}, {3});

  a = one;
  const Array u = (defer(a) += vector_of({2}));
  expect(u + u, {1}, {6});
  expect(a, {1}, {3});

  Array b;
  Array c;
  run(defer(c) = (defer(b) = one + vector_of({2})));
  expect(b, {1}, {3});
  expect(c, {1}, {3});
}

TEST_CASE("an assignment happens even when its value is not needed") {
  Array a = vector_of({1});
  expect(slice(defer(a) += 1, range(0, 0)), {0}, {});
  expect(a, {1}, {2});
  expect(-(-(defer(a) += 1)), {1}, {3});
  expect(a, {1}, {3});
}

TEST_CASE("equal deferred updates all take effect") {
  const Array two = vector_of({2});
  Array a = vector_of({10});
  Array b = a;
  const Arrays updates{defer(a) += two, defer(a) += two, defer(b) -= two};
  eval(updates);
  expect(a, {1}, {14});
  expect(b, {1}, {8});

  const Array earlier = (defer(a) += two);
  run(defer(a) *= two);
  run(earlier);
  expect(a, {1}, {30});
}

TEST_CASE("a deferred update keeps what was computed from an earlier one") {
  Array a = vector_of({1});
  a = (defer(a) += 1) * 10;
  expect(defer(a) += 1, {1}, {21});
  expect(a, {1}, {21});
}

TEST_CASE("a deferred update applies to what its variable was assigned meanwhile") {
  Array a = vector_of({1});
  const Array update = (defer(a) += 1);
  a *= 10;
  run(update);
  expect(a, {1}, {11});

  // The variable's value holds the assignment, which must not then replace it.
  a = (defer(a) += 1) * 10;
  expect(a, {1}, {120});
  expect(a, {1}, {120});

  const Array first = (defer(a) += 1);
  const Array second = (defer(a) *= 2);
  a = first * 10;
  expect_error([&] { run(second); }, {"*=", "evaluate the destination first"});
  expect(a, {1}, {1210});
  run(second);
  expect(a, {1}, {2420});
}

TEST_CASE("a deferred assignment is refused once a variable that it reads has been assigned") {
  Array m = vector_of({1});
  Array p = vector_of({0});
  const Array own = (defer(m) = m + 1);
  m *= 10;
  expect_error([&] { run(own); }, {"defer", "assigned since"});

  const Array first = (defer(m) += 1);
  const Array second = (defer(p) -= m);
  run(first);
  expect_error([&] { run(second); }, {"defer", "assigned since"});
  expect(m, {1}, {11});
  expect(p, {1}, {0});
}

TEST_CASE("memory that an Array has taken cannot be written through an old view") {
  Tensor<float, 1> tensor{1, 2};
  const auto old = view(tensor);
  const Array taken(std::move(tensor));
  expect_error([&] { old += 1; }, {"given to an Array"});
  expect(taken, {2}, {1, 2});
}

TEST_CASE("an expression that holds an assignment cannot be run twice") {
  Array a = vector_of({0});
  const Array statement = (defer(a) += 1) * 2;
  run(statement);
  expect_error([&] { run(rules::none, statement); }, {"run", "once"});
  expect(a, {1}, {1});
}

TEST_CASE("a right side may not read what an earlier assignment of its evaluation replaces") {
  Array m = vector_of({1});
  Array p = vector_of({0});
  const Array g = vector_of({1});
  expect_error([&] { run(defer(m) = 0.5 * m + g, defer(p) -= m); }, {"defer", "-=", "new value"});
  expect_error([&] { eval(Arrays{defer(m) += g, defer(p) = tanh(2 * m)}); }, {"defer"});
  expect_error([&] { run(defer(m) = p, defer(p) = m); }, {"defer"});
  expect_error([&] { run(defer(m) += 1, defer(m) *= m); }, {"defer"});
  {
    const Array other_reader = m * 2;
    expect_error([&] { run(defer(m) += 1, defer(p) -= logsumexp(m)); }, {"defer"});
    expect_error([&] { run(defer(m) += 1, defer(p) -= cast<float>(m)); }, {"defer"});
  }
  expect(m, {1}, {1});

  const Array next = (defer(m) = 0.5 * m + g);
  run(defer(p) -= next);
  expect(p, {1}, {-1.5});
  run(defer(p) -= m, defer(m) = 0);
  expect(p, {1}, {-3});

  // A copy has the same values, and keeps them.
  const Array before = m = vector_of({2});
  expect_error([&] { run(defer(m) += 1, defer(p) -= m); }, {"defer"});
  expect_error([&] { run(defer(m) += 1, defer(p) -= m * vector_of({1}, DType::float64)); },
               {"defer"});
  run(defer(m) += 1, defer(p) -= 2 * before);
  expect(p, {1}, {-7});
}

TEST_CASE("deferred updates may share gradients and values that were made of their variables") {
  Array w = vector_of({2});
  Array b = vector_of({1});
  const Arrays g = grad(sum(w * w * b), {w, b});
  run(defer(w) -= g[0], defer(b) -= g[1]);
  expect(w, {1}, {-2});
  expect(b, {1}, {-3});
  const Array error = w * b;
  run(defer(w) += error, defer(b) += 2 * error);
  expect(w, {1}, {4});
  expect(b, {1}, {9});
}

TEST_CASE("no gradient passes through an update that applies to a later value") {
  const Array b = vector_of({3});
  Array a = vector_of({2});
  const Array update = (defer(a) *= b);
  expect(grad(sum(update), {b})[0], {1}, {2});

  const Array late = (defer(a) *= b);
  const auto differentiate = [&] { grad(sum(late), {b}); };
  a = vector_of({10});
  expect_error(differentiate, {"grad", "deferred *="});
  expect(late, {1}, {30});
  expect_error(differentiate, {"grad", "deferred *="});

  const Array first = (defer(a) += b);
  const Array second = (defer(a) += 1);
  expect_error([&] { grad(sum(first + second), {b}); }, {"grad", "deferred +="});
}

TEST_CASE("a deferred assignment follows its variable's value through a swap") {
  Array a = vector_of({1}), b = vector_of({10});
  const Array update = (defer(a) += 1);
  std::swap(a, b);
  run(update);
  expect(a, {1}, {10});
  expect(b, {1}, {2});
}

TEST_CASE("a deferred assignment outlives its variable") {
  Array update;
  {
    Array a = vector_of({1});
    update = (defer(a) += 1);
  }
  expect(update, {1}, {2});
}

TEST_CASE("products update and broadcast like any other value") {
  const Array three = floats({1, 1}, {3});
  const Array four = floats({1, 1}, {4});
  Array x = floats({1, 1}, {2});
  expect(defer(x) *= dot(three, four), {1, 1}, {24});
  x = floats({2, 1}, {1, 1});
  expect(defer(x) += dot(three, four), {2, 1}, {13, 13});
  expect(dot(floats({2, 1}, {1, 2}), floats({1, 1}, {1})) + floats({1, 2}, {10, 20}), {2, 2},
         {11, 21, 12, 22});

  const Array not_a_number = floats({1, 1}, {checks::nan});
  x = not_a_number;
  expect(defer(x) = dot(three, four), {1, 1}, {12});
  expect(dot(three, four) + 0 * dot(not_a_number, four), {1, 1}, {checks::nan});
}

TEST_CASE("<<= sums over the axes that its destination was broadcast along") {
  Array a = floats({1, 2}, {0, 0});
  expect(a <<= vector_of({1, 2}), {1, 2}, {1, 2});
  a = vector_of({0, 0});
  expect(defer(a) <<= floats({2, 2}, {1, 2, 3, 4}), {2}, {4, 6});
  a = floats({1, 1}, {5});
  expect(defer(a) <<= sample({0, 1}), {1, 1}, {5});
  a = full({3, 2, 1, 2, 1}, 0, DType::float32);
  a <<= full({3, 2, 10, 2, 10}, 1, DType::float32);
  CHECK(difference(values_in(a), {{3, 2, 1, 2, 1}, naive::Line(12, 100)}) == no_difference);
}

TEST_CASE("a compound assignment keeps its destination's shape and type") {
  Array a = vector_of({1, 2});
  a += vector_of({0.5}, DType::float64);
  CHECK(a.dtype() == DType::float32);
  expect_error([&] { a += sample({3, 2}); }, {"+=", "(3, 2)", "(2,)"});
  expect(a, {2}, {1.5, 2.5});
  expect(defer(a) = 7, {2}, {7, 7});

  Array whole = vector_of({4}, DType::int32);
  expect_error([&] { whole /= 2; }, {"/=", "cast"});
  expect_error([&] { run(defer(whole) += 0.5); }, {"+=", "cast"});
  expect_error([&] { whole <<= whole; }, {"<<=", "floating"});
  expect(whole, {1}, {4});
}

TEST_CASE("a deferred update refuses a destination that changed shape") {
  Array a = vector_of({1, 2});
  const Array update = (defer(a) += 1);
  run(defer(a) = vector_of({1, 2, 3}));
  expect_error([&] { run(update); }, {"+=", "(2,)", "(3,)"});
  expect(a, {3}, {1, 2, 3});
}

TEST_CASE("a failed evaluation assigns nothing") {
  Array a = vector_of({1, 2});
  const Array update = (defer(a) += 1);
  expect_error([&] { eval(take(update, vector_of({5}, DType::int64), 0)); }, {"take"});
  expect(a, {2}, {1, 2});
  run(update);
  expect(a, {2}, {2, 3});
}

TEST_CASE("eval_async delivers values and errors through its future") {
  const Array x = vector_of({1, 2});
  expect(eval_async(x * 2).get(), {2}, {2, 4});
  const Arrays both = eval_async(Arrays{x + 1, sum(x)}).get();
  expect(both[0], {2}, {2, 3});
  expect(both[1], {}, {3});
  auto failing = eval_async(take(x, vector_of({5}, DType::int64), 0));
  expect_error([&] { failing.get(); }, {"take"});
}

TEST_CASE("concurrent evaluations share pending nodes and apply each assignment once") {
  for (int round = 0; round < 20; ++round) {
    Array counter = vector_of({0});
    const Array common = (defer(counter) += 100);
    const Array shared = sum(full({50, 50}, 1, DType::float32) * 2);
    Arrays plain;
    Arrays updating;
    for (int k = 0; k < 3; ++k) {
      plain.push_back(shared + k);
      updating.push_back(common + (defer(counter) += 1));
    }
    std::vector<std::future<Array>> futures;
    for (const Array& each : plain) futures.push_back(eval_async(each));
    for (const Array& each : updating) futures.push_back(eval_async(each));
    for (const auto& future : futures) future.wait();
    for (int k = 0; k < 3; ++k) expect(futures[k].get(), {}, {5000.0 + k});
    expect(counter, {1}, {103});
  }
}
