// Trains a small convolutional network on Fashion-MNIST. Usage: fashion_mnist [FOLDER]
#include <iostream>

#include <weft/weft.hpp>

#include "network.hpp"
#include "training.hpp"

namespace {

using namespace weft;
using Network = fashion::Network<float>;

constexpr double learning_rate = 0.02;

void demo(const Dataset& train, const Dataset& test) {
  Random rng(1);
  Network network(rng);

  const Network::Images first_batch =
      fashion::standardized(slice(train.images, range(0, fashion::batch_size)));
  std::cout << "The plan of h = relu(dot(reshape(im2col(x), {-1, 25}), w1) + b1):\n"
            << explain(network.first_layer(first_batch)) << '\n';

  const auto learn = [&](const Network::Images& x, const Network::Labels& labels) {
    const float loss = item(cross_entropy(network.forward(x), labels));
    network.backward(x, labels);
    network.descend(learning_rate);
    return loss;
  };
  const auto classify = [&](const Network::Images& x) {
    return eval(argmax(network.forward(x), 1));
  };
  fashion::train_and_test(learn, classify, train, test, rng);
}

}  // namespace

int main(int argc, char** argv) { return fashion::run_demo(argc, argv, demo); }
