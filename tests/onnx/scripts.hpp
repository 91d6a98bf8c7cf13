#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "io/scratch_folder.hpp"

namespace weft::test {

/// Runs a script that lies beside this file, with the folder as its argument.
inline void run_script(const std::string& name, const ScratchFolder& folder) {
  const char* const chosen = std::getenv("WEFT_TEST_PYTHON");
  const std::filesystem::path script = std::filesystem::path(__FILE__).parent_path() / name;
  const std::string command = "'" + std::string(chosen != nullptr ? chosen : "python3") + "' -B '" +
                              script.string() + "' '" + folder.path().string() + "'";
  INFO("WEFT_TEST_PYTHON must name a Python that has numpy, onnx and onnxruntime");
  REQUIRE(std::system(command.c_str()) == 0);
}

}  // namespace weft::test
