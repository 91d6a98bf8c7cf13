#pragma once

#include <filesystem>
#include <random>
#include <string>
#include <utility>

#include <weft/io.hpp>
#include <weft/tiled.hpp>

#include "job.hpp"
#include "options.hpp"

namespace weft_sim {

inline weft::Array noise(const weft::Dims& shape, float limit, std::minstd_rand& random) {
  auto values = weft::zeros<float>({shape.product()});
  for (float& value : values) value = limit * (static_cast<float>(random() % 2001) / 1000 - 1);
  return eval(reshape(weft::Array(std::move(values)), shape));
}

/// A small convolutional classifier with random weights, whose result is checked on the CPU.
inline Workload built_in_workload(const Options& options) {
  using namespace weft;
  std::minstd_rand random;
  const Array images = noise({4, 32, 32, 3}, 1, random);
  const Arrays weights{noise({3, 3, 3, 32}, 0.5F, random), noise({3, 3, 32, 64}, 0.1F, random),
                       noise({3, 3, 64, 64}, 0.1F, random), noise({64, 10}, 0.5F, random)};
  const auto network = [weights](const Arrays& inputs) -> Arrays {
    Array x = relu(conv2d(inputs[0], weights[0], {.padding = Padding::same()}));
    x = relu(conv2d(x, weights[1], {.strides = {2, 2}, .padding = Padding::same()}));
    x = relu(conv2d(x, weights[2], {.padding = Padding::same()}) + x);
    return {softmax(matmul(mean(x, {1, 2}), weights[3]), -1)};
  };
  const auto deliver = [=, folder = std::filesystem::path(options.output)](const Arrays& outputs) {
    if (!(item<float>(max(abs(outputs[0] - network({images})[0]))) < 1e-4F))
      throw Error("the simulator's result differs from the CPU's");
    if (!folder.empty()) {
      std::filesystem::create_directories(folder);
      save_npy(folder / "probabilities.npy", outputs[0]);
    }
    return detail::join("probabilities: float32 ", outputs[0].shape(), ", as on the CPU\n");
  };
  const auto compile = [=](const tiled::Chip& chip) -> Job {
    return {tiled::compile(network, {{"images", images.dtype(), images.shape()}}, chip,
                           {options.timing_only, options.element_bytes, {"probabilities"}}),
            {images},
            deliver};
  };
  return {"built-in network", compile};
}

}  // namespace weft_sim
