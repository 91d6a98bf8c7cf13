#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "graph/custom_operators.hpp"
#include "graph/gradients/finite_differences.hpp"

using namespace weft;
using namespace weft::arrays;

namespace {

using Results = std::pair<Arrays, Arrays>;
using Body = std::function<Results(Arrays, Arrays)>;
using Loop = Results (*)(const Body&, const Arrays&, const Arrays&, bool reversed);

Results scanned(const Body& body, const Arrays& initial, const Arrays& sequences, bool reversed) {
  return scan(body, initial, sequences, {.reversed = reversed});
}

Results unrolled(const Body& body, const Arrays& initial, const Arrays& sequences, bool reversed) {
  const Index steps = sequences[0].shape()[0];
  Arrays carried = initial;
  std::vector<Arrays> columns;
  for (Index count = 0; count < steps; ++count) {
    const Index t = reversed ? steps - 1 - count : count;
    Arrays elements;
    for (const Array& sequence : sequences) elements.push_back(slice(sequence, t));
    const Results step = body(carried, elements);
    carried = step.first;
    columns.resize(step.second.size(), Arrays(steps));
    for (std::size_t k = 0; k < columns.size(); ++k) columns[k][t] = step.second[k];
  }
  Arrays stacked;
  for (const Arrays& column : columns) stacked.push_back(stack(column, 0));
  return {carried, stacked};
}

Arrays joined(Results results) {
  results.first.insert(results.first.end(), results.second.begin(), results.second.end());
  return results.first;
}

/// Something that loops by means of the function it is given.
using Program = std::function<Results(Loop, const Arrays& inputs, bool reversed)>;

/// In both directions: values and gradients as unrolled, and two orders of finite differences.
void expect_loop(const Program& program, const Arrays& inputs, const char* file = __builtin_FILE(),
                 int line = __builtin_LINE()) {
  for (const bool reversed : {false, true}) {
    CAPTURE(reversed);
    const Arrays got = joined(program(scanned, inputs, reversed));
    const Arrays want = joined(program(unrolled, inputs, reversed));
    expect_close(got, want, file, line);
    for (std::size_t k = 0; k < got.size(); ++k) {
      expect_close(grad(weighted_sum({got[k]}), inputs, {.allow_unused = true}),
                   grad(weighted_sum({want[k]}), inputs, {.allow_unused = true}), file, line);
    }
    expect_derivatives(
        [&](const Arrays& x) { return weighted_sum(joined(program(scanned, x, reversed))); },
        inputs, file, line);
  }
}

/// The last input is the only sequence, and the others are carried.
void expect_body(const Body& body, const Arrays& inputs, const char* file = __builtin_FILE(),
                 int line = __builtin_LINE()) {
  expect_loop(
      [&](Loop loop, const Arrays& x, bool reversed) {
        return loop(body, {x.begin(), x.end() - 1}, {x.back()}, reversed);
      },
      inputs, file, line);
}

Results running_sum(const Arrays& carried, const Arrays& now) {
  const Array total = carried[0] + now[0];
  return {{total}, {total}};
}

Results recurrence(Loop loop, const Arrays& x, bool reversed) {
  const Body body = [&](const Arrays& c, const Arrays& now) {
    const Array h = tanh(dot(c[0], x[2]) + now[0]);
    return Results{{h}, {sum(h * x[2])}};
  };
  return loop(body, {x[0]}, {x[1]}, reversed);
}

/// Multiplies by the first four numbers of a counter.
Array times_factorial(const Array& x, int* runs) {
  const Body body = [&](const Arrays& c, const Arrays& /*now*/) {
    return Results{{c[0] * apply_custom(Counter{runs}, {})[0]}, {}};
  };
  return scan(body, {x}, {}, {.steps = 4}).first[0];
}

}  // namespace

TEST_CASE("a scan runs forward or reversed, with results aligned to the sequence") {
  const Results forward = scanned(running_sum, {Array(10.0)}, {doubles({1, 2, 3})}, false);
  expect(forward.first[0], {}, {16});
  expect(forward.second[0], {3}, {11, 13, 16});
  expect(scanned(running_sum, {Array(10.0)}, {doubles({1, 2, 3})}, true).second[0], {3},
         {16, 15, 13});
}

TEST_CASE("the body is called once, and a count of steps stands in for sequences") {
  int calls = 0;
  const Body doubling = [&](const Arrays& c, const Arrays& /*now*/) {
    ++calls;
    return Results{{c[0] * 2}, {}};
  };
  const Array x = doubles({1, 3});
  const Array y = scan(doubling, {x}, {}, {.steps = 5}).first[0];
  expect(y, {2}, {32, 96});
  expect(grad(sum(y), {x})[0], {2}, {32, 32});
  expect(x, {2}, {1, 3});
  CHECK(calls == 1);
}

TEST_CASE("a scan of no steps returns its initial values") {
  const Arrays x{noise({2}), noise({0, 2}), noise({2, 2})};
  const Results results = recurrence(scanned, x, false);
  expect_close(results.first, {x[0]});
  expect(results.second[0], {0}, {});
  const Arrays g = grad(sum(results.first[0]) + sum(results.second[0]), x);
  expect(g[0], {2}, {1, 1});
  expect(g[1], {0, 2}, {});
  expect(g[2], {2, 2}, {0, 0, 0, 0});
}

TEST_CASE("a scan takes several carried values, sequences and outputs") {
  const Body body = [](const Arrays& c, const Arrays& now) {
    const Array a = tanh(c[0] * now[0] + c[1]);
    return Results{{a, c[1] * now[1] + sum(a)}, {a * now[1], c[0], now[0], a}};
  };
  expect_loop(
      [&](Loop loop, const Arrays& x, bool reversed) {
        return loop(body, {x[0], x[1]}, {transpose(x[2]), flip(x[3], 0)}, reversed);
      },
      {noise({3}), noise({}, 2), noise({3, 4}, 3), noise({4}, 4)});
}

TEST_CASE("carried values may be swapped, rotated, duplicated, transposed or replaced") {
  const Arrays x{noise({2, 2}), noise({2, 2}, 2), noise({2, 2}, 3), noise({4, 2, 2}, 4)};
  using A = const Arrays&;
  expect_body([](A c, A now) { return Results{{c[1], c[0], c[2]}, {c[0] * now[0]}}; }, x);
  expect_body([](A c, A now) { return Results{{c[1], c[2], c[0] * now[0]}, {c[1]}}; }, x);
  expect_body([](A c, A now) { return Results{{c[1] * now[0], c[0] + now[0], c[0]}, {}}; }, x);
  expect_body([](A c, A now) { return Results{{c[2], c[2], c[0] * c[1] + now[0]}, {}}; }, x);
  expect_body([](A c, A now) { return Results{{transpose(c[0]), now[0], flip(c[1], 0)}, {c[2]}}; },
              x);
  expect_body(
      [](A c, A now) { return Results{{zeros_like(c[0]), c[0] * now[0], c[1] + c[2]}, {}}; }, x);
  expect_body(
      [](A c, A now) {
        const Array next = tanh(c[0] * c[1] + c[2] * now[0]);
        return Results{{next, next, reshape(next, {2, 2})}, {next, next, slice(next, 1)}};
      },
      x);
}

TEST_CASE("one Array may be carried twice, scanned over and captured at once") {
  expect_loop(
      [](Loop loop, const Arrays& x, bool reversed) {
        const Body body = [&](const Arrays& c, const Arrays& now) {
          return Results{{c[0] * now[0] + c[1], x[0]}, {x[0], tanh(c[1] * x[0])}};
        };
        return loop(body, {x[0], x[0]}, {x[0]}, reversed);
      },
      {noise({3})});
}

TEST_CASE("gradients reach what the body captures") {
  expect_loop(recurrence, {noise({3}), noise({4, 3}, 2), noise({3, 3}, 3)});
}

TEST_CASE("a carried value that starts constant still passes gradients on") {
  expect_loop(
      [](Loop loop, const Arrays& x, bool reversed) {
        const Body body = [&](const Arrays& c, const Arrays& now) {
          const Array row = take(x[1], c[2], 0) * tanh(slice(x[1], 0));
          return Results{{tanh(c[1]) + c[0], c[1] * now[0] + row, c[2] + 1}, {}};
        };
        return loop(body, {noise({2}), noise({2}, 2), integers({}, {0})}, {x[0]}, reversed);
      },
      {noise({4, 2}, 3), noise({4, 2}, 4)});
}

TEST_CASE("a carried value that the loss does not read adds nothing to its gradient") {
  const Body body = [](const Arrays& c, const Arrays& now) {
    const Array unknown = map([](double v) { return v * v; }, c[0]);
    return Results{{c[0] + c[1], c[2], now[0], c[3] + sqrt(now[0]), c[4] + unknown}, {}};
  };
  const Array x = doubles({0, 1, 4, 9});
  const Array other(1.0);
  const Arrays last =
      scanned(body, {Array(0.0), Array(0.0), Array(0.0), other, other}, {x}, false).first;
  expect(grad(last[0], {x})[0], {4}, {1, 1, 0, 0});
  expect(grad(last[0], {other})[0], {}, {0});
}

TEST_CASE("scans nest, and the inner one captures from both levels") {
  expect_loop(
      [](Loop loop, const Arrays& x, bool reversed) {
        const Body outer = [&](const Arrays& c, const Arrays& row) {
          const Body inner = [&](const Arrays& d, const Arrays& cell) {
            const Array next = tanh(d[0] * cell[0] + c[0] * x[2]);
            return Results{{next}, {next * d[0]}};
          };
          return loop(inner, {c[0] * 0.5}, {row[0]}, !reversed);
        };
        return loop(outer, {x[0]}, {x[1]}, reversed);
      },
      {noise({2}), noise({3, 2, 2}, 2), noise({2}, 3)});
}

TEST_CASE("updates of carried state match the unrolled loop along any axis") {
  const Arrays x{noise({3, 3}), noise({4, 3}, 2)};
  using A = const Arrays&;
  for (const Index axis : {0, 1}) {
    expect_loop(
        [&](Loop loop, A in, bool reversed) {
          const Body body = [&](A c, A now) {
            const Array rows = tanh(take(c[0], flip(now[1], 0), axis) * now[0]);
            const Array written = put(c[0], now[1], rows, axis);
            return Results{{scatter_add(written, now[1], rows * now[0], axis)}, {sum(written)}};
          };
          return loop(body, {in[0]}, {in[1], integers({3, 2}, {0, 1, 2, -1, 1, 1})}, reversed);
        },
        {x[0], noise({3}, 3)});
  }
  expect_body(
      [](A c, A now) {
        return Results{{set_slice(c[0], tanh(slice(c[0], 0) * now[0]), all, 1)}, {slice(c[0], 2)}};
      },
      x);
  expect_body([](A c, A now) { return Results{{add_to_slice(c[0], now[0], 1)}, {c[0]}}; }, x);
  expect_body(
      [](A c, A now) {
        const Array moved = set_slice(c[0], slice(c[0], range(0, 2)), range(1, 3));
        return Results{{set_slice(moved, now[0] * slice(c[0], 2), 0)}, {}};
      },
      x);
}

TEST_CASE("a checkpoint works inside a scan and around one") {
  const Arrays x{noise({2}), noise({3, 2}, 2), noise({2, 2}, 3)};
  const auto cell =
      checkpoint([](const Array& h, const Array& in) { return tanh(tanh(h) * in + h); });
  expect_body([&](const Arrays& c, const Arrays& now) { return Results{{cell(c[0], now[0])}, {}}; },
              {x[0], x[1]});
  expect_loop(
      [](Loop loop, const Arrays& in, bool reversed) {
        return Results{checkpoint([&] { return joined(recurrence(loop, in, reversed)); })(), {}};
      },
      x);
}

TEST_CASE("a compiled scan and its gradient serve many calls") {
  const auto slopes = [](Loop loop, const Arrays& x) {
    return grad(weighted_sum(joined(recurrence(loop, x, false))), x);
  };
  const auto compiled = compile([&](const Arrays& x) { return slopes(scanned, x); });
  for (unsigned seed = 1; seed < 4; ++seed) {
    const Arrays x{noise({3}, seed), noise({4, 3}, seed + 10), noise({3, 3}, seed + 20)};
    expect_close(compiled(x), slopes(unrolled, x));
  }
}

TEST_CASE("a stateful operator in the body runs once per step, gradient included") {
  int runs = 0;
  const Array x = vector_of({1, 2});
  const Array y = times_factorial(x, &runs);
  const Array g = grad(sum(y), {x})[0];
  expect(y, {2}, {24, 48});
  expect(g, {2}, {24, 24});
  CHECK(runs == 4);
}

TEST_CASE("a scan with a stateful operator has a gradient after the value has been read") {
  int runs = 0;
  const Array x = vector_of({1, 2});
  const Array y = times_factorial(x, &runs);
  expect(y, {2}, {24, 48});
  expect(grad(sum(y), {x})[0], {2}, {24, 24});
  CHECK(runs == 4);
}

TEST_CASE("a scan leaves alone an initial value that something else reads") {
  const Array start = doubles({1, 2}) * 2;
  const Array last = scanned(running_sum, {start}, {doubles({1, 2})}, false).first[0];
  expect(last * start, {2}, {10, 28});
  const Array both = doubles({1, 2}) * 2;
  expect(scanned(running_sum, {both}, {both}, false).first[0], {2}, {8, 10});
}

TEST_CASE("a scan refuses sequences and carried values that do not fit") {
  const Array x = noise({2});
  expect_error([&] { scanned(running_sum, {x}, {noise({3}), noise({4})}, false); },
               {"scan", "sequence 2", "3 steps"});
  expect_error([&] { scanned(running_sum, {x}, {noise({})}, false); }, {"scan", "sequence 1"});
  expect_error([&] { scanned(running_sum, {x}, {}, false); }, {"scan", "number of steps"});
  expect_error([&] { scanned(running_sum, {x}, {noise({3, 4, 2})}, false); },
               {"scan", "carried value 1", "(4, 2)"});
  expect_error([&] { scanned(running_sum, {x, x}, {noise({3})}, false); },
               {"scan", "1 carried values for 2"});
}

TEST_CASE("an index out of range names its step") {
  const Body body = [](const Arrays& c, const Arrays& now) {
    return Results{{put(c[0], now[0], 1)}, {}};
  };
  const Array state = noise({3});
  for (const bool reversed : {false, true}) {
    expect_error(
        [&] { eval(scanned(body, {state}, {integers({4}, {0, 1, 3, 2})}, reversed).first); },
        {"step 2", "put"});
  }
  expect_close({state}, {noise({3})});
}
