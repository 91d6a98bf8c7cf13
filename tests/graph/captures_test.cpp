#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "arrays.hpp"

using namespace weft;
using namespace weft::arrays;

namespace {

using Body = std::function<Array(const Array&)>;
using Vector = Tensor<float, 1>;

Array two_steps(const Body& step, const Array& start) {
  const auto body = [&](const Arrays& carried, const Arrays& /*now*/) {
    return std::pair{Arrays{step(carried[0])}, Arrays{}};
  };
  return scan(body, {start}, {}, {.steps = 2}).first[0];
}

}  // namespace

TEST_CASE("a compiled function sees the present value of a captured Array") {
  const Array zero = vector_of({0});
  using Change = void (*)(Arrays&);
  for (const Change change : std::initializer_list<Change>{
           [](Arrays& w) { w[0] = vector_of({2}); }, [](Arrays& w) { w[0] += 1; },
           [](Arrays& w) { run(defer(w[0]) *= 2); }, [](Arrays& w) { w = Arrays{vector_of({2})}; },
           [](Arrays& w) { std::swap(w[0], w[1]); },
           [](Arrays& w) { Sgd({.rate = 1}).step(w, {vector_of({-1}), vector_of({0})}); }}) {
    for (const bool was_deferred : {false, true}) {
      Arrays w{vector_of({1}), vector_of({2})};
      if (was_deferred) run(defer(w[0]) += 0);
      int traces = 0;
      const auto inner = compile(Body([&](const Array& x) { return ++traces, x + w[0]; }));
      const auto nested = compile(Body([&](const Array& x) { return two_steps(inner, x); }));
      const auto reading = compile(Body([&](const Array& x) { return x + item(w[0]); }));
      const auto copied = compile(Body([own = w[0]](const Array& x) { return x + own; }));
      for (const double value : {1, 1, 2, 2}) {
        if (value == 2 && traces == 2) change(w);
        expect(inner(zero), {1}, {value});
        expect(nested(zero), {1}, {2 * value});
        expect(reading(zero), {1}, {value});
        expect(copied(zero), {1}, {1});
      }
      CHECK(traces == 4);
    }
  }
}

TEST_CASE("a compiled function sees the present values of a captured tensor") {
  Vector t{1, 1};
  Vector other{0, 0};
  const std::vector<Body> bodies{
      [&](const Array& x) { return x + t; },
      [&](const Array& x) { return x + flip(t); },
      [&](const Array& x) { return x + t * 1; },
      [&](const Array& x) { return x + eval(t * 1); },
      [&](const Array& x) { return x + Vector(t); },
      [&](const Array& x) { return x + item(mean(t)); },
      [&](const Array& x) {
        Vector total{0, 0};
        total += t;
        return x + total;
      },
      [&](const Array& x) { return x + as_strided(t, {2}, {1}); },
      [&](const Array& x) { return x + einsum("i->i", t); },
      [&](const Array& x) { return x + item(mean(Array(t))); },
      [&](const Array& x) { return two_steps([&](const Array& h) { return h * 0 + t; }, x); },
      [&](const Array& /*x*/) { return Array(t); }};
  const std::vector<std::function<void(float)>> writes{
      [&](float v) { t = v; },
      [&](float v) { t(0) = t(1) = v; },
      [&](float v) { std::fill_n(t.data(), 2, v); },
      [&](float v) { view(t) = v; },
      [&](float v) { t = Vector{v, v}; },
      [&](float v) { other = v, swap(t, other); }};
  const Array zeros = vector_of({0, 0});
  for (const Body& body : bodies) {
    int traces = 0;
    const auto f = compile(Body([&](const Array& x) { return ++traces, body(x); }));
    t = 1;
    const Array earlier = f(zeros);
    f(zeros);
    CHECK(traces == 1);
    float value = 1;
    for (const auto& write : writes) {
      write(++value);
      expect(f(zeros), {2}, {value, value});
    }
    expect(earlier, {2}, {1, 1});
  }
}

TEST_CASE("captured views, expressions, narrow integers and the user's memory are followed too") {
  Vector t{1, 2, 3};
  Tensor<std::int16_t, 1> narrow{1, 1};
  std::array<float, 2> own{};
  const auto ends = slice(t, range(none, none, 2));
  int traces = 0;
  const auto of_view =
      compile(Body([&traces, ends](const Array& x) { return ++traces, x + ends; }));
  const auto of_expression =
      compile(Body([twice = ends * 2](const Array& x) { return x + twice; }));
  const auto of_narrow = compile(Body([&](const Array& x) { return x + narrow; }));
  const auto of_own = compile(Body([&](const Array& x) { return x + view(own.data(), {2}); }));
  const auto of_local = compile(Body([&](const Array& x) {
    const Vector local{5, 6};
    return ++traces, x + local;
  }));
  const Array zeros = vector_of({0, 0});
  for (const std::int16_t value : std::array<std::int16_t, 2>{3, 4}) {
    t(2) = own[1] = narrow(1) = value;
    expect(of_view(zeros), {2}, {1, 1.0 * value});
    expect(of_expression(zeros), {2}, {2, 2.0 * value});
    expect(of_narrow(zeros), {2}, {1, 1.0 * value});
    expect(of_own(zeros), {2}, {0, 1.0 * value});
    expect(of_local(zeros), {2}, {5, 6});
  }
  CHECK(traces == 2);
  t = Vector{0, 0, 0};
  expect_error([&] { of_view(zeros); }, {"outlived"});
}

TEST_CASE("a captured tensor that was empty is seen once it has values") {
  Vector first;
  Vector second;
  const auto of_views = compile(Body([&](const Array& x) {
    const float before = sum(view(first));
    return x + before + item(sum(view(second)));
  }));
  const auto of_copy = compile(Body([&](const Array& x) { return x + item(sum(Vector(second))); }));
  const auto of_array = compile(Body([&](const Array& x) { return x + sum(Array(second)); }));
  for (const double total : {0, 3}) {
    for (const auto* f : {&of_views, &of_copy, &of_array})
      expect((*f)(vector_of({0})), {1}, {total});
    second = {1, 2};
  }
}

TEST_CASE("random numbers are fresh in each compiled call, and refused in a scan body") {
  using Draw = Array (*)(Random&);
  for (const Draw draw : std::initializer_list<Draw>{
           [](Random& random) { return Array(uniform<float>(random, {4})); },
           [](Random& random) { return Array(normal<float>(random, {4})); },
           [](Random& random) { return Array(randint(random, {4}, 0, 100)); },
           [](Random& random) { return Array(permutation(random, 4)); }}) {
    Random random(1);
    Random alike(1);
    const Body noisy = [&](const Array& x) { return x + draw(random); };
    const auto f = compile(noisy);
    const Array zeros = vector_of({0, 0, 0, 0});
    for (int call = 0; call < 3; ++call)
      CHECK(values_in(f(zeros)).data == values_in(draw(alike)).data);
    expect_error([&] { two_steps(noisy, zeros); }, {"scan", "random", "sequence"});
  }
}
