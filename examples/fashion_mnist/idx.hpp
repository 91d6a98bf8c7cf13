#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include <weft/core/tensor.hpp>

inline constexpr weft::Index image_size = 28;
inline constexpr weft::Index class_count = 10;

struct Dataset {
  weft::Tensor<std::uint8_t, 4> images;  // (n, 28, 28, 1)
  weft::Tensor<std::uint8_t, 1> labels;  // (n,), each below class_count
};

/// Reads PREFIX-images-idx3-ubyte and PREFIX-labels-idx1-ubyte, each plain or with .gz added.
/// Whatever is wrong with them, the exception says in one line.
Dataset read_dataset(const std::filesystem::path& folder, const std::string& prefix);
