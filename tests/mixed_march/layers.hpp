#pragma once

#include <cstddef>

#include <weft/core/tensor.hpp>

/// layers.cpp, as it was built for one instruction set.
struct Layers {
  std::size_t register_bytes;
  weft::Tensor<float, 2> (*apply)(const weft::Tensor<float, 2>& x);
};

extern const Layers baseline_layers;
extern const Layers native_layers;
