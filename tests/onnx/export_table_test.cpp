// The table of operations, in every element type, after loading and in ONNX Runtime.
#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "export_checks.hpp"
#include "ops/memory.hpp"
#include "support/op_table/maps.hpp"
#include "support/op_table/products.hpp"
#include "support/op_table/reductions.hpp"
#include "support/op_table/structure.hpp"

using namespace weft;
using namespace weft::table;
using namespace weft::test;

namespace {

constexpr std::array every_dtype{DType::boolean, DType::uint8,   DType::int32,
                                 DType::int64,   DType::float32, DType::float64};

/// A row without its types.
struct Operation {
  Spec spec;
  Array (*call)(const Arrays&);
  std::vector<bool> is_index;
};

Array drawn(const Dims& shape, const Domain& domain, DType dtype, std::minstd_rand& random) {
  const Codec* const elements = detail::visit(dtype, []<class T>(T) { return &codec<T>; });
  Placed placed(*elements, shape, Order::row_major);
  const Memory memory = placed.fill(domain, random);
  return arrays::array_of(placed.values(), dtype);
}

/// About every fourth value becomes one that runtimes tend to treat differently.
Array with_edge_values(const Array& x, std::minstd_rand& random) {
  const Array edges = detail::visit(x.dtype(), []<class T>(T) {
    using Limits = std::numeric_limits<T>;
    const std::array<T, 4> values =
        Limits::has_infinity
            ? std::array<T, 4>{Limits::quiet_NaN(), T(checks::inf), T(-checks::inf), 0}
            : std::array<T, 4>{Limits::max(), Limits::min(), T(-1), 0};
    auto list = zeros<T>({4});
    std::ranges::copy(values, list.data());
    return Array(std::move(list));
  });
  const Array choice = drawn(x.shape(), {0, 16}, DType::int64, random);
  return eval(where(choice < 4, take(edges, choice % 4, 0), x));
}

/// Many applications of one operation, side by side in one graph.
struct Batch {
  void add(const Operation& op, const Case& shapes, DType dtype, bool has_edge_values) {
    const std::string name = detail::join(outputs.size(), " ", name_of(dtype), " ", shapes[0]);
    Arrays operands;
    for (std::size_t k = 0; k < shapes.size(); ++k) {
      const bool is_index = op.is_index[k] || op.spec.name == "one_hot";
      const Array x = drawn(shapes[k], op.spec.domains[k], is_index ? DType::int64 : dtype, random);
      operands.push_back(has_edge_values && !is_index ? with_edge_values(x, random) : x);
    }
    try {
      outputs.emplace(name, op.call(operands));
    } catch (const Error& error) {
      // Not every operation takes every type.
      const std::string message = error.what();
      INFO(message);
      CHECK(message.find(name_of(dtype)) != std::string::npos);
      return;
    }
    for (std::size_t k = 0; k < shapes.size(); ++k)
      inputs.emplace(detail::join(name, " operand ", k), operands[k]);
  }

  Named inputs;
  Named outputs;
  std::minstd_rand random{1};
};

void check_operation(SavedGraphs& saved, const Operation& op) {
  const std::string name(op.spec.name);
  // The largest cases are there for the kernels' threads, and are saved as the small ones are.
  Cases small = op.spec.cases;
  const auto is_large = [](const Case& each) { return each[0].product() > 2000; };
  small.erase(std::remove_if(small.begin() + 1, small.end(), is_large), small.end());

  Batch shapes;
  for (const Case& each : small) {
    shapes.add(op, each, DType::float32, false);
    shapes.add(op, each, DType::int32, false);
  }
  saved.add(name, shapes.inputs, shapes.outputs);

  Batch types;
  for (const DType dtype : every_dtype) types.add(op, op.spec.cases[0], dtype, true);
  saved.add(name + " of edge values", types.inputs, types.outputs);

  Batch reals;
  for (const Case& each : small) reals.add(op, each, DType::float64, false);
  reals.add(op, op.spec.cases[0], DType::float32, false);
  if (reals.outputs.empty() || op.spec.name == "one_hot") return;
  const Named first = renamed(gradients_of(reals.outputs, reals.inputs), "gradient of ");
  Named all_three = renamed(gradients_of(first, reals.inputs), "second gradient of ");
  all_three.insert(first.begin(), first.end());
  all_three.insert(reals.outputs.begin(), reals.outputs.end());
  saved.add(name + " and its gradients", reals.inputs, all_three);

  INFO("the gradients of ", name, " after loading");
  const OnnxModel model = parse_onnx(serialize_onnx(reals.inputs, reals.outputs));
  check_same(renamed(gradients_of(model.graph(reals.inputs), reals.inputs), "gradient of "), first);
}

struct Driver {
  template <class Ts, class F, class... Args>
  void operator()(const Row<Ts, F, Args...>& row) const {
    const auto call = [](const Arrays& inputs) {
      return [&]<std::size_t... Is>(std::index_sequence<Is...>) -> Array {
        return F{}(inputs[Is]...);
      }(std::index_sequence_for<Args...>{});
    };
    check_operation(saved,
                    {row.spec, call, {!std::is_void_v<typename Args::template Type<void>>...}});
  }

  SavedGraphs& saved;
};

}  // namespace

TEST_CASE("saved maps keep their values and gradients") {
  SavedGraphs saved;
  for_each_arithmetic_map(Driver{saved});
  for_each_math_map(Driver{saved});
  for_each_logical_map(Driver{saved});
  saved.check_in_onnx_runtime();
}

TEST_CASE("saved reductions, views and rearrangements keep their values and gradients") {
  SavedGraphs saved;
  for_each_reduction(Driver{saved});
  for_each_view(Driver{saved});
  for_each_rearrangement(Driver{saved});
  saved.check_in_onnx_runtime();
}

TEST_CASE("saved products and network operations keep their values and gradients") {
  SavedGraphs saved;
  for_each_product(Driver{saved});
  for_each_network_operation(Driver{saved});
  saved.check_in_onnx_runtime();
}

TEST_CASE("saved casts saturate, and saved orders know where NaN and the infinities go") {
  SavedGraphs saved;
  std::minstd_rand random(1);
  for (const DType from : every_dtype) {
    const Array x = with_edge_values(drawn({64}, {-300, 300}, from, random), random);
    Named casts;
    for (const DType to : every_dtype) {
      casts.emplace(name_of(to), cast(x, to));
      casts.emplace(detail::join(name_of(to), " of a multiple"), cast(x * 0x1p24, to));
    }
    saved.add(detail::join("casts of ", name_of(from)), {{"x", x}}, casts);
  }
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Array kinds =
        arrays::vector_of({checks::nan, checks::inf, -checks::inf, -checks::inf, 1}, dtype);
    const Array x = eval(take(kinds, drawn({3, 8, 5, 4}, {0, 5}, DType::int64, random), 0));
    saved.add("orders", {{"x", x}},
              {{"top_k", top_k(x, 3, 2).indices},
               {"argsort", argsort(x, 1)},
               {"max", max(x, -1)},
               {"argmax", argmax(x, -1)},
               {"argmin", argmin(x, -1)},
               {"max_pool", max_pool(x, {2, 2}, {.padding = Padding::same()})}});
  }
  saved.check_in_onnx_runtime();
}

TEST_CASE("saved angles, searches and order statistics keep their values") {
  SavedGraphs saved;
  std::minstd_rand random(1);
  const Array x = drawn({5, 7}, {-0.9, 0.9}, DType::float32, random);
  const Array y = drawn({5, 7}, {-3, 3}, DType::float32, random);
  const auto maps = [](const Array& a, const Array& b) -> Named {
    return {{"tan", tan(a)},
            {"asin", asin(a)},
            {"acos", acos(a)},
            {"atan", atan(b)},
            {"sinh", sinh(b)},
            {"cosh", cosh(b)},
            {"asinh", asinh(b)},
            {"acosh", acosh(b + 4.5)},
            {"atanh", atanh(a)},
            {"log2", log2(b + 4)},
            {"log10", log10(b + 4)},
            {"trunc", trunc(b)},
            {"hypot", hypot(a, b)},
            {"atan2", atan2(a, b)},
            {"copysign", copysign(a, b)},
            {"isinf", isinf(b)},
            {"logaddexp", logaddexp(a, b)},
            {"fma", fma(a, b, a)}};
  };
  saved.add_with_gradients("maps", {{"x", x}, {"y", y}}, maps(x, y));
  const Array odd_x = with_edge_values(x, random), odd_y = with_edge_values(y, random);
  saved.add("maps of edge values", {{"x", odd_x}, {"y", odd_y}}, maps(odd_x, odd_y));

  const Array factors(Tensor<float, 2>{{0, 1e30F, 1e30F}, {1e-30F, 1e20F, 1e20F}});
  saved.add("products that stay in range", {{"x", factors}}, {{"y", cumprod(factors, -1)}});

  const Array taps(Tensor<float, 1>{std::numeric_limits<float>::infinity(), 1});
  saved.add("a tap that is not finite", {{"x", x}}, {{"y", convolve(slice(x, 0), taps)}});

  const Array knots = sort(slice(y, 0), 0);
  saved.add_with_gradients("data work", {{"x", x}, {"y", y}},
                           {{"median", median(x, 1)},
                            {"quantile", quantile(x, 0.3)},
                            {"nanmedian", nanmedian(where(y > 2, checks::nan, x), 0)},
                            {"nanmax", nanmax(where(y > 2, checks::nan, x), 0)},
                            {"nanmin", nanmin(where(y > 0, checks::nan, x), 1, keepdims)},
                            {"searchsorted", searchsorted(knots, x)},
                            {"interp", interp(x, knots, slice(y, 1))},
                            {"histogram", histogram(x, 4, -0.5, 0.7).counts},
                            {"convolve", convolve(slice(x, 0), slice(y, 0, range(0, 3)))},
                            {"cumprod", cumprod(y, 1)},
                            {"pad", pad(x, 2, PadMode::reflect)},
                            {"cov", cov(x)}});
  saved.check_in_onnx_runtime();
}

TEST_CASE("every element type is saved as itself") {
  SavedGraphs saved;
  const auto moved = [](const Array& x) { return take(transpose(x), arange(1, 3), 0); };
  const Array counts(reshape(arange<int>(6), {2, 3}) * 25);
  for (const DType dtype :
       {DType::int8, DType::int16, DType::uint16, DType::uint32, DType::uint64, DType::float16}) {
    const Array x = eval(cast(counts, dtype));
    saved.add(std::string(name_of(dtype)), {{"x", x}},
              {{"moved", moved(x)},
               {"wrapped", x * x - x},
               {"real", cast<float>(x)},
               {"diagonal", diagonal(x)}});
  }
  saved.check_in_onnx_runtime();

  // ONNX Runtime gives NumPy none of these.
  for (const DType dtype : {DType::bfloat16, DType::complex64, DType::complex128}) {
    const Array x = eval(cast(counts, dtype)), weights = eval(cast(counts + 1, dtype));
    const Named outputs{{"moved", moved(concatenate(Arrays{x, weights}, 0))}};
    check_same(parse_onnx(serialize_onnx({{"x", x}}, outputs))({{"x", x}}), outputs);
  }
  const Array z = eval(cast(counts, DType::complex64));
  checks::expect_error([&] { serialize_onnx({{"z", z}}, {{"y", z * z}}); }, {"multiply"});
}

TEST_CASE("saved uint64 values have their whole range") {
  const Array pixels(Tensor<std::uint8_t, 2>{{200, 3}, {100, 4}});
  const Array totals = sum(pixels, 0), wrapped = 7 - sum(pixels, 1) * 3;
  const Named outputs{{"wrapped", wrapped},
                      {"quotient", floor_divide(wrapped, totals)},
                      {"rest", wrapped % 1000},
                      {"power", pow(totals, 9)},
                      {"left", left_shift(wrapped, 5)},
                      {"right", right_shift(wrapped, 63)},
                      {"less", totals < wrapped},
                      {"saturated", cast<std::uint64_t>(pixels * 1e17)}};
  const Named inputs{{"pixels", pixels}};
  check_same(parse_onnx(serialize_onnx(inputs, outputs))(inputs), outputs);
}
