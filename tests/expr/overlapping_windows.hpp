#pragma once

#include <algorithm>
#include <functional>
#include <random>
#include <vector>

#include "expr/checks.hpp"

// Statements on matrices that lie anywhere in one buffer, against plain loops.
namespace expr_checks {

using Window = weft::View<float, 2>;

/// Where a matrix lies in a buffer.
struct Place {
  weft::Shape<2> shape;
  weft::Shape<2> strides;
  Index offset;

  Window in(Vector& buffer) const { return weft::view(buffer.data() + offset, shape, strides); }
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
      if (earlier.shape == weft::Shape<2>{rows, columns}) return earlier;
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
inline unsigned first_difference(Shapes shapes, void (*statements)(const Windows&),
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

inline double ab(const Windows& w, Index i, Index j) {
  return total(w.a.shape()[1], [&](Index k) { return w.a(i, k) * w.b(k, j); });
}

}  // namespace expr_checks
