#include <algorithm>
#include <cmath>
#include <complex>
#include <filesystem>
#include <map>
#include <sstream>
#include <string>

#include <doctest/doctest.h>

#include <weft/io/npz.hpp>

#include "numpy/rows.hpp"
#include "onnx/scripts.hpp"

namespace numpy_rows {
namespace {

using detail::join;
using Complex = std::complex<double>;

template <class T>
Tensor<T, 1> values_of(const Array& x) {
  return ravel(cast<T>(x)).template to<T, 1>();
}

double tolerance_of(DType dtype) {
  const DType real = detail::dtypes_by<detail::RealOf>[dtype];
  return real == DType::float16 ? 8e-3 : real == DType::float32 ? 2e-5 : 1e-12;
}

/// Errors are relative to the expected value, or to the middling one where that is larger.
std::string difference(const Array& actual, const Array& expected) {
  if (actual.dtype() != expected.dtype())
    return join(name_of(actual.dtype()), " for ", name_of(expected.dtype()));
  if (actual.shape() != expected.shape())
    return join("shape ", actual.shape(), " for ", expected.shape());
  std::ostringstream text;
  if (!detail::is_inexact(actual.dtype())) {
    if (std::ranges::equal(values_of<std::int64_t>(actual), values_of<std::int64_t>(expected)))
      return "";
    text << actual << " for " << expected;
    return text.str();
  }
  const auto got = values_of<Complex>(actual), wanted = values_of<Complex>(expected);
  std::vector<double> sizes{0};
  for (const Complex z : wanted) {
    if (std::abs(z) > 0 && std::abs(z) < 1e3) sizes.push_back(std::abs(z));
  }
  std::ranges::sort(sizes);
  for (Index i = 0; i < got.size(); ++i) {
    const auto is_nan = [](Complex z) { return z != z; };
    const double bound =
        tolerance_of(actual.dtype()) * std::max(std::abs(wanted(i)), sizes[sizes.size() / 2]);
    if (got(i) == wanted(i) || (is_nan(got(i)) && is_nan(wanted(i)))) continue;
    if (std::isfinite(bound) && std::abs(got(i) - wanted(i)) <= bound) continue;
    text.precision(17);
    text << "element " << i << " is " << got(i) << " for " << wanted(i);
    break;
  }
  return text.str();
}

std::string outcome(const std::function<Arrays()>& compute, const Arrays& expected) {
  Arrays actual;
  try {
    actual = eval(compute());
  } catch (const Error& error) {
    return expected.empty() ? "" : error.what();
  }
  if (actual.size() != expected.size())
    return join(actual.size(), " results for ", expected.size());
  for (std::size_t k = 0; k < actual.size(); ++k) {
    if (std::string found = difference(actual[k], expected[k]); !found.empty())
      return join("result ", k, ": ", found);
  }
  return "";
}

/// The same values in memory that is reversed or transposed.
Arrays laid_out(Arrays operands, std::size_t variant) {
  for (Array& x : operands) {
    if (variant % 3 == 1) x = flip(eval(flip(x)));
    if (variant % 3 == 2) x = transpose(eval(transpose(x)));
  }
  return operands;
}

/// Complex operands are differentiated through their parts.
std::string gradient_fault(const Row& row, const Arrays& operands) {
  Arrays parts;
  for (const Array& x : operands) {
    parts.push_back(eval(real(x)));
    if (detail::is_complex(x.dtype())) parts.push_back(eval(imag(x)));
  }
  const std::function<Array(const Arrays&)> f = [&](const Arrays& given) {
    Arrays whole;
    auto next = given.begin();
    for (const Array& x : operands) {
      whole.push_back(*next++);
      if (detail::is_complex(x.dtype())) whole.back() = whole.back() + Complex(0, 1) * *next++;
    }
    Arrays results = row.on_arrays(whole);
    for (Array& result : results) result = ravel(where(isfinite(result), result, 0));
    return concatenate(results);
  };
  return check_grad(f, parts, {.tolerance = 1e-5}).failure;
}

void compare_row(const Row& row, const std::map<std::string, Array>& cases, std::size_t number) {
  const auto members = [&](std::size_t index, const char* role) {
    Arrays found;
    for (auto at = cases.end();
         (at = cases.find(join(number, " ", index, " ", role, found.size()))) != cases.end();)
      found.push_back(at->second);
    return found;
  };
  bool has_run_typed = false;
  std::map<DType, int> gradients_checked;
  REQUIRE(!members(0, "in").empty());
  for (std::size_t index = 0; !members(index, "in").empty(); ++index) {
    const Arrays operands = members(index, "in"), expected = members(index, "out");
    std::string label(row.spec.numpy);
    for (const Array& x : operands) label += join("; ", name_of(x.dtype()), x.shape());
    INFO(label);
    CHECK(outcome([&] { return row.on_arrays(laid_out(operands, index)); }, expected) == "");

    bool suits = row.on_tensors != nullptr;
    const auto typed = [&] {
      const std::optional<Arrays> results = row.on_tensors(operands);
      suits = results.has_value();
      return results.value_or(Arrays());
    };
    const std::string typed_outcome = suits ? outcome(typed, expected) : "";
    if (suits) CHECK_MESSAGE(typed_outcome == "", "on Tensors");
    has_run_typed = has_run_typed || suits;

    // The first case of each family is small and smooth, and in some the second is its other half.
    const DType type = operands[0].dtype();
    const int wanted = row.spec.family == "oblong" || row.spec.family == "fit" ? 2 : 1;
    if (row.spec.gradient == Gradient::checked &&
        detail::dtypes_by<detail::RealOf>[type] == DType::float64 &&
        gradients_checked[type]++ < wanted && !expected.empty()) {
      CHECK(gradient_fault(row, operands) == "");
    }
  }
  CHECK_MESSAGE(has_run_typed == (row.on_tensors != nullptr), row.spec.numpy);
}

}  // namespace

void compare(const std::vector<Row>& rows) {
  const test::ScratchFolder folder;
  std::string list;
  for (const Row& row : rows)
    list += join(row.spec.family, ";", row.spec.types, ";", row.spec.numpy, "\n");
  folder.write("rows.txt", list);
  test::run_script("../numpy/cases.py", folder);
  const std::map<std::string, Array> cases = load_npz(folder / "cases.npz");
  for (std::size_t number = 0; number < rows.size(); ++number)
    compare_row(rows[number], cases, number);
}

}  // namespace numpy_rows
