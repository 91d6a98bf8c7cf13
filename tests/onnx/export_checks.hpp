#pragma once

#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include <weft/onnx.hpp>

#include "graph/arrays.hpp"
#include "io/scratch_folder.hpp"

namespace weft::test {

using Named = OnnxModel::Named;

inline Arrays arrays_in(const Named& named) {
  Arrays list;
  for (const auto& [name, array] : named) list.push_back(array);
  return list;
}

inline bool is_floating(const Array& x) { return detail::category(x.dtype()) == 2; }

inline std::string bytes_of(const Array& x) {
  const void* const address = detail::graph::evaluated(detail::graph::Handle::node(x)).address;
  const auto* const first = static_cast<const char*>(address);
  return {first, first + x.size() * detail::info_of(x.dtype()).size};
}

/// Integers must be equal. Floats may differ by rounding, since loops may be fused differently.
inline std::string difference(const Array& got, const Array& want) {
  if (got.dtype() != want.dtype()) return detail::join("its type is ", name_of(got.dtype()));
  if (got.shape() == want.shape() && bytes_of(got) == bytes_of(want)) return {};
  const std::string found = checks::difference(arrays::values_in(got), arrays::values_in(want),
                                               want.dtype() == DType::float32 ? 1e-5 : 1e-13);
  return found.empty() && !is_floating(want) ? "its last bits differ" : found;
}

inline void check_same(const Named& got, const Named& want) {
  REQUIRE(got.size() == want.size());
  eval(arrays_in(got));
  eval(arrays_in(want));
  for (const auto& entry : want) {
    INFO(entry.first);
    CHECK(difference(got.at(entry.first), entry.second) == checks::no_difference);
  }
}

/// Under the names of the floating inputs. The loss depends on every floating output, with a slope
/// that varies but is bounded, so that rounding errors do not grow.
inline Named gradients_of(const Named& outputs, const Named& inputs) {
  Array loss(0.0);
  for (const Array& output : arrays_in(outputs)) {
    if (is_floating(output)) loss = loss + sum(sqrt(1 + square(output - 0.3)));
  }
  Named floating = inputs;
  std::erase_if(floating, [](const auto& entry) { return !is_floating(entry.second); });
  const Arrays gradients = grad(loss, arrays_in(floating), {.allow_unused = true});
  auto next = gradients.begin();
  for (auto& [name, array] : floating) array = *next++;
  return floating;
}

inline Named renamed(const Named& arrays, const std::string& prefix) {
  Named result;
  for (const auto& [name, array] : arrays) result.emplace(prefix + name, array);
  return result;
}

/// The quoted path of a script beside this file.
inline std::string script_named(const std::string& name) {
  return "'" + std::filesystem::absolute(__FILE__).replace_filename(name).native() + "'";
}

/// Runs Python in `folder`.
inline void run_script(const ScratchFolder& folder, const std::string& arguments) {
  const char* const chosen = std::getenv("WEFT_TEST_PYTHON");
  const std::string command = detail::join("cd '", folder.path().native(), "' && '",
                                           chosen != nullptr ? chosen : "python3", "' ", arguments);
  INFO("WEFT_TEST_PYTHON must name a Python that has onnx and onnxruntime");
  REQUIRE(std::system(command.c_str()) == 0);
}

/// Saves graphs, and compares them with what comes back and with what ONNX Runtime makes of them.
class SavedGraphs {
 public:
  /// Checks the values after loading, and keeps the file for ONNX Runtime.
  OnnxModel add(const std::string& name, const Named& inputs, const Named& outputs) {
    INFO(name);
    const std::string stem = detail::join(count_++, " ", name);
    const std::vector<std::byte> bytes = serialize_onnx(inputs, outputs);
    folder_.write(stem + ".onnx", {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    std::string values;
    for (const Named* ports : {&inputs, &outputs}) {
      for (const Array& array : eval(arrays_in(*ports))) values += bytes_of(array);
    }
    folder_.write(stem + ".values", values);
    OnnxModel model = parse_onnx(bytes);
    check_same(model(inputs), outputs);
    return model;
  }

  /// Also saves the gradients, and checks that the loaded graph gives the same ones.
  void add_with_gradients(const std::string& name, const Named& inputs, const Named& outputs) {
    const Named gradients = gradients_of(outputs, inputs);
    const OnnxModel model = add(name, inputs, outputs);
    INFO("the gradients of ", name, " after loading");
    check_same(gradients_of(model.graph(inputs), inputs), gradients);
    Named both = renamed(gradients, "gradient of ");
    both.insert(outputs.begin(), outputs.end());
    add("the gradients of " + name, inputs, both);
  }

  void check_in_onnx_runtime() const {
    run_script(folder_, script_named("run_exported.py") + " .");
  }

 private:
  ScratchFolder folder_;
  int count_ = 0;
};

}  // namespace weft::test
