// The workloads of the run-time graph. Tracing and planning are timed only where they are the
// point.
#include <algorithm>
#include <utility>

#include <weft/graph.hpp>

#include "side.hpp"

namespace bench {
namespace {

using namespace weft;

Arrays inputs(const Trial& trial) {
  Arrays arrays;
  for (int i = 0; i < std::ssize(trial.workload().inputs); ++i) {
    const Input& input = trial.input(i);
    Dims shape;
    for (const Index extent : input.shape) shape.push_back(extent);
    arrays.push_back(reshape(Array(view(input.values.data(), {std::ssize(input.values)})), shape));
  }
  return eval(arrays);
}

Buffer values(const Array& array) {
  const auto flat = reshape(array, {-1}).to<float, 1>();
  return {flat.data(), flat.data() + flat.size()};
}

/// Of a function that returns one Array.
void measure(Trial& t, const auto& function, Start start = Start::warm) {
  t.measure_calls(function, [&] { return std::vector<Buffer>{values(function())}; }, start);
}

void lstm_gate(Trial& t) {
  const Arrays x = inputs(t);
  const auto gate = compile([](const Array& a, const Array& b, const Array& c, const Array& d) {
    return sigmoid(a) * b + sigmoid(c) * tanh(d);
  });
  measure(t, [&] { return gate(x[0], x[1], x[2], x[3]); });
}

void compiled_call(Trial& t) {
  const Arrays given = inputs(t);
  const auto small = compile([](const Array& x, const Array& w) { return sum(tanh(dot(x, w))); });
  measure(t, [&] { return small(given[0], given[1]); });
}

template <int Nodes>
void plan(Trial& t) {
  const Arrays given = inputs(t);
  const auto build_and_run = [&] {
    Array y = given[0];
    for (int node = 0; node < Nodes; node += 2) y = tanh(dot(y, given[1]));
    return eval(y);
  };
  measure(t, build_and_run, Start::cold);
}

template <int Nodes>
void long_chain(Trial& t) {
  const Arrays given = inputs(t);
  const auto build_and_run = [&] {
    Array y = given[0];
    for (int node = 0; node < Nodes; ++node) y = y + given[1];
    return eval(y);
  };
  measure(t, build_and_run, Start::cold);
}

Array mlp(const Array& x, const Arrays& p) { return dot(relu(dot(x, p[0]) + p[1]), p[2]) + p[3]; }

Array cnn(const Array& x, const Arrays& p) {
  const ConvOptions same{.padding = Padding::same()};
  Array h = max_pool(relu(conv2d(x, p[0], same) + p[1]), {2, 2});
  h = max_pool(relu(conv2d(h, p[2], same) + p[3]), {2, 2});
  return dot(reshape(h, {x.shape()[0], -1}), p[4]) + p[5];
}

void training_step(Trial& t, Array (*logits)(const Array&, const Arrays&)) {
  Arrays parameters = inputs(t);
  const Array x = parameters[0];
  const Array labels = eval(cast<int>(parameters[1]));
  parameters.erase(parameters.begin(), parameters.begin() + 2);

  const auto gradients_and_loss = compile([=](const Arrays& arguments) {
    const Arrays p(arguments.begin() + 2, arguments.end());
    const Array loss = cross_entropy(logits(arguments[0], p), arguments[1]);
    Arrays results = grad(loss, p);
    results.push_back(loss);
    return results;
  });
  // The list goes before the step, so that it does not keep Adam from working in place.
  const auto arguments = [&] {
    Arrays list{x, labels};
    list.insert(list.end(), parameters.begin(), parameters.end());
    return list;
  };
  Adam optimizer(
      {.rate = adam::rate, .beta1 = adam::beta1, .beta2 = adam::beta2, .epsilon = adam::epsilon});
  const auto step = [&] {
    Arrays results = gradients_and_loss(arguments());
    const auto loss = item<float>(results.back());
    results.pop_back();
    optimizer.step(parameters, std::move(results));
    return loss;
  };
  t.measure_calls(step, [&] {
    Buffer losses(t.workload().output[0]);
    std::ranges::generate(losses, step);
    return std::vector<Buffer>{losses};
  });
}

/// The peers get bools too, which leave no room for skips.
template <class Transition>
void thin_stack(Trial& t) {
  const Arrays given = inputs(t);
  const Array actions = eval(cast<Transition>(given[0]));
  const auto value_and_gradient = compile([](const Array& transitions, const Array& xs,
                                             const Array& c) {
    const auto push = [&](const Array& x) { return c * x; };
    const auto compose = [&](const Array& left, const Array& right) { return c * (left + right); };
    const Array value = sum(shift_reduce(transitions, xs, push, compose));
    return std::pair{value, grad(value, {c})[0]};
  });
  const auto call = [&] { return value_and_gradient(actions, given[1], given[2]); };
  t.measure_calls(call, [&] {
    const auto [value, gradient] = call();
    return std::vector<Buffer>{values(value), values(gradient)};
  });
}

}  // namespace

Side with_graph_workloads(Side side) {
  side.workloads.insert({{"lstm_gate_graph", lstm_gate},
                         {"mlp_step", [](Trial& t) { training_step(t, mlp); }},
                         {"cnn_step", [](Trial& t) { training_step(t, cnn); }},
                         {"thin_stack_99", thin_stack<bool>},
                         {"thin_stack_99_int", thin_stack<int>},
                         {"thin_stack_999", thin_stack<bool>},
                         {"compiled_call", compiled_call},
                         {"plan_10k", plan<10'000>},
                         {"plan_100k", plan<100'000>},
                         {"chain_1m", long_chain<1'000'000>}});
  return side;
}

}  // namespace bench
