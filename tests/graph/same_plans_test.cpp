#include <doctest/doctest.h>

#include <string>

#include <weft/graph.hpp>

#include "expr/checks.hpp"

using namespace weft;
using namespace expr_checks;

namespace {

std::string kernels_of(const Plan& plan) {
  std::string text;
  for (const Plan::Kernel& kernel : plan.kernels) text += kernel.description + "\n";
  return text;
}

/// `line` takes two square matrices and a row. `expected` is a part of its plan.
template <class Line>
void check_plans(const Line& line, const std::string& expected) {
  const Grid a = matrix(192, 192, 1);
  const Grid b = matrix(192, 192, 2);
  const Vector row = filled<1>({192}, 3);
  const auto typed = line(a, b, row);
  const Array graph = line(Array(a), Array(b), Array(row));
  const std::string kernels = kernels_of(explain(typed));
  INFO(kernels);
  CHECK(kernels == kernels_of(explain(graph)));
  CHECK(kernels.find(expected) != std::string::npos);
  CHECK(explain(typed).temporaries.size() == explain(graph).temporaries.size());
  CHECK(array_equal(eval(typed), graph));
}

}  // namespace

TEST_CASE("both tiers plan the same kernels, with the same loops") {
  check_plans([](const auto& a, const auto& b, const auto&) { return a * b + a; },
              "map [multiply, add] into float32 (192, 192), in vectors along axes 0+1");
  check_plans([](const auto& a, const auto&, const auto& row) { return relu(a + row); },
              "over axis 0, in vectors along axis 1");
  check_plans([](const auto& a, const auto& b, const auto&) { return a - transpose(b); },
              "over axis 0, in vectors along axis 1");
  check_plans([](const auto& a, const auto&,
                 const auto& row) { return reshape(a, {-1, 3}) * slice(row, range(0, 3)); },
              "(12288, 3), in vectors along axes 0+1");
  check_plans([](const auto& a, const auto&, const auto& row) { return slice(a, all, 1) * row; },
              "in vectors along axis 0");
  check_plans(
      [](const auto& a, const auto& b, const auto&) { return sum(a * b, 1); },
      "sum [multiply] of (192, 192) into float32 (192,), over axis 0, in vectors along axis 1");
  check_plans(
      [](const auto& a, const auto&, const auto& row) {
        return sum(reshape(a, {-1, 1, 3}) - reshape(row, {-1, 3}), 2);
      },
      "over axis 0 then axis 2, in vectors along axis 1");
  check_plans(
      [](const auto& a, const auto& b, const auto&) {
        return sum(abs(reshape(a, {-1, 1, 12}) - slice(b, range(0, 5), range(0, 12))), 2);
      },
      "over axis 1 then axis 2, in vectors along axis 0");
  check_plans([](const auto& a, const auto& b, const auto&) { return mean(a > b, 0); },
              "mean [greater] of (192, 192) into float64 (192,)");
  check_plans([](const auto& a, const auto&, const auto&) { return max(transpose(a), 1); },
              "over axis 1, in vectors along axis 0");
  check_plans([](const auto& a, const auto&, const auto&) { return a - mean(a, 1, keepdims); },
              "one pass");
  check_plans([](const auto& a, const auto&, const auto& row) { return exp(row) * a; },
              "map [exp] into float32 (192,)");
  check_plans([](const auto& a, const auto& b, const auto& row) { return relu(dot(a, b) + row); },
              "epilogue: map [add, relu]");
  check_plans([](const auto& a, const auto& b, const auto&) { return dot(a, b) - 2 * dot(b, a); },
              "accumulating into");
  check_plans([](const auto& a, const auto& b, const auto& row) { return dot(dot(a, b), row); },
              "gemm of (192, 192), (192,) into");
  check_plans(
      [](const auto& a, const auto& b, const auto&) {
        const auto first = a + b;  // Arguments are built in any order, which a graph then keeps.
        return concatenate(first, a * b, 1);
      },
      "one pass");
  check_plans([](const auto& a, const auto& b,
                 const auto&) { return slice(pad(a, 1), range(2, none), range(1, -1)) - b; },
              "map [subtract] into float32 (191, 192)");
  check_plans([](const auto& a, const auto& b, const auto&) { return tril(a * b) + a; },
              "\n     map [where]");
  check_plans(
      [](const auto& a, const auto& b, const auto& row) { return take(a, argsort(row), 0) * b; },
      "a block of rows at a time:\n     take of");
  check_plans([](const auto& a, const auto& b, const auto&) { return take(a * b, {3, 5}, 0); },
              "map [multiply] into float32 (2, 192)");
}

TEST_CASE("a join of a join of a join moves its first part only so often") {
  const Array row(Grid{{1, 2}});
  Array rows = row;
  for (int i = 1; i < 300; ++i) rows = concatenate(rows, row + i);
  CHECK(explain(rows).temporaries.size() >= 2);
  CHECK(
      agrees(rows.to<float, 2>(), [](Index i, Index j) { return static_cast<double>(i + j + 1); }));
}
