#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/graph.hpp>

// Custom operators over float32, as a user would write them.
namespace weft::arrays {

using Specs = std::vector<ArraySpec>;
using InputSpecs = std::span<const ArraySpec>;
using CustomInputs = std::span<const CustomInput>;
using CustomOutputs = std::span<CustomOutput>;
using Log = std::vector<std::string>;

/// factor * x, with equality, a hash, a gradient and a saved form.
struct Scale {
  static constexpr std::string_view name = "scale";
  static constexpr std::size_t input_count = 1;

  Specs infer(InputSpecs inputs) const { return {inputs[0]}; }
  void run(CustomInputs inputs, CustomOutputs outputs) const {
    std::ranges::transform(inputs[0].span<float>(), outputs[0].span<float>().begin(),
                           [&](float x) { return static_cast<float>(factor) * x; });
  }
  Gradients gradient(const Arrays& /*inputs*/, const Arrays& /*outputs*/,
                     const Gradients& incoming) const {
    const std::optional<Array>& given = incoming[0];
    return {given ? std::optional(*given * factor) : std::nullopt};
  }
  SavedOperator save() const { return {"test.scale", {static_cast<std::byte>(factor)}}; }
  std::size_t hash() const { return static_cast<std::size_t>(factor % 2); }
  friend bool operator==(const Scale&, const Scale&) = default;

  int factor;
};

/// a + b and a - b. It logs its hooks and the outputs that it fills.
struct SumAndDifference {
  static constexpr std::string_view name = "sum_and_difference";

  Specs infer(InputSpecs inputs) const { return {inputs[0], inputs[0]}; }
  void run(CustomInputs inputs, CustomOutputs outputs) const {
    for (std::size_t k = 0; k < 2; ++k) {
      if (!outputs[k].is_used()) continue;
      log->push_back("run " + std::to_string(k));
      std::ranges::transform(inputs[0].span<float>(), inputs[1].span<float>(),
                             outputs[k].span<float>().begin(),
                             [&](float a, float b) { return k == 0 ? a + b : a - b; });
    }
  }
  void on_compiled(std::span<const std::size_t> used) const {
    std::string line = "compiled";
    for (const std::size_t k : used) line += " " + std::to_string(k);
    log->push_back(line);
  }
  void on_released() const { log->emplace_back("released"); }

  Log* log;
};

/// Has no inputs. Each run gives the next number and its negative.
struct Counter {
  static constexpr std::string_view name = "counter";
  static constexpr bool stateful = true;

  Specs infer(InputSpecs /*inputs*/) const { return {{DType::float32}, {DType::float32}}; }
  void run(CustomInputs /*inputs*/, CustomOutputs outputs) {
    ++*runs;
    outputs[0].span<float>()[0] = ++count;
    outputs[1].span<float>()[0] = -count;
  }
  friend bool operator==(const Counter&, const Counter&) = default;

  int* runs;
  float count = 0;
};

/// The flat positions of the values that are not zero.
struct Nonzero {
  static constexpr std::string_view name = "nonzero";

  Specs infer(InputSpecs /*inputs*/) const {
    return {{.dtype = DType::int64, .shape_known = false}};
  }
  void run(CustomInputs inputs, CustomOutputs outputs) const {
    const std::span<const float> x = inputs[0].span<float>();
    outputs[0].resize({std::ranges::count_if(x, [](float value) { return value != 0; })});
    auto next = outputs[0].span<std::int64_t>().begin();
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (x[i] != 0) *next++ = static_cast<std::int64_t>(i);
    }
  }
};

/// Whatever a test needs once.
struct Scripted {
  Specs infer(InputSpecs /*inputs*/) const { return results; }
  void run(CustomInputs inputs, CustomOutputs outputs) const { body(inputs, outputs); }

  std::string name;
  Specs results;
  std::function<void(CustomInputs, CustomOutputs)> body;
};

}  // namespace weft::arrays
