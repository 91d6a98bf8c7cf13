// Typed statements on random shapes, strides and overlaps, against plain loops over copies.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <random>
#include <type_traits>
#include <vector>

#include <weft/weft.hpp>

using namespace weft;

namespace {

template <class T>
constexpr bool is_complex = std::same_as<T, std::complex<float>>;

/// What the plain loops compute in.
template <class T>
using Wide = std::conditional_t<is_complex<T>, std::complex<double>, double>;

/// Values that broadcast as they are read.
template <class W = double>
struct Grid {
  Grid(Index height, Index width, const std::function<W(Index, Index)>& element)
      : rows(height), columns(width) {
    for (Index i = 0; i < rows * columns; ++i) values.push_back(element(i / columns, i % columns));
  }
  W operator()(Index i, Index j) const { return values[i % rows * columns + j % columns]; }

  Index rows, columns;
  std::vector<W> values;
};

double total(Index count, const std::function<double(Index)>& term) {
  double sum = 0;
  for (Index i = 0; i < count; ++i) sum += term(i);
  return sum;
}

double largest(Index count, const std::function<double(Index)>& term) {
  double best = term(0);
  for (Index i = 1; i < count; ++i) best = std::max(best, term(i));
  return best;
}

/// Memory full of small integers, in which views are placed at random.
template <class T>
class Arena {
 public:
  explicit Arena(unsigned seed) : engine_(seed) {
    const Index longest = below(32) == 0 ? 300 : below(2) == 0 ? 40 : 6;
    m = 1 + below(std::min<Index>(longest, 70));
    n = 1 + below(longest);
    // The less room, the likelier an overlap.
    memory_.resize((2 * m + 3) * (2 * n + 3) * (1 + below(2) * 8));
    for (T& value : memory_) {
      value = static_cast<T>(below(9) - 4);
      if constexpr (is_complex<T>) value.imag(static_cast<float>(below(9) - 4));
    }
  }

  Index below(Index limit) { return static_cast<Index>(engine_() % limit); }

  View<T, 2> place(Index rows, Index columns) {
    const bool is_transposed = below(4) == 0;
    const Index inner = below(5) == 0 ? 2 : 1;
    const Index outer = inner * (is_transposed ? rows : columns) + (below(3) == 0 ? below(4) : 0);
    const Shape<2> shape{rows, columns};
    Shape<2> strides = is_transposed ? Shape<2>{inner, outer} : Shape<2>{outer, inner};
    const Index reach = (rows - 1) * strides[0] + (columns - 1) * strides[1];
    Index start = below(4) == 0 ? 0 : below(std::ssize(memory_) - reach);
    for (const int axis : {0, 1}) {
      if (below(8) != 0) continue;
      start += (shape[axis] - 1) * strides[axis];
      strides[axis] = -strides[axis];
    }
    return view(memory_.data() + start, shape, strides);
  }

  /// An operand that broadcasts to (m, n).
  View<T, 2> broadcasting() { return place(below(4) == 0 ? 1 : m, below(4) == 0 ? 1 : n); }

  /// Whether `statement` writes these values to `target`, and nothing else anywhere.
  bool writes(const View<T, 2>& target, const std::function<void()>& statement,
              const std::function<Wide<T>(Index, Index)>& element) {
    const Grid<Wide<T>> values(target.shape()[0], target.shape()[1], element);
    std::vector<Wide<T>> expected(memory_.begin(), memory_.end());
    for (Index i = 0; i < values.rows; ++i) {
      for (Index j = 0; j < values.columns; ++j)
        expected[&target(i, j) - memory_.data()] = values(i, j);
    }
    statement();
    return std::ranges::equal(memory_, expected, [](Wide<T> found, Wide<T> wanted) {
      return std::abs(found - wanted) <= 2e-6 * (1 + std::abs(wanted));
    });
  }

  Index m, n;

 private:
  std::minstd_rand engine_;
  std::vector<T> memory_;
};

template <class T>
Grid<Wide<T>> copy_of(const View<T, 2>& x) {
  return {x.shape()[0], x.shape()[1], [&](Index i, Index j) { return x(i, j); }};
}

template <class T>
bool holds(unsigned seed) {
  Arena<T> arena(seed * 7919 + 1);
  const Index m = arena.m, n = arena.n;
  const View<T, 2> y = arena.place(m, n), a = arena.place(m, n);
  const View<T, 2> b = arena.broadcasting(), c = arena.broadcasting();
  const View<T, 2> column = arena.place(m, 1), row = arena.place(1, n);
  const Grid y0 = copy_of(y), a0 = copy_of(a), b0 = copy_of(b), c0 = copy_of(c);
  const auto row_sum = [&](Index i) { return total(n, [&](Index j) { return a0(i, j); }); };
  const auto row_max = [&](Index i) { return largest(n, [&](Index j) { return a0(i, j); }); };

  switch (seed / 3 % 10) {
    case 0:
      return arena.writes(y, [&] { slice(y) = b; }, b0);
    case 1:
      return arena.writes(
          y, [&] { y += a * b - c; },
          [&](Index i, Index j) { return y0(i, j) + a0(i, j) * b0(i, j) - c0(i, j); });
    case 2:
      return arena.writes(
          y, [&] { y = where(b > 0, flip(a), c); },
          [&](Index i, Index j) { return b0(i, j) > 0 ? a0(m - 1 - i, n - 1 - j) : c0(i, j); });
    case 3:
      return arena.writes(
          column, [&] { column = max(a, 1, keepdims); },
          [&](Index i, Index) { return row_max(i); });
    case 4:
      return arena.writes(
          row, [&] { slice(row, 0) = sum(a * b, 0); },
          [&](Index, Index j) { return total(m, [&](Index i) { return a0(i, j) * b0(i, j); }); });
    case 5:
      return arena.writes(
          y, [&] { y = a - sum(a, 1, keepdims); },
          [&](Index i, Index j) { return a0(i, j) - row_sum(i); });
    case 6:
      return static_cast<double>(item(sum(a * b))) ==
             total(m * n, [&](Index k) { return a0(k / n, k % n) * b0(k / n, k % n); });
    case 7: {
      const Grid r0 = copy_of(row), before = copy_of(column);
      return arena.writes(
          column, [&] { slice(column, all, 0) -= dot(a, slice(row, 0)); },
          [&](Index i, Index) {
            return before(i, 0) - total(n, [&](Index j) { return a0(i, j) * r0(0, j); });
          });
    }
    case 8: {
      const Index depth = 1 + arena.below(std::min(m, n));
      const View<T, 2> p = arena.place(m, depth), q = arena.place(depth, n);
      const Grid p0 = copy_of(p), q0 = copy_of(q);
      return arena.writes(
          y, [&] { y = relu(dot(p, q) + b); },
          [&](Index i, Index j) {
            const double product = total(depth, [&](Index k) { return p0(i, k) * q0(k, j); });
            return std::max(product + b0(i, j), 0.0);
          });
    }
    default: {
      // The first statement must read its operands before the second overwrites them.
      Tensor<T, 2> first;
      const bool second = arena.writes(
          y, [&] { run(defer(first) = a + b, defer(y) = a * c); },
          [&](Index i, Index j) { return a0(i, j) * c0(i, j); });
      const Grid<> sums(m, n, [&](Index i, Index j) { return a0(i, j) + b0(i, j); });
      return second && copy_of(slice(first)).values == sums.values;
    }
  }
}

/// What a T keeps of a whole number: integers wrap, and bfloat16 has eight digits.
template <class T>
Wide<T> kept_of(Wide<T> value) {
  if constexpr (std::integral<T>) return static_cast<T>(static_cast<Index>(value));
  if constexpr (std::same_as<T, bfloat16>) return bfloat16(static_cast<float>(value));
  return value;
}

/// Types that are stored in one form and computed in another.
template <class T>
bool holds_when_converted(unsigned seed) {
  Arena<T> arena(seed * 7919 + 1);
  const View<T, 2> y = arena.place(arena.m, arena.n), a = arena.place(arena.m, arena.n);
  const View<T, 2> b = arena.broadcasting(), row = arena.place(1, arena.n);
  const Grid y0 = copy_of(y), a0 = copy_of(a), b0 = copy_of(b);
  if (arena.below(2) == 0) {
    return arena.writes(
        y, [&] { y += a * b; },
        [&](Index i, Index j) { return kept_of<T>(y0(i, j) + a0(i, j) * b0(i, j)); });
  }
  return arena.writes(
      row, [&] { slice(row, 0) = sum(a, 0); },
      [&](Index, Index j) {
        Wide<T> sum = 0;
        for (Index i = 0; i < arena.m; ++i) sum += a0(i, j);
        return kept_of<T>(sum);
      });
}

/// Statements that are cut into several loops, of which none may see another's writes.
bool holds_in_pieces(unsigned seed) {
  Arena<float> arena(seed * 7919 + 1);
  const Index m = arena.m, n = arena.n, k = arena.below(n);
  const View<float, 2> y = arena.place(m, n), a = arena.place(m, n), b = arena.broadcasting();
  const Grid a0 = copy_of(a), b0 = copy_of(b);
  if (arena.below(2) == 0) {
    return arena.writes(
        y, [&] { y = roll(a, k, 1) - b; },
        [&](Index i, Index j) { return a0(i, j + n - k) - b0(i, j); });
  }
  return arena.writes(
      y, [&] { y = pad(slice(a, all, range(k, none)) * 2, {{0, 0}, {0, k}}, 9); },
      [&](Index i, Index j) { return j + k < n ? a0(i, j + k) * 2 : 9; });
}

}  // namespace

TEST_CASE("random statements agree with plain loops, whatever their strides and overlaps") {
  const char* const wanted = std::getenv("WEFT_RANDOM_STATEMENTS");
  const unsigned count = wanted != nullptr ? std::strtoul(wanted, nullptr, 10) : 1500;
  constexpr std::array others{holds_when_converted<std::int8_t>,
                              holds_when_converted<std::uint8_t>,
                              holds_when_converted<float16>,
                              holds_when_converted<bfloat16>,
                              holds_when_converted<std::complex<float>>,
                              holds_in_pieces};
  for (unsigned seed = 0; seed < count; ++seed) {
    CAPTURE(seed);
    REQUIRE((seed % 3 == 0   ? holds<double>
             : seed % 3 == 1 ? holds<float>
                             : holds<std::int64_t>)(seed));
  }
  for (std::size_t kind = 0; kind < others.size(); ++kind) {
    CAPTURE(kind);
    for (unsigned seed = 0; seed < count / 4; ++seed) {
      CAPTURE(seed);
      REQUIRE(others[kind](seed));
    }
  }
}
