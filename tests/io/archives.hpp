#pragma once

#include <doctest/doctest.h>

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>

#include <weft/io/tensor_file.hpp>

namespace weft::test {

/// How many of this process's mappings show the file.
inline int mappings_of(const std::filesystem::path& path) {
  std::ifstream maps("/proc/self/maps");
  REQUIRE(maps.is_open());
  const std::string name = std::filesystem::weakly_canonical(path);
  int count = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find(name) != std::string::npos) ++count;
  }
  return count;
}

/// The message of the Error, if any, from parsing `bytes` and loading every member.
template <class Parser>
doctest::String error_from_bytes(Parser parse, const std::string& bytes) {
  try {
    detail::load_all<Array>(TensorFile(parse(detail::open_bytes("x", bytes))));
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

/// Every shorter file is refused, and a damaged one either loads or throws an Error.
template <class Parser>
void check_damage(Parser parse, const std::string& whole) {
  REQUIRE(error_from_bytes(parse, whole) == "");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK(error_from_bytes(parse, whole.substr(0, size)) == doctest::Contains("x: truncated"));
  }
  std::mt19937 random(0);
  for (int trial = 0; trial < 3000; ++trial) {
    std::string damaged = whole;
    for (int i = 0; i <= trial % 3; ++i)
      damaged[random() % whole.size()] = static_cast<char>(random());
    const std::string error = error_from_bytes(parse, damaged).c_str();
    CHECK((error.empty() || error.starts_with("x: ")));
  }
}

}  // namespace weft::test
