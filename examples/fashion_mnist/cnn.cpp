// Trains a deeper network on Fashion-MNIST, writing only its forward pass: grad derives the rest.
// Usage: fashion_mnist_cnn [FOLDER]
#include <cmath>
#include <cstdint>
#include <utility>

#include <weft/graph.hpp>

#include "training.hpp"

namespace {

using namespace weft;

constexpr Index features = (image_size / 4) * (image_size / 4) * 64;

/// The weights and the bias of each layer in turn.
Arrays initial_parameters(Random& rng) {
  const auto spread = [](Index fan_in) { return 1 / std::sqrt(3 * fan_in); };
  return {normal<float>(rng, {3, 3, 1, 32}, 0, spread(3 * 3)),
          zeros<float>({32}),
          normal<float>(rng, {3, 3, 32, 64}, 0, spread(3 * 3 * 32)),
          zeros<float>({64}),
          normal<float>(rng, {features, class_count}, 0, spread(features)),
          zeros<float>({class_count})};
}

Array logits(const Arrays& p, const Array& images) {
  const ConvOptions same{.padding = Padding::same()};
  Array h = max_pool(relu(conv2d(images, p[0], same) + p[1]), {2, 2});
  h = max_pool(relu(conv2d(h, p[2], same) + p[3]), {2, 2});
  return dot(reshape(h, {-1, features}), p[4]) + p[5];
}

void demo(const Dataset& train, const Dataset& test) {
  Random rng(1);
  Arrays parameters = initial_parameters(rng);
  Adam adam({.rate = 0.002});

  // From the images, the labels and the parameters to the gradients and, last, the loss.
  const auto gradients_and_loss = compile([](const Arrays& arguments) {
    const Arrays p(arguments.begin() + 2, arguments.end());
    const Array loss = cross_entropy(logits(p, arguments[0]), arguments[1]);
    Arrays results = grad(loss, p);
    results.push_back(loss);
    return results;
  });

  const auto learn = [&](const auto& images, const auto& labels) {
    const Arrays& p = parameters;
    Arrays results = gradients_and_loss(images, labels, p[0], p[1], p[2], p[3], p[4], p[5]);
    const double loss = item(results.back());
    results.pop_back();
    adam.step(parameters, std::move(results));
    return loss;
  };
  const auto classify = [&](const Array& images) {
    return argmax(logits(parameters, images), 1).to<std::int64_t, 1>();
  };
  fashion::train_and_test(learn, classify, train, test, rng);
}

}  // namespace

int main(int argc, char** argv) { return fashion::run_demo(argc, argv, demo); }
