#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <string>

#include "io/scratch_folder.hpp"

namespace weft::test {

/// Runs a script in `folder`, with NumPy as `np`. A missing Python or package fails the test.
inline void run_python(const ScratchFolder& folder, const std::string& script) {
  const char* const chosen = std::getenv("WEFT_TEST_PYTHON");
  const std::string python = chosen != nullptr ? chosen : "python3";
  folder.write("script.py", "import glob, numpy as np\n" + script);
  const std::string command = "cd '" + folder.path().string() + "' && '" + python + "' script.py";
  INFO("WEFT_TEST_PYTHON must name a Python that has numpy, safetensors and ml_dtypes");
  REQUIRE(std::system(command.c_str()) == 0);
}

}  // namespace weft::test
