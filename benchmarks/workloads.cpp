#include "workloads.hpp"

#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <utility>

namespace bench {
namespace {

/// Whole labels, and weights scaled so that the logits start small.
void prepare_training(std::vector<Input>& inputs, std::mt19937& engine) {
  const Index classes = inputs.back().shape[0];
  for (float& label : inputs[1].values) label = static_cast<float>(engine() % classes);
  for (std::size_t weights = 2; weights < inputs.size(); weights += 2) {
    const Index fan_in = element_count(inputs[weights].shape) / inputs[weights].shape.back();
    for (const std::size_t i : {weights, weights + 1}) {
      for (float& value : inputs[i].values) value /= std::sqrt(static_cast<float>(fan_in));
    }
  }
}

/// The inputs are a batch, its labels, and then the weights and the bias of each layer.
Workload training_step(const char* name, std::vector<Extents> inputs) {
  return {.name = name,
          .inputs = std::move(inputs),
          .output = {checked_steps},
          .tolerance = 1e-3,
          .prepare = prepare_training};
}

/// Each example is one random tree, written as 0 for a shift and 1 for a reduce.
void prepare_stack(std::vector<Input>& inputs, std::mt19937& engine) {
  const Index steps = inputs[0].shape[0], batch = inputs[0].shape[1];
  for (Index example = 0; example < batch; ++example) {
    Index depth = 0;
    for (Index t = 0; t < steps; ++t) {
      const bool reduces = depth >= 2 && (depth > steps - t || engine() % 2 == 0);
      inputs[0].values[t * batch + example] = reduces ? 1 : 0;
      depth += reduces ? -1 : 1;
    }
  }
  inputs[2].values[0] = 0.5F;
}

/// From transitions, x and c: a shift pushes c * x, and a reduce c * (left + right). The results
/// are the sum of all that was pushed, and its gradient with respect to c.
Workload thin_stack(const char* name, Index steps, const char* named_form = "") {
  return {.name = name,
          .inputs = {{steps, 64}, {steps, 64, 128}, {}},
          .output = {},
          .tolerance = 1e-3,
          .named_form = named_form,
          .prepare = prepare_stack};
}

/// Tokens, a mask that hides the last eighth of them, and the sentence that each belongs to.
void prepare_tokens(std::vector<Input>& inputs, std::mt19937& engine) {
  const Index length = inputs[0].shape[1];
  for (Index i = 0; i < length; ++i) {
    inputs[0].values[i] = static_cast<float>(engine() % 30522);
    inputs[1].values[i] = i < length * 7 / 8 ? 1 : 0;
    inputs[2].values[i] = i < length / 2 ? 0 : 1;
  }
}

Workload with_products(double multiply_adds, Workload workload) {
  workload.multiply_adds = multiply_adds;
  return workload;
}

Workload convolution(const char* name, Extents images, const Extents& filters,
                     const Extents& output) {
  return with_products(
      static_cast<double>(element_count(output) * filters[0] * filters[1] * filters[2]),
      {name, {std::move(images), filters}, output});
}

}  // namespace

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
      {.name = "lstm_gate_graph",
       .inputs = std::vector<Extents>(4, {1 << 16}),
       .output = {1 << 16},
       .named_form = "lstm_gate"},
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
      with_products(1024.0 * 1024 * 1024, {"gemm_1024", {matrix, matrix, matrix}, matrix}),
      // c = dot(a, b)
      with_products(16 * 16 * 16, {"gemm_16", {{16, 16}, {16, 16}}, {16, 16}}),
      // dot(dot(a, b), v)
      {"chain", {matrix, matrix, row}, row},
      // relu(dot(x, w) + b)
      with_products(4096 * 64 * 256, {"dense_relu", {{4096, 64}, {64, 256}, {256}}, {4096, 256}}),
      convolution("conv_small", {128, 10, 10, 3}, {10, 10, 3, 10}, {128, 10, 10, 10}),
      convolution("conv_3x3", {8, 56, 56, 64}, {3, 3, 64, 64}, {8, 56, 56, 64}),
      convolution("conv_stem", {4, 224, 224, 3}, {7, 7, 3, 64}, {4, 112, 112, 64}),
      // Cross-entropy, its gradients and Adam, for two dense layers with relu between them.
      with_products(
          128 * (2 * 784 * 256 + 3 * 256 * 10),
          training_step("mlp_step", {{128, 784}, {128}, {784, 256}, {256}, {256, 10}, {10}})),
      // The same for two of (SAME convolution, relu, 2x2 max-pool) and a dense layer.
      with_products(128.0 * (2 * 784 * 9 * 32 + 3 * 196 * 288 * 64 + 3 * 3136 * 10),
                    training_step("cnn_step", {{128, 28, 28, 1},
                                               {128},
                                               {3, 3, 1, 32},
                                               {32},
                                               {3, 3, 32, 64},
                                               {64},
                                               {7 * 7 * 64, 10},
                                               {10}})),
      thin_stack("thin_stack_99", 99),
      thin_stack("thin_stack_99_int", 99, "thin_stack_99"),
      thin_stack("thin_stack_999", 999),
      with_products(1.814e9, {"resnet18", {{1, 3, 224, 224}}, {1, 1000}}),
      with_products(6.0 * 128 * 384 * (4 * 384 + 2 * 1536 + 2 * 128),
                    {.name = "minilm",
                     .inputs = std::vector<Extents>(3, {1, 128}),
                     .output = {1, 128, 384},
                     .prepare = prepare_tokens}),
      // sum(tanh(dot(x, w))), so small that the call is most of it.
      {"compiled_call", {{4, 8}, {8, 8}}, {}},
      // Building, planning and running y = tanh(dot(y, w)) up to that many nodes.
      {"plan_10k", {{4, 8}, {8, 8}}, {4, 8}},
      {"plan_100k", {{4, 8}, {8, 8}}, {4, 8}},
      // Building, running and freeing a million of y = y + x.
      {"chain_1m", {{4, 8}, {4, 8}}, {4, 8}},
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
  if (workload.prepare != nullptr) workload.prepare(inputs, engine);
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
