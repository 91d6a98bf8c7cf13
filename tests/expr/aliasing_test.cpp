#include <doctest/doctest.h>

#include <algorithm>
#include <functional>
#include <random>
#include <vector>

#include "expr/checks.hpp"

using namespace weft;
using namespace checks;

namespace {

using Window = View<float, 2>;

/// Where a matrix lies in a buffer.
struct Place {
  Shape<2> shape;
  Shape<2> strides;
  Index offset;

  Window in(Vector& buffer) const { return view(buffer.data() + offset, shape, strides); }
};

/// Two equal buffers, one for weft and one for plain loops, and random matrices in them.
class Trial {
 public:
  Trial(unsigned seed, Index largest)
      : actual(filled<1>({3 * largest * (largest + 1) + 2}, seed)),
        expected(actual),
        random_(seed),
        largest_(largest) {}

  /// Extents repeat often, so that one place can serve in several roles.
  Index extent() {
    if (extent_ < 0 || below(3) == 0) extent_ = below(30) == 0 ? 0 : largest_ - below(largest_);
    return extent_;
  }

  /// A new place, or an earlier one as it is or transposed. None overlaps itself.
  Place place(Index rows, Index columns) {
    if (!places_.empty() && below(3) != 0) {
      Place earlier = places_[below(std::ssize(places_))];
      if (below(3) == 0) {
        std::swap(earlier.shape[0], earlier.shape[1]);
        std::swap(earlier.strides[0], earlier.strides[1]);
      }
      if (earlier.shape == Shape<2>{rows, columns}) return earlier;
    }
    Place fresh{{rows, columns}, {}, 0};
    const Index inner = below(4) == 0 ? 0 : 1;
    fresh.strides[inner] = below(4) == 0 ? 2 : 1;
    fresh.strides[1 - inner] = fresh.strides[inner] * (fresh.shape[inner] + below(2));
    Index reach = 0;
    for (const Index axis : {0, 1}) {
      const Index span = std::max<Index>(fresh.shape[axis] - 1, 0) * fresh.strides[axis];
      reach += span;
      if (below(6) != 0) continue;
      fresh.offset += span;
      fresh.strides[axis] *= -1;
    }
    fresh.offset += below(actual.size() - reach);
    return places_.emplace_back(fresh);
  }

  /// Evaluates the whole formula, and only then writes it.
  void expect(const Place& to, const Formula& formula) {
    const Grid result = tabulate(to.shape[0], to.shape[1], formula);
    std::copy(result.begin(), result.end(), to.in(expected).begin());
  }

  Vector actual;
  Vector expected;

 private:
  Index below(Index limit) { return static_cast<Index>(random_() % limit); }

  std::mt19937 random_;
  Index largest_;
  Index extent_ = -1;
  std::vector<Place> places_;
};

/// Four matrices that may overlap in any way.
struct Windows {
  Window c, d, a, b;
};

enum class Shapes { equal, product };

/// A statement that writes c or d, as a formula over the values before it.
struct Step {
  Window Windows::* destination;
  std::function<double(const Windows&, Index, Index)> formula;
};

/// The first seed with which `statements` and the plain loops differ, or zero.
unsigned first_difference(Shapes shapes, void (*statements)(const Windows&),
                          const std::vector<Step>& steps) {
  for (unsigned seed = 1; seed <= 400; ++seed) {
    const Index large = shapes == Shapes::equal ? 130 : 48;
    Trial trial(seed, seed % 25 == 0 ? large : 5);
    const Index rows = trial.extent();
    const Index columns = trial.extent();
    const Index depth = trial.extent();
    const Place c = trial.place(rows, columns);
    const Place d = trial.place(rows, columns);
    const Place a = trial.place(rows, shapes == Shapes::equal ? columns : depth);
    const Place b = trial.place(shapes == Shapes::equal ? rows : depth, columns);
    const auto in = [&](Vector& buffer) {
      return Windows{c.in(buffer), d.in(buffer), a.in(buffer), b.in(buffer)};
    };
    statements(in(trial.actual));
    const Windows plain = in(trial.expected);
    for (const Step& step : steps) {
      trial.expect(step.destination == &Windows::c ? c : d,
                   [&](Index i, Index j) { return step.formula(plain, i, j); });
    }
    if (values(trial.actual) != values(trial.expected)) return seed;
  }
  return 0;
}

double ab(const Windows& w, Index i, Index j) {
  return total(w.a.shape()[1], [&](Index k) { return w.a(i, k) * w.b(k, j); });
}

double row_sum(const Window& x, Index i) {
  return total(x.shape()[1], [&](Index j) { return x(i, j); });
}

double column_sum(const Window& x, Index j) {
  return total(x.shape()[0], [&](Index i) { return x(i, j); });
}

constexpr auto c = &Windows::c;
constexpr auto d = &Windows::d;

}  // namespace

TEST_CASE("a copy or a map reads overlapping operands before it writes") {
  CHECK(first_difference(Shapes::equal, [](const Windows& w) { slice(w.c) = w.a; },
                         {{c, [](const Windows& w, Index i, Index j) { return w.a(i, j); }}}) == 0);
  CHECK(first_difference(Shapes::equal, [](const Windows& w) { w.c += w.a * w.b; },
                         {{c, [](const Windows& w, Index i, Index j) {
                             return w.c(i, j) + w.a(i, j) * w.b(i, j);
                           }}}) == 0);
}

TEST_CASE("reductions read overlapping operands before the statement writes") {
  const auto statement = [](const Windows& w) {
    w.c = w.a - sum(w.b, {1}, keepdims) * sum(w.d, {0}, keepdims);
  };
  const auto formula = [](const Windows& w, Index i, Index j) {
    return w.a(i, j) - row_sum(w.b, i) * column_sum(w.d, j);
  };
  CHECK(first_difference(Shapes::equal, statement, {{c, formula}}) == 0);
}

TEST_CASE("a reduction written straight to its destination reads its operand first") {
  const auto statement = [](const Windows& w) {
    if (w.c.size() > 0) slice(w.c, all, range(0, 1)) = sum(w.a, {1}, keepdims);
  };
  const auto formula = [](const Windows& w, Index i, Index j) {
    return j == 0 ? row_sum(w.a, i) : w.c(i, j);
  };
  CHECK(first_difference(Shapes::equal, statement, {{c, formula}}) == 0);
}

TEST_CASE("a product reads overlapping operands before it writes") {
  CHECK(first_difference(Shapes::product, [](const Windows& w) { w.c = dot(w.a, w.b); },
                         {{c, ab}}) == 0);
  CHECK(first_difference(Shapes::product, [](const Windows& w) { w.c = 2 * w.d - dot(w.a, w.b); },
                         {{c, [](const Windows& w, Index i, Index j) {
                             return 2 * w.d(i, j) - ab(w, i, j);
                           }}}) == 0);
  CHECK(first_difference(Shapes::product, [](const Windows& w) { w.c -= dot(w.a, w.b) + w.d; },
                         {{c, [](const Windows& w, Index i, Index j) {
                             return w.c(i, j) - ab(w, i, j) - w.d(i, j);
                           }}}) == 0);
}

TEST_CASE("an epilogue does not overwrite what its product has yet to read") {
  const auto statement = [](const Windows& w) { w.c = relu(dot(w.a, w.b)) * w.d; };
  const auto formula = [](const Windows& w, Index i, Index j) {
    return std::max(ab(w, i, j), 0.0) * w.d(i, j);
  };
  CHECK(first_difference(Shapes::product, statement, {{c, formula}}) == 0);
}

TEST_CASE("fused maps and reductions of one run act as if in order") {
  const auto statements = [](const Windows& w) {
    run(defer(w.c) += w.a * w.b, defer(w.d) = w.c - sum(w.a, {1}, keepdims),
        defer(w.c) += w.d * w.b);
  };
  const std::vector<Step> steps{
      {c, [](const Windows& w, Index i, Index j) { return w.c(i, j) + w.a(i, j) * w.b(i, j); }},
      {d, [](const Windows& w, Index i, Index j) { return w.c(i, j) - row_sum(w.a, i); }},
      {c, [](const Windows& w, Index i, Index j) { return w.c(i, j) + w.d(i, j) * w.b(i, j); }}};
  CHECK(first_difference(Shapes::equal, statements, steps) == 0);
}

TEST_CASE("a product and the statements after it act as if in order") {
  const auto statements = [](const Windows& w) {
    run(defer(w.c) += dot(w.a, w.b), defer(w.d) -= w.c, defer(w.c) = dot(w.a, w.b));
  };
  const std::vector<Step> steps{
      {c, [](const Windows& w, Index i, Index j) { return w.c(i, j) + ab(w, i, j); }},
      {d, [](const Windows& w, Index i, Index j) { return w.d(i, j) - w.c(i, j); }},
      {c, ab}};
  CHECK(first_difference(Shapes::product, statements, steps) == 0);
}
