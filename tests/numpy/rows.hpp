#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/graph.hpp>

// A row is a NumPy expression beside its spelling in weft. It runs on Arrays for many types, shapes
// and layouts, and on Tensors for the one choice of types that it names.
namespace numpy_rows {

using namespace weft;

// Sets of types, in NumPy's letters.
inline constexpr std::string_view floats = "efd";
inline constexpr std::string_view inexact = "efdFD";
inline constexpr std::string_view reals = "?bBhHiIlLefd";
inline constexpr std::string_view integers = "bBhHiIlL";
inline constexpr std::string_view numbers = "bBhHiIlLefdFD";
inline constexpr std::string_view every_type = "?bBhHiIlLefdFD";
inline constexpr std::string_view wide_reals = "ilfd";
inline constexpr std::string_view wide_numbers = "ilfdFD";

enum class Gradient : unsigned char { checked, unchecked };

struct Spec {
  std::string_view family;  // Of operands, in cases.py.
  std::string_view types;
  std::string_view numpy;
  Gradient gradient = Gradient::checked;
};

struct Row {
  Spec spec;
  std::function<Arrays(const Arrays&)> on_arrays;
  /// Gives nothing for operands of other types than its own.
  std::function<std::optional<Arrays>(const Arrays&)> on_tensors;
};

/// Checks values, types, shapes and refusals against NumPy, and gradients against differences.
void compare(const std::vector<Row>& rows);

/// Each typed statement takes the compiler a second, so most are left to `./run long`.
#ifdef WEFT_LONG_TESTS
inline constexpr bool is_long_run = true;
#else
inline constexpr bool is_long_run = false;
#endif

template <class X>
void append(Arrays& list, const X& result) {
  if constexpr (std::same_as<X, Array>) {
    list.push_back(result);
  } else if constexpr (Operand<X>) {
    list.emplace_back(eval(result));
  } else if constexpr (requires { std::tuple_size<X>::value; }) {
    std::apply([&](const auto&... each) { (append(list, each), ...); }, result);
  } else {
    for (const auto& each : result) append(list, each);
  }
}

/// Typed results are evaluated, on their own tier.
template <class X>
Arrays listed(const X& results) {
  Arrays list;
  append(list, results);
  return list;
}

template <bool IsTyped, class... Tensors, class F, std::size_t... Is>
Row make_row(const Spec& spec, F f, std::index_sequence<Is...> /*operands*/) {
  Row row{spec, [f](const Arrays& x) { return listed(f(x[Is]...)); }, nullptr};
  if constexpr (IsTyped) {
    row.on_tensors = [f](const Arrays& x) -> std::optional<Arrays> {
      if (((x[Is].dtype() != dtype_for<typename Tensors::value_type> ||
            x[Is].rank() != Tensors::rank) ||
           ...))
        return std::nullopt;
      const std::tuple<Tensors...> tensors{
          x[Is].template to<typename Tensors::value_type, Tensors::rank>()...};
      return listed(std::apply(f, tensors));
    };
  }
  return row;
}

template <class... Tensors, class F>
Row row(const Spec& spec, F f) {
  return make_row<is_long_run, Tensors...>(spec, f, std::index_sequence_for<Tensors...>{});
}

/// A row that runs on Tensors in every test run.
template <class... Tensors, class F>
Row key_row(const Spec& spec, F f) {
  return make_row<true, Tensors...>(spec, f, std::index_sequence_for<Tensors...>{});
}

using Vector = Tensor<double, 1>;
using Matrix = Tensor<double, 2>;
using Stack = Tensor<double, 3>;
using ComplexVector = Tensor<std::complex<double>, 1>;
using ComplexMatrix = Tensor<std::complex<double>, 2>;

}  // namespace numpy_rows
