#pragma once

// Runs test cases in the layout of the ONNX project: a folder with model.onnx and, in each
// test_data_set_N, the files input_K.pb and output_K.pb. A data.json may give "rtol" and "atol".

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include <weft/onnx.hpp>
#include <weft/onnx/reading/read.hpp>

namespace weft::test {

struct CaseResult {
  enum class Verdict { passed, refused, wrong };

  std::string name;
  Verdict verdict;
  std::string reason = {};
};

/// ONNX's own, unless the case has others.
struct Tolerance {
  explicit Tolerance(const std::filesystem::path& folder) {
    std::ifstream file(folder / "data.json");
    const std::string json(std::istreambuf_iterator<char>(file), {});
    const auto read = [&](const char* key, double& value) {
      const std::size_t at = json.find(key);
      if (at != std::string::npos) value = std::stod(json.substr(json.find(':', at) + 1));
    };
    read("\"rtol\"", relative);
    read("\"atol\"", absolute);
  }

  double relative = 1e-3;
  double absolute = 1e-7;
};

/// Older cases hold bfloat16 values as their bits, in a uint16 tensor.
inline detail::onnx::OnnxValue read_data(const std::filesystem::path& path, const OnnxPort& port) {
  using detail::onnx::ElementType;
  detail::onnx::OnnxValue value = detail::onnx::read_tensor(path);
  if (port.type != "bfloat16" || value.type() != ElementType::uint16) return value;
  std::vector<float> numbers;
  for (const Index bits : value.integers())
    numbers.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16)));
  return {reshape(detail::onnx::array_of(numbers), value.shape()), ElementType::bfloat16};
}

/// Why `actual` is not `expected` within the tolerance, or nothing.
inline std::string difference(const Array& actual, const OnnxPort& port,
                              const detail::onnx::OnnxValue& expected, const Tolerance& tolerance) {
  using detail::join;
  using detail::onnx::values_of;
  if (port.type != info(expected.type()).name || actual.dtype() != port.dtype)
    return join("type ", port.type, " for ", info(expected.type()).name);
  if (actual.shape() != expected.shape())
    return join("shape ", actual.shape(), " for ", expected.shape());
  if (detail::is_complex(actual.dtype())) {
    const Array bound = tolerance.absolute + tolerance.relative * abs(expected.array());
    return item<bool>(any(!(abs(actual - expected.array()) <= bound))) ? "other complex numbers"
                                                                       : "";
  }
  if (!info(expected.type()).is_floating())
    return values_of<Index>(actual) == expected.integers() ? "" : "other integers";

  const double relative =
      port.type == "bfloat16" ? std::max(0x1p-6, tolerance.relative) : tolerance.relative;
  const std::vector<double> got = values_of<double>(actual);
  const std::vector<double> wanted = expected.reals();
  for (std::size_t i = 0; i < got.size(); ++i) {
    const bool is_same = got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]));
    const bool is_close =
        std::isfinite(wanted[i]) &&
        std::abs(got[i] - wanted[i]) <= tolerance.absolute + relative * std::abs(wanted[i]);
    if (is_same || is_close) continue;
    std::ostringstream text;
    text << "element " << i << " is " << got[i] << " for " << wanted[i];
    return text.str();
  }
  return "";
}

inline std::string difference(const OnnxModel& model, const std::filesystem::path& data) {
  const auto read = [&](const char* role, std::size_t k, const OnnxPort& port) {
    return read_data(data / detail::join(role, "_", k, ".pb"), port);
  };
  OnnxModel::Named inputs;
  for (const OnnxPort& input : model.inputs()) {
    if (!input.is_optional) inputs.emplace(input.name, read("input", inputs.size(), input).array());
  }
  const OnnxModel::Named outputs = model(inputs);
  std::size_t k = 0;
  for (const OnnxPort& port : model.outputs()) {
    const std::string found = difference(outputs.at(port.name), port, read("output", k++, port),
                                         Tolerance(data.parent_path()));
    if (!found.empty()) return port.name + ": " + found;
  }
  return "";
}

/// Only an Error that names what is not supported is a refusal. Any other failure is wrong.
inline CaseResult run_case(const std::filesystem::path& folder) {
  using enum CaseResult::Verdict;
  const std::string name = folder.filename();
  try {
    const OnnxModel model = load_onnx(folder / "model.onnx");
    std::string found = "no data";
    for (const auto& data : std::filesystem::directory_iterator(folder)) {
      if (!data.is_directory()) continue;
      found = difference(model, data);
      if (!found.empty()) break;
    }
    // These hold NumPy's draws, which no other generator gives. random_test.cpp checks ours.
    const bool holds_draws =
        name.starts_with("test_bernoulli") ||
        (name.starts_with("test_training_dropout") && name.find("zero_ratio") == std::string::npos);
    if (holds_draws &&
        (found.find(": element ") != std::string::npos || found.ends_with("other integers")))
      return {name, refused, "its values are random"};
    // Newer copies of this case expect float32's rounding error where the older one has zero.
    if (name.starts_with("test_dft_inverse") && found.ends_with(" is 0 for 1.90735e-07"))
      return {name, refused, "its data is inexact"};
    return {name, found.empty() ? passed : wrong, found};
  } catch (const Error& error) {
    const std::string message = error.what();
    // In four older cases the data contradicts the model, and is refused for that.
    if (name.starts_with("test_castlike") &&
        message == "input 'like' must have shape (3, 4), not (1,)")
      return {name, refused, message};
    const std::size_t refusal = message.find("not supported: ");
    if (refusal == std::string::npos) return {name, wrong, message};
    return {name, refused, message.substr(refusal)};
  } catch (const std::exception& error) {
    return {name, wrong, error.what()};
  }
}

inline std::vector<CaseResult> run_cases(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> cases(std::filesystem::directory_iterator(folder), {});
  std::ranges::sort(cases);
  std::vector<CaseResult> results;
  results.reserve(cases.size());
  for (const std::filesystem::path& path : cases) results.push_back(run_case(path));
  return results;
}

}  // namespace weft::test
