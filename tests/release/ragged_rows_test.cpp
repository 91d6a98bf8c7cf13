// A row that is no whole number of vectors may end with one that overlaps the last.
#include <doctest/doctest.h>

#include <cstdint>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

TEST_CASE("rows of every length are right, in place too, and nothing past them is written") {
  for (Index n = 0; n <= 140; ++n) {
    CAPTURE(n);
    const Range part = range(0, n);
    const Grid a = matrix(3, 141, 1), before = matrix(3, 141, 2);
    Grid y = before;
    const auto bytes = filled<2, std::int8_t>({3, 141}, 3);
    slice(y, all, part) = slice(bytes, all, part) * slice(a, all, part);
    slice(y, all, part) += slice(bytes, all, part);
    CHECK(agrees(y, [&](Index i, Index j) {
      return j < n ? static_cast<float>(bytes(i, j)) * (a(i, j) + 1) : before(i, j);
    }));

    auto sums = zeros<std::int8_t>({3, 141});
    slice(sums, all, part) = slice(bytes, all, part) + 1;
    slice(sums, all, part) += slice(bytes, all, part);
    const Tensor<std::int64_t, 2> chosen = where(slice(a, all, part) > 0, std::int64_t{1} << 40,
                                                 slice(cast<std::int64_t>(bytes), all, part));
    Index wrong = 0;
    for (Index i = 0; i < 3; ++i) {
      for (Index j = 0; j < 141; ++j) {
        wrong += sums(i, j) != (j < n ? 2 * bytes(i, j) + 1 : 0);
        wrong += j < n && chosen(i, j) != (a(i, j) > 0 ? std::int64_t{1} << 40 : bytes(i, j));
      }
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("a user's function sees each element of a ragged row once") {
  static int calls = 0;
  const auto counted = [](float value) { return ++calls, value + 1; };
  const Grid a = matrix(2, 50, 1);
  const Tensor<bool, 2> y = map(counted, slice(a, all, range(0, 37))) > 0;
  CHECK(calls == 2 * 37);
  CHECK(y(1, 36) == (a(1, 36) > -1));
}
