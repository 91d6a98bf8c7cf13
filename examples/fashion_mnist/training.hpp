#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <iomanip>
#include <iostream>

#include <weft/weft.hpp>

#include "idx.hpp"

// What training any network on this data set takes: batches, progress and the final score.
namespace fashion {

using namespace weft;

inline constexpr int epochs = 3;
inline constexpr Index batch_size = 128;

/// Pixels with mean 0 and variance 1 over Fashion-MNIST's training set.
auto standardized(const auto& pixels) { return (cast<float>(pixels) - 72.9) / 90.0; }

/// `learn(images, labels)` takes one step on a batch and returns its loss.
void train_epoch(const auto& learn, const Dataset& data, Random& rng, int epoch) {
  const auto start = std::chrono::steady_clock::now();
  const Index n = data.labels.size();
  const auto order = permutation(rng, n);
  Tensor<float, 4> x;
  Tensor<std::uint8_t, 1> labels;
  double loss = 0;

  for (Index first = 0, step = 1; first < n; first += batch_size, ++step) {
    const auto batch = slice(order, range(first, first + batch_size));
    x = standardized(take(data.images, batch, 0));
    labels = take(data.labels, batch, 0);
    loss += learn(x, labels);

    const Index seen = first + batch.size();
    if (step % 100 == 0 || seen == n) {
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      std::cout << "epoch " << epoch << ": " << std::setw(5) << seen << '/' << n << ", mean loss "
                << loss / step << ", " << static_cast<Index>(seen / time.count())
                << " images per second\n"
                << std::flush;
    }
  }
}

/// `classify(images)` returns a tensor with the class of each.
double accuracy(const auto& classify, const Dataset& data) {
  const Index n = data.labels.size();
  Tensor<float, 4> x;
  Index correct = 0;
  for (Index first = 0; first < n; first += batch_size) {
    const auto batch = range(first, first + batch_size);
    x = standardized(slice(data.images, batch));
    correct += item(sum(classify(x) == slice(data.labels, batch)));
  }
  return static_cast<double>(correct) / n;
}

void train_and_test(const auto& learn, const auto& classify, const Dataset& train,
                    const Dataset& test, Random& rng) {
  std::cout << std::fixed << std::setprecision(3);
  for (int epoch = 1; epoch <= epochs; ++epoch) train_epoch(learn, train, rng, epoch);
  std::cout << "test accuracy: " << accuracy(classify, test) << '\n';
}

/// Calls `demo` on the data in the folder that the command line names, or else on Debian's copy.
/// Returns the program's exit status.
inline int run_demo(int argc, char** argv,
                    void (*demo)(const Dataset& train, const Dataset& test)) {
  try {
    const std::filesystem::path folder = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist";
    const Dataset train = read_dataset(folder, "train");
    demo(train, read_dataset(folder, "t10k"));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "fashion_mnist: " << error.what() << '\n';
    return 1;
  }
}

}  // namespace fashion
