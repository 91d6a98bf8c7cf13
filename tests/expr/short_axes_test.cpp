// Several short axes inside a long one: stacks of small matrices, pixels, pairs of points.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

namespace {

using Stack = View<const float, 4>;

/// Calls `check` on views of one shape, whose axes lie in memory in every order.
void for_each_layout(const Shape<4>& shape, const std::function<void(const Stack&)>& check) {
  Shape<4> order{0, 1, 2, 3};
  do {
    Shape<4> stored{};
    for (std::size_t axis = 0; axis < 4; ++axis) stored[order[axis]] = shape[axis];
    const Images memory = filled<4>(stored, 1);
    INFO(shape[0], " ", shape[1], " ", shape[2], " ", shape[3], " in the order ", order[0],
         order[1], order[2], order[3]);
    check(transpose(memory, order));
  } while (std::ranges::next_permutation(order).found);
}

template <class Visit>
void for_each_index(const Shape<4>& shape, const Visit& visit) {
  for (Index i = 0; i < shape[0] * shape[1]; ++i) {
    for (Index k = 0; k < shape[2] * shape[3]; ++k)
      visit(i / shape[1], i % shape[1], k / shape[3], k % shape[3]);
  }
}

// The last two are cut into tasks, and share passes.
constexpr std::array<Shape<4>, 4> shapes{
    {{2, 37, 3, 3}, {70, 2, 2, 3}, {1, 1301, 3, 2}, {3, 700, 2, 5}}};

}  // namespace

TEST_CASE("a loop whose inner axes are short is right in every layout") {
  for (const Shape<4>& shape : shapes) {
    const Images b = filled<4>(shape, 2);
    for_each_layout(shape, [&](const Stack& a) {
      const Images y = a * slice(b, all, all, all, range(0, 1)) + flip(a, 2);
      const Images centred = a - sum(a, 3, keepdims);
      const Images copy(a);
      Images spaced = zeros<float>({shape[0], shape[1], shape[2], 2 * shape[3]});
      slice(spaced, ellipsis, range(0, none, 2)) = a;
      slice(spaced, ellipsis, range(0, none, 2)) *= slice(b, 0, 0);
      Index wrong = 0;
      for_each_index(shape, [&](Index i, Index j, Index k, Index l) {
        wrong += copy(i, j, k, l) != a(i, j, k, l);
        wrong += spaced(i, j, k, 2 * l) != a(i, j, k, l) * b(0, 0, k, l);
        wrong += spaced(i, j, k, 2 * l + 1) != 0;
        const double row = total(shape[3], [&](Index n) { return a(i, j, k, n); });
        wrong += y(i, j, k, l) != a(i, j, k, l) * b(i, j, k, 0) + a(i, j, shape[2] - 1 - k, l);
        wrong += centred(i, j, k, l) != a(i, j, k, l) - row;
      });
      CHECK(wrong == 0);
    });
  }
}

TEST_CASE("a reduction whose inner kept axes are short is right in every layout") {
  for (const Shape<4>& shape : shapes) {
    const Images b = filled<4>({shape[0], shape[1], 1, shape[3]}, 2);
    for_each_layout(shape, [&](const Stack& a) {
      const Tensor<float, 3> products = sum(a * b, 3);
      const Tensor<float, 3> peaks = max(a, 2);
      // Squares that overflow, or are all zero, send outputs to the careful fold.
      const Tensor<float, 3> lengths = norm(a * 0x1p100F, 3);
      Index wrong = 0;
      for_each_index(shape, [&](Index i, Index j, Index k, Index l) {
        const auto along = [&](const auto& term) { return total(shape[3], term); };
        const double squares = along([&](Index n) { return a(i, j, k, n) * a(i, j, k, n); });
        float peak = -infinite;
        for (Index n = 0; n < shape[2]; ++n) peak = std::max(peak, a(i, j, n, l));
        wrong += products(i, j, k) != along([&](Index n) { return a(i, j, k, n) * b(i, j, 0, n); });
        wrong += peaks(i, j, l) != peak;
        wrong += !(std::abs(lengths(i, j, k) * 0x1p-100 - std::sqrt(squares)) < 1e-5);
      });
      CHECK(wrong == 0);
    });
  }
}

TEST_CASE("a few terms along two axes, or in long rows, are summed in every layout") {
  for (const Shape<4>& shape : shapes) {
    for_each_layout(shape, [&](const Stack& a) {
      const Grid pooled = sum(a, {0, 3});
      const Grid doubled = sum(a * 2.F, {0, 3});
      const auto expected = [&](Index j, Index k) {
        return total(shape[0] * shape[3],
                     [&](Index n) { return a(n / shape[3], j, k, n % shape[3]); });
      };
      CHECK(agrees(pooled, expected));
      CHECK(agrees(doubled, [&](Index j, Index k) { return 2 * expected(j, k); }));
    });
  }
  const Grid wide = matrix(4, 5001, 1);
  CHECK(agrees(eval(mean(slice(wide, all, range(1, none)), 0, keepdims)), [&](Index, Index j) {
    return total(4, [&](Index i) { return wide(i, j + 1); }) / 4;
  }));
}

TEST_CASE("short rows of masks and of bytes are reduced at every length") {
  for (Index length = 1; length <= 35; ++length) {
    const Grid a = matrix(4500, length, 1), row = matrix(1, length, 2);
    const Tensor<std::uint8_t, 2> bytes = cast<std::uint8_t>(abs(a) * 20);
    const Tensor<bool, 1> reached = any(a > row, 1);
    const Tensor<std::int64_t, 1> counts = sum(a > row, 1);
    const Tensor<std::uint8_t, 1> peaks = max(bytes, 1);
    const Tensor<float, 1> least = min(a * row, 1);
    Index wrong = 0;
    for (Index i = 0; i < 4500; ++i) {
      Index count = 0;
      std::uint8_t peak = 0;
      float lowest = infinite;
      for (Index j = 0; j < length; ++j) {
        count += a(i, j) > row(0, j);
        peak = std::max(peak, bytes(i, j));
        lowest = std::min(lowest, a(i, j) * row(0, j));
      }
      wrong += reached(i) != (count > 0) || counts(i) != count || peaks(i) != peak;
      wrong += least(i) != lowest;
    }
    INFO("rows of ", length);
    CHECK(wrong == 0);
  }
}

TEST_CASE("equal matrices in a stack give equal sums") {
  const Grid one{{0.1F, 250.3F, 0.7F}, {250.3F, 0.1F, 1e-5F}, {0.076F, 0.076F, 250.3F}};
  const Grid sums = sum(eval(broadcast_to(one, {70, 3, 3})), 1);
  CHECK(agrees(sums, [&](Index, Index j) { return one(0, j) + one(1, j) + one(2, j); }));
}

TEST_CASE("few outputs with short inner axes may be summed in parts") {
  const Tensor<float, 3> memory = filled<3>({60, 41, 3}, 1);
  const auto a = slice(memory, all, all, range(0, 2));
  for (const Index repeats : {1, 40}) {
    const Grid sums = sum(broadcast_to(slice(a, newaxis), {repeats, 60, 41, 2}), {0, 1});
    CHECK(agrees(sums, [&](Index j, Index k) {
      return static_cast<double>(repeats) * total(60, [&](Index i) { return a(i, j, k); });
    }));
  }
}

TEST_CASE("a stack of small matrices runs in vectors along the stack too") {
  const auto r = zeros<float>({1000, 3, 3});
  CHECK(explain(r + transpose(r, {0, 2, 1})).kernels[0].description ==
        "map [add] into float32 (1000, 3, 3), in vectors along axes 0+1+2");
  CHECK(explain(sum(r * slice(r, all, range(0, 1)), 2))
            .kernels[0]
            .description.ends_with("in vectors along axis 0"));
}

TEST_CASE("stacks of small matrices are multiplied in every layout") {
  const Images b = filled<4>({2, 37, 3, 3}, 2);
  for_each_layout(b.shape(), [&](const Stack& a) {
    const Images products = matmul(a, flip(b, 3));
    Index wrong = 0;
    for_each_index(b.shape(), [&](Index i, Index j, Index k, Index l) {
      wrong += products(i, j, k, l) !=
               total(3, [&](Index n) { return a(i, j, k, n) * b(i, j, n, 2 - l); });
    });
    CHECK(wrong == 0);
  });
}

TEST_CASE("an operand that blocks share is staged rightly for each") {
  const Tensor<float, 3> x = filled<3>({5, 90, 4}, 1);
  const auto pairs = slice(x, all, all, range(0, 2));
  const Tensor<float, 3> y = pairs * slice(pairs, 0) - slice(pairs, all, range(0, 1));
  Index wrong = 0;
  for_each_index({1, 5, 90, 2}, [&](Index, Index i, Index j, Index k) {
    wrong += y(i, j, k) != x(i, j, k) * x(0, j, k) - x(i, 0, k);
  });
  CHECK(wrong == 0);
}

TEST_CASE("take reads a few entries of a view where they lie, in every layout") {
  const Tensor<std::int16_t, 1> picks{7, -1, 7};
  for (const Index axis : {0, 1, 2, 3}) {
    Shape<4> shape{3, 2, 5, 4};
    shape[axis] = 211;
    for_each_layout(shape, [&](const Stack& a) {
      CHECK(explain(take(a, {1, 2}, axis)).temporaries.empty());
      const Images y = take(flip(a, 0), picks, axis);
      Index wrong = 0;
      for_each_index(y.shape(), [&](Index i, Index j, Index k, Index l) {
        Shape<4> at{i, j, k, l};
        at[axis] = at[axis] == 1 ? 210 : 7;
        wrong += y(i, j, k, l) != a(shape[0] - 1 - at[0], at[1], at[2], at[3]);
      });
      CHECK(wrong == 0);
    });
  }
}

TEST_CASE("take_along_axis reads a view where it lies, in every layout") {
  const Tensor<std::int64_t, 4> picks = cast<std::int64_t>(filled<4>({3, 1, 2, 4}, 2));
  for_each_layout({3, 2, 9, 4}, [&](const Stack& a) {
    CHECK(explain(take_along_axis(a, picks, 2)).temporaries.empty());
    const Images y = take_along_axis(flip(a, 2), picks, 2);
    Index wrong = 0;
    for_each_index(y.shape(), [&](Index i, Index j, Index k, Index l) {
      wrong += y(i, j, k, l) != a(i, j, 8 - (picks(i, 0, k, l) + 9) % 9, l);
    });
    CHECK(wrong == 0);
  });
}

TEST_CASE("many narrow indices read a view in ranges that end within rows") {
  const Images memory = filled<4>({2, 5000, 7, 9}, 1);
  const auto a = slice(memory, all, all, range(1, 6), range(none, none, 2));
  const Tensor<std::int32_t, 1> picks = arange<std::int32_t>(1501) * 3;
  const Images y = take(a, picks, 1) + 1;
  CHECK(explain(take(a, picks, 1)).temporaries.empty());
  Index wrong = 0;
  for_each_index(y.shape(), [&](Index i, Index j, Index k, Index l) {
    wrong += y(i, j, k, l) != a(i, 3 * j, k, l) + 1;
  });
  CHECK(wrong == 0);
}

TEST_CASE("a small matrix is reduced along its first axes or its last, and keeps in range") {
  for (const Index rows : {1, 4, 17}) {
    for (const Index columns : {1, 3, 10}) {
      const Grid a = matrix(rows, columns, 1);
      const Grid huge = a * 0x1p100F;
      const auto square = [&](Index i, Index j) { return a(i, j) * a(i, j); };
      CHECK(agrees(Grid(sum(a, 0, keepdims)),
                   [&](Index, Index j) { return total(rows, [&](Index i) { return a(i, j); }); }));
      const Grid down = norm(huge, 0, keepdims), across = norm(huge, 1, keepdims);
      CHECK(agrees(
          Grid(down * 0x1p-100F),
          [&](Index, Index j) {
            return std::sqrt(total(rows, [&](Index i) { return square(i, j); }));
          },
          1e-5));
      CHECK(agrees(
          Grid(across * 0x1p-100F),
          [&](Index i, Index) {
            return std::sqrt(total(columns, [&](Index j) { return square(i, j); }));
          },
          1e-5));
    }
  }
}

TEST_CASE("stacks of small matrices of doubles are transposed") {
  for (const Shape<3>& shape : {Shape<3>{300, 3, 3}, {41, 2, 3}, {50, 7, 3}, {70, 22, 3}}) {
    const auto a = filled<3, double>(shape, 1);
    const Tensor<double, 3> turned = matrix_transpose(a);
    const Tensor<double, 3> back = matrix_transpose(turned);
    Index wrong = 0;
    for_each_index({1, shape[0], shape[1], shape[2]}, [&](Index /*i*/, Index j, Index k, Index l) {
      wrong += turned(j, l, k) != a(j, k, l) || back(j, k, l) != a(j, k, l);
    });
    CHECK(wrong == 0);
  }
}
