#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <random>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "finite_differences.hpp"
#include "support/op_table/maps.hpp"
#include "support/op_table/products.hpp"
#include "support/op_table/reductions.hpp"
#include "support/op_table/structure.hpp"

using namespace weft;
using namespace weft::arrays;
using namespace weft::table;

namespace {

using Call = Array (*)(const Arrays&);

/// Finite differences run the operation twice for each element.
constexpr Index most_elements = 300;

/// How an operand is reached from the variable that is differentiated.
enum class Route { direct, transposed, flipped, broadcast };

Dims variable_shape(Route route, Dims shape) {
  if (route == Route::transposed) std::reverse(shape.begin(), shape.end());
  if (route == Route::broadcast && !shape.empty()) shape[0] = 1;
  return shape;
}

Array reached(Route route, const Array& variable, const Dims& shape) {
  if (route == Route::transposed) return transpose(variable);
  if (route == Route::flipped && !shape.empty()) return flip(variable, -1);
  return route == Route::broadcast ? broadcast_to(variable, shape) : variable;
}

/// Floats ignore the domain's step, which would put them on kinks and ties.
Array drawn(const Dims& shape, Domain domain, bool floating, std::mt19937& random) {
  const Values values = naive::generate(shape, [&](const Dims&) {
    const double x =
        domain.low + (domain.high - domain.low) * static_cast<double>(random()) / 0x1p32;
    return floating ? x : std::floor(x);
  });
  return array_of(values, floating ? DType::float64 : DType::int64);
}

/// False where the operation itself has no finite value, as the mean of nothing.
bool check_case(const Spec& spec, Call call, const std::vector<bool>& floating, const Case& shapes,
                Route route) {
  std::mt19937 random(1);
  Arrays variables;
  for (std::size_t k = 0; k < shapes.size(); ++k)
    variables.push_back(
        drawn(variable_shape(route, shapes[k]), spec.domains[k], floating[k], random));
  const Function f = [&](Arrays operands) {
    for (std::size_t k = 0; k < shapes.size(); ++k)
      operands[k] = reached(route, operands[k], shapes[k]);
    return call(operands);
  };
  if (!std::ranges::all_of(values_in(f(variables)).data, [](double x) { return std::isfinite(x); }))
    return false;
  INFO(detail::join(spec.name, " of ", shapes[0], " by route ", static_cast<int>(route)));
  CHECK(gradient_fault(f, variables) == no_difference);
  if (route == Route::direct) CHECK(gradient_fault(slope_of(f), variables) == no_difference);
  return true;
}

void check_row(const Spec& spec, Call call, const std::vector<bool>& floating) {
  int checked = 0;
  for (const Case& shapes : spec.cases) {
    Index elements = 0;
    for (const Dims& shape : shapes) elements += shape.product();
    if (elements > most_elements) continue;
    for (const Route route : {Route::direct, Route::transposed, Route::flipped, Route::broadcast}) {
      if (check_case(spec, call, floating, shapes, route) && elements > 0) ++checked;
    }
  }
  INFO(std::string(spec.name));
  CHECK(checked >= 4);
}

/// Runs the rows that take floats to floats.
struct GradientDriver {
  template <class First, class... Ts, class F, class... Args>
  void operator()(const Row<Types<First, Ts...>, F, Args...>& row) const {
    using Typed =
        std::invoke_result_t<F, View<const typename Args::template Type<First>, Args::rank>...>;
    if constexpr (std::floating_point<First> && std::floating_point<typename Typed::value_type>) {
      const Call call = [](const Arrays& inputs) {
        return [&]<std::size_t... Is>(std::index_sequence<Is...>) -> Array {
          return F{}(inputs[Is]...);
        }(std::index_sequence_for<Args...>{});
      };
      check_row(row.spec, call, {std::floating_point<typename Args::template Type<First>>...});
    }
  }
};

Array gradient_of_sum(const Array& y, const Array& x) { return grad(sum(y), {x})[0]; }

Array strided_gradient(const Dims& storage, const Dims& shape, const Dims& strides, Index offset) {
  const Array x = noise(storage);
  return gradient_of_sum(as_strided(x, shape, strides, offset), x);
}

}  // namespace

TEST_CASE("gradients of arithmetic maps match finite differences") {
  for_each_arithmetic_map(GradientDriver{});
}

TEST_CASE("gradients of math functions match finite differences") {
  for_each_math_map(GradientDriver{});
}

TEST_CASE("gradients of reductions match finite differences") {
  for_each_reduction(GradientDriver{});
}

TEST_CASE("gradients of views match finite differences") { for_each_view(GradientDriver{}); }

TEST_CASE("gradients of joining, padding, indexing and sorting match finite differences") {
  for_each_rearrangement(GradientDriver{});
}

TEST_CASE("gradients of products match finite differences") { for_each_product(GradientDriver{}); }

TEST_CASE("gradients of convolution, pooling and normalisation match finite differences") {
  for_each_network_operation(GradientDriver{});
}

TEST_CASE("matmul with a vector on either side has gradients") {
  const Function f = [](const Arrays& x) { return matmul(x[0], x[1]); };
  expect_derivatives(f, {noise({3}), noise({2, 3, 4}, 2)});
  expect_derivatives(f, {noise({2, 4, 3}), noise({3}, 2)});
  expect_derivatives(f, {noise({4, 3}), noise({2, 2, 3, 2}, 2)});
}

TEST_CASE("einsum and tensordot have gradients") {
  const Arrays operands{noise({2, 3, 3}), noise({2, 3, 4}, 2)};
  expect_derivatives([](const Arrays& x) { return einsum("bij,bjk->kib", x[0], x[1]); }, operands);
  expect_derivatives([](const Arrays& x) { return einsum("bii,bjk->ik", x[0], x[1]); }, operands);
  expect_derivatives([](const Arrays& x) { return tensordot(x[0], x[1], {2, 0}, {1, 0}); },
                     operands);
}

TEST_CASE("ties share the gradient of a maximum") {
  const Array x = doubles({3, 1, 3});
  expect(gradient_of_sum(max(x), x), {3}, {0.5, 0, 0.5});
  expect(gradient_of_sum(maximum(x, x), x), {3}, {1, 1, 1});
}

TEST_CASE("a product with zeros among its factors has first and second derivatives") {
  const Function f = [](const Arrays& x) { return prod(x[0], 0); };
  expect_derivatives(f, {doubles({2, 0, 3})});
  expect_derivatives(f, {doubles({0, 0, 3})});
}

TEST_CASE("powers have gradients at zero") {
  const Array x = doubles({0, 0, 0});
  const Array power = doubles({0, 1, 2});
  expect(gradient_of_sum(pow(x, power), x), {3}, {0, 1, 0});
  expect(gradient_of_sum(pow(x, power), power), {3}, {0, 0, 0});
}

TEST_CASE("of repeated indices in a put, only the last gets the gradient") {
  const Array x = noise({3});
  const Array rows = noise({3}, 2);
  const Arrays g = vjp({put(x, {1, 0, -2}, rows)}, {x, rows}, {doubles({5, 6, 7})});
  expect(g[0], {3}, {0, 0, 7});
  expect(g[1], {3}, {0, 5, 6});
}

TEST_CASE("the gradient of as_strided counts how often each cell is read") {
  expect(strided_gradient({4}, {3, 2}, {1, 1}, 0), {4}, {1, 2, 2, 1});
  expect(strided_gradient({2}, {3}, {0}, 1), {2}, {0, 3});
  expect(strided_gradient({2}, {}, {}, 1), {2}, {0, 1});
  expect(strided_gradient({3}, {2, 2}, {-1, 1}, 1), {3}, {1, 2, 1});
  expect(strided_gradient({3}, {2, 2, 2}, {0, 1, 1}, 0), {3}, {2, 4, 2});
  expect(strided_gradient({1, 2}, {2}, {1}, 0), {1, 2}, {1, 1});
  expect(strided_gradient({2}, {0, 3}, {1, 5}, 0), {2}, {0, 0});
  CHECK_THROWS_AS(strided_gradient({4}, {3, 2}, {1, 1}, 1), Error);
  CHECK_THROWS_AS(strided_gradient({4}, {2}, {-1}, 0), Error);
}

TEST_CASE("as_strided of an input that overlaps itself splits each cell's gradient evenly") {
  const Array storage = noise({3});
  const Array windows = as_strided(storage, {2, 2}, {1, 1}, 0);
  const Arrays g = grad(sum(as_strided(windows, {2}, {1}, 1)), {windows, storage});
  expect(g[0], {2, 2}, {0, 0.5, 0.5, 1});
  expect(g[1], {3}, {0, 1, 1});

  const Array repeated = broadcast_to(storage, {2, 3});
  expect(gradient_of_sum(as_strided(repeated, {2}, {2}, 0), repeated), {2, 3},
         {0.5, 0, 0.5, 0.5, 0, 0.5});
}

TEST_CASE("as_strided that reads the whole storage in order still reaches the view it was given") {
  const Array storage = noise({3});
  const Array windows = as_strided(storage, {2, 2}, {1, 1}, 0);
  expect(gradient_of_sum(as_strided(windows, {3}, {1}, 0), windows), {2, 2}, {1, 0.5, 0.5, 1});

  const Array turned = transpose(noise({2, 2}));
  expect(vjp({as_strided(turned, {4}, {1}, 0)}, {turned}, {doubles({1, 2, 3, 4})})[0], {2, 2},
         {1, 3, 2, 4});
}

TEST_CASE("as_strided of a slice passes gradients to cells outside the slice") {
  const Array storage = noise({4});
  const Array middle = slice(storage, range(1, 3));
  const Arrays g = vjp({as_strided(middle, {3}, {1})}, {middle, storage}, {doubles({5, 6, 7})});
  expect(g[0], {2}, {5, 6});
  expect(g[1], {4}, {0, 5, 6, 7});
}

TEST_CASE("as_strided has second derivatives, whatever view it is given") {
  const Arrays storage{noise({3, 4})};
  expect_derivatives([](const Arrays& x) { return as_strided(x[0], {2, 3, 2}, {0, -2, 1}, 5); },
                     storage);
  expect_derivatives([](const Arrays& x) { return as_strided(transpose(x[0]), {3, 3}, {2, 1}, 1); },
                     storage);
  expect_derivatives(
      [](const Arrays& x) {
        return as_strided(as_strided(x[0], {4, 4}, {1, 1}, 2), {3, 2}, {3, -1});
      },
      storage);
}
