// Trains a small convolutional network on Fashion-MNIST. Usage: fashion_mnist [FOLDER]
#include <chrono>
#include <exception>
#include <filesystem>
#include <iomanip>
#include <iostream>

#include <weft/weft.hpp>

#include "idx.hpp"
#include "network.hpp"

namespace {

using namespace weft;
using Network = fashion::Network<float>;

constexpr int epochs = 3;
constexpr Index batch_size = 128;
constexpr double learning_rate = 0.02;

/// Pixels with mean 0 and variance 1 over Fashion-MNIST's training set.
auto standardized(const auto& pixels) { return (cast<float>(pixels) - 72.9) / 90.0; }

void train_epoch(Network& network, const Dataset& data, Random& rng, int epoch) {
  const auto start = std::chrono::steady_clock::now();
  const Index n = data.labels.size();
  const auto order = permutation(rng, n);
  Network::Images x;
  Network::Labels labels;
  double loss = 0;

  for (Index first = 0, step = 1; first < n; first += batch_size, ++step) {
    const auto batch = slice(order, range(first, first + batch_size));
    x = standardized(take(data.images, batch, 0));
    labels = take(data.labels, batch, 0);

    loss += item(cross_entropy(network.forward(x), labels));
    network.backward(x, labels);
    network.descend(learning_rate);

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

double accuracy(Network& network, const Dataset& data) {
  const Index n = data.labels.size();
  Network::Images x;
  Index correct = 0;
  for (Index first = 0; first < n; first += batch_size) {
    const auto batch = range(first, first + batch_size);
    x = standardized(slice(data.images, batch));
    correct += item(sum(argmax(network.forward(x), 1) == slice(data.labels, batch)));
  }
  return static_cast<double>(correct) / n;
}

void train_and_test(const std::filesystem::path& folder) {
  const Dataset train = read_dataset(folder, "train");
  const Dataset test = read_dataset(folder, "t10k");
  Random rng(1);
  Network network(rng);

  const Network::Images x = standardized(slice(train.images, range(0, batch_size)));
  std::cout << "The plan of h = relu(dot(reshape(im2col(x), {-1, 25}), w1) + b1):\n"
            << explain(network.first_layer(x)) << '\n'
            << std::fixed << std::setprecision(3);

  for (int epoch = 1; epoch <= epochs; ++epoch) train_epoch(network, train, rng, epoch);
  std::cout << "test accuracy: " << accuracy(network, test) << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    train_and_test(argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist");
  } catch (const std::exception& error) {
    std::cerr << "fashion_mnist: " << error.what() << '\n';
    return 1;
  }
}
