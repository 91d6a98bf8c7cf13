#include "workloads.hpp"

#include <functional>
#include <numeric>
#include <random>

namespace bench {

const std::vector<Workload>& all_workloads() {
  const auto four_vectors = [](const char* name, Index n) {
    return Workload{name, {{n}, {n}, {n}, {n}}, {n}};
  };
  const Extents matrix{1024, 1024};
  const Extents row{1024};

  static const std::vector<Workload> workloads{
      // a * b + c * d - a
      four_vectors("arith_16", 16),
      four_vectors("arith_2k", 2048),
      four_vectors("arith_16m", 1 << 24),
      // sigmoid(a) * b + sigmoid(c) * tanh(d)
      four_vectors("lstm_gate", 1 << 16),
      // sum(square(a - b)). A side that adds a million floats in order loses several digits.
      {"sq_distance", {{1 << 20}, {1 << 20}}, {}, 3e-3},
      {"bias_relu", {matrix, row}, matrix},
      {"column_sum", {matrix}, row},
      {"softmax", {matrix}, matrix},
      {.name = "softmax_spelled", .inputs = {matrix}, .output = matrix, .named_form = "softmax"},
      // x, gain, bias
      {"layer_norm", {matrix, row, row}, matrix},
      {.name = "layer_norm_spelled",
       .inputs = {matrix, row, row},
       .output = matrix,
       .named_form = "layer_norm"},
      // The mean of each inner cell and its four neighbours.
      {"stencil", {matrix}, matrix},
      {"add_transposed", {{2048, 2048}, {2048, 2048}}, {2048, 2048}},
      // The gradient, the parameters, the first moment and the root of the second.
      four_vectors("adam", 1 << 22),
      // c += dot(a, b)
      {"gemm_1024", {matrix, matrix, matrix}, matrix},
      // c = dot(a, b)
      {"gemm_16", {{16, 16}, {16, 16}}, {16, 16}},
      // dot(dot(a, b), v)
      {"chain", {matrix, matrix, row}, row},
      // relu(dot(x, w) + b)
      {"dense_relu", {{4096, 64}, {64, 256}, {256}}, {4096, 256}},
      {"conv_small", {{128, 10, 10, 3}, {10, 10, 3, 10}}, {128, 10, 10, 10}},
      {"conv_3x3", {{8, 56, 56, 64}, {3, 3, 64, 64}}, {8, 56, 56, 64}},
      {"conv_stem", {{4, 224, 224, 3}, {7, 7, 3, 64}}, {4, 112, 112, 64}},
  };
  return workloads;
}

std::vector<Input> make_inputs(const Workload& workload) {
  std::mt19937 engine(1);
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<Input> inputs;
  for (const Extents& shape : workload.inputs) {
    inputs.push_back({shape, Buffer(element_count(shape))});
    for (float& value : inputs.back().values) value = uniform(engine);
  }
  return inputs;
}

Index element_count(const Extents& shape) {
  return std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies());
}

Convolution::Convolution(const Workload& workload)
    : images(workload.inputs[0][0]),
      size(workload.inputs[0][1]),
      channels(workload.inputs[0][3]),
      taps(workload.inputs[1][0]),
      filters(workload.inputs[1][3]),
      output_size(workload.output[1]),
      stride(size / output_size),
      pad_before((taps - stride) / 2),
      pad_after(taps - stride - pad_before) {}

}  // namespace bench
