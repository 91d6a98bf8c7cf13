#include <cmath>
#include <cstddef>
#include <utility>

#include "finite_differences.hpp"
#include "support/allocations.hpp"

using namespace weft;
using namespace weft::arrays;

namespace {

/// The gradient of each element is 3 * p * p.
Arrays cubic_gradients(const Arrays& parameters) {
  Array loss(0.0);
  for (const Array& p : parameters) loss = loss + sum(p * p * p);
  return grad(loss, parameters);
}

/// Takes five steps, halving the rate after each, beside `by_hand(p, first, second, rate, step)`
/// on every element, where `first` and `second` are its state.
template <class Optimizer, class ByHand>
void expect_steps(Optimizer optimizer, ByHand by_hand) {
  Arrays parameters{noise({3, 7}), cast(noise({5}, 2), DType::float32), noise({}, 3)};
  const Arrays start = parameters;
  const double first_rate = optimizer.options.rate;
  for (int step = 1; step <= 5; ++step, optimizer.options.rate /= 2)
    optimizer.step(parameters, cubic_gradients(parameters));

  for (std::size_t k = 0; k < start.size(); ++k) {
    Values want = values_in(start[k]);
    for (double& p : want.data) {
      double first = 0;
      double second = 0;
      for (int step = 1; step <= 5; ++step)
        by_hand(p, first, second, std::ldexp(first_rate, 1 - step), step);
    }
    CHECK(parameters[k].dtype() == start[k].dtype());
    CHECK(difference(values_in(parameters[k]), want, k == 1 ? 1e-5 : 1e-12) == no_difference);
  }
  expect(grad(parameters[2], {start[2]}, {.allow_unused = true})[0], {}, {0});
}

template <class Optimizer>
void expect_in_place(Optimizer optimizer) {
  constexpr Index size = 50'000;
  Arrays parameters{noise({size})};
  const Arrays gradients{noise({size}, 2)};
  const auto step = [&] { optimizer.step(parameters, gradients); };
  step();
  step();
  CHECK(support::allocations_of(step).largest < size * sizeof(double));

  const Array earlier = parameters[0];
  const Array pending = parameters[0] * 1;
  const Values before = values_in(earlier);
  step();
  CHECK(values_in(earlier).data == before.data);
  CHECK(values_in(pending).data == before.data);
  CHECK(values_in(parameters[0]).data != before.data);
  expect_close(gradients, {noise({size}, 2)});
}

}  // namespace

TEST_CASE("Sgd with momentum matches a loop written by hand") {
  expect_steps(Sgd({.rate = 0.1, .momentum = 0.9}),
               [](double& p, double& velocity, double& /*second*/, double rate, int /*step*/) {
                 velocity = 0.9 * velocity + 3 * p * p;
                 p -= rate * velocity;
               });
}

TEST_CASE("Adam matches a loop written by hand") {
  expect_steps(Adam({.rate = 0.1, .beta1 = 0.8, .beta2 = 0.9, .epsilon = 0.01}),
               [](double& p, double& m, double& v, double rate, int step) {
                 const double g = 3 * p * p;
                 m = 0.8 * m + 0.2 * g;
                 v = 0.9 * v + 0.1 * g * g;
                 p -= rate * m / (1 - std::pow(0.8, step)) /
                      (std::sqrt(v / (1 - std::pow(0.9, step))) + 0.01);
               });
}

TEST_CASE("optimizers work in place, yet leave earlier copies alone") {
  expect_in_place(Sgd({.momentum = 0.9}));
  expect_in_place(Adam());
}

TEST_CASE("a training loop allocates only its gradient at the size of a parameter") {
  constexpr Index size = 50'000;
  Arrays parameters{noise({size})};
  Adam adam;
  const auto step = [&] {
    // A loss that was still alive would hold the old parameter, which then had to be copied.
    Arrays gradients = grad(sum(parameters[0] * parameters[0]), parameters);
    adam.step(parameters, std::move(gradients));
  };
  step();
  step();
  CHECK(support::allocations_of(step).bytes < 2 * size * sizeof(double));
}

TEST_CASE("a step reaches every element, whatever the size") {
  for (const Index size : {0, 1, 17, 4096, 4097, 70'003}) {
    Arrays parameters{noise({size})};
    Values want = values_in(parameters[0]);
    const Array gradient = noise({size}, 2);
    const Values slopes = values_in(gradient);
    Sgd sgd({.rate = 0.5, .momentum = 0.5});
    sgd.step(parameters, {gradient});
    sgd.step(parameters, {gradient});
    for (std::size_t i = 0; i < want.data.size(); ++i) want.data[i] -= 1.25 * slopes.data[i];
    CHECK(difference(values_in(parameters[0]), want, 1e-12) == no_difference);
  }
}

TEST_CASE("parameters and gradients may be views, or share their memory") {
  const Array whole = eval(reshape(doubles({1, 2, 3, 4, 5, 6}), {2, 3}));
  Arrays parameters{transpose(whole), slice(whole, 1), whole, whole};
  const Arrays gradients{broadcast_to(doubles({1, 2}), {3, 2}), flip(slice(whole, 0)), whole,
                         ones_like(whole)};
  Sgd sgd({.rate = 1});
  sgd.step(parameters, gradients);
  sgd.step(parameters, gradients);
  expect(parameters[0], {3, 2}, {-1, 0, 0, 1, 1, 2});
  expect(parameters[1], {3}, {-2, 1, 4});
  expect(parameters[2], {2, 3}, {-1, -2, -3, -4, -5, -6});
  expect(parameters[3], {2, 3}, {-1, 0, 1, 2, 3, 4});
  expect(whole, {2, 3}, {1, 2, 3, 4, 5, 6});
}

TEST_CASE("a parameter may be its own gradient") {
  Arrays parameters{doubles({4, 8})};
  Sgd sgd({.rate = 0.5});
  sgd.step(parameters, parameters);
  sgd.step(parameters, parameters);
  expect(parameters[0], {2}, {1, 2});
}

TEST_CASE("an optimizer with state refuses a second list of parameters") {
  const auto check = [](auto optimizer) {
    const Arrays gradients{doubles({1})};
    Arrays first{doubles({1})};
    Arrays second{doubles({2})};
    optimizer.step(first, gradients);
    const auto step_second = [&] { optimizer.step(second, gradients); };
    expect_error(step_second, {"not the parameters", "one optimizer for each"});
    first[0] = eval(first[0] * 2);
    expect_error(step_second, {"not the parameters"});
    expect(second[0], {1}, {2});

    // Its own may be changed, loaded or moved to another list.
    optimizer.step(first, gradients);
    first = {doubles({5})};
    optimizer.step(first, gradients);
    second = {clip(first[0], -1, 1)};
    step_second();
  };
  check(Adam());
  check(Sgd({.momentum = 0.9}));

  Sgd plain({.rate = 1});
  Arrays first{doubles({1})};
  Arrays second{doubles({2})};
  plain.step(first, {doubles({3})});
  plain.step(second, {doubles({5})});
  expect(second[0], {1}, {-3});
}

TEST_CASE("an optimizer knows its parameters in lists that last for one step") {
  Adam adam({.rate = 0.5});
  const auto step = [&](const Array& w) {
    Arrays list{w};
    adam.step(list, {doubles({1})});
    return list[0];
  };
  Array w = step(doubles({3}));
  w = eval(clip(w, -2, 2));
  const auto values = step(w).to<double, 1>();
  expect(step(values), {1}, {1}, 1e-6);
  expect_error([&] { step(doubles({7})); }, {"not the parameters"});
}

TEST_CASE("without momentum, an infinite gradient does not spoil later steps") {
  Sgd sgd({.rate = 0.5});
  Arrays parameters{doubles({1, 2})};
  sgd.step(parameters, {doubles({checks::inf, 2})});
  expect(parameters[0], {2}, {-checks::inf, 1});
  parameters[0] = doubles({1, 2});
  sgd.step(parameters, {doubles({4, 2})});
  expect(parameters[0], {2}, {-1, 1});
}

TEST_CASE("options that would give NaN are refused") {
  for (const AdamOptions options : {AdamOptions{.beta1 = 1}, AdamOptions{.beta2 = 1},
                                    AdamOptions{.beta2 = -0.5}, AdamOptions{.epsilon = -1}}) {
    expect_error([&] { Adam{options}; }, {"Adam"});
    Adam adam;
    adam.options = options;
    Arrays parameters{doubles({1})};
    expect_error([&] { adam.step(parameters, {doubles({1})}); }, {"Adam"});
  }
  expect_error([] { Sgd{{.rate = checks::nan}}; }, {"Sgd", "finite"});
}

TEST_CASE("gradients that do not fit are refused before any parameter changes") {
  Arrays parameters{doubles({1}), doubles({2, 3})};
  Adam adam;
  expect_error([&] { adam.step(parameters, {doubles({1})}); },
               {"Adam", "2 parameters", "1 gradients"});
  expect_error([&] { adam.step(parameters, {doubles({1}), doubles({1})}); },
               {"Adam", "parameter 2"});
  expect_error([&] { adam.step(parameters, {doubles({1}), vector_of({1, 1})}); }, {"float32"});
  expect(parameters[0], {1}, {1});
}
