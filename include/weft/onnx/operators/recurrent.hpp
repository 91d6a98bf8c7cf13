#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/onnx/operators/loops.hpp>
#include <weft/onnx/operators/recurrent_activations.hpp>
#include <weft/onnx/table.hpp>

// RNN, GRU and LSTM. The inputs of all steps are multiplied at once; a scan does the rest.
namespace weft::detail::inline WEFT_ABI::onnx {

/// What one direction's steps share.
struct Direction {
  /// `count` gates from `first` on, of an Array that has all the gates along its last axis.
  Array gates(const Array& all, Index first, Index count = 1) const {
    return slice_along(all, -1, range(first * hidden, (first + count) * hidden));
  }
  Array activate(std::size_t function, const Array& x) const {
    if (!call.attributes.has("clip")) return activations[function](x);
    const double bound = call.attributes.real("clip");
    return activations[function](clip(x, -bound, bound));
  }

  const Call& call;
  Index number;
  Index hidden;
  std::span<const Activation> activations;
  Array recurrence;  // Of shape (hidden, gates * hidden).
  Array recurrence_bias;
};

/// Gives the next states, the hidden one first. `x` has been multiplied and has its bias.
using CellStep = Arrays (*)(const Direction& direction, const Arrays& states, const Array& x);

struct Cell {
  Index gates;
  std::size_t states;
  Texts activations;
  CellStep step;
};

inline Arrays rnn_step(const Direction& d, const Arrays& states, const Array& x) {
  return {d.activate(0, matmul(states[0], d.recurrence) + d.recurrence_bias + x)};
}

/// The gates are update, reset and candidate.
inline Arrays gru_step(const Direction& d, const Arrays& states, const Array& x) {
  const Array& h = states[0];
  const auto recurrent = [&](const Array& from, Index first, Index count) {
    return matmul(from, d.gates(d.recurrence, first, count)) +
           d.gates(d.recurrence_bias, first, count);
  };
  const Array both = d.activate(0, recurrent(h, 0, 2) + d.gates(x, 0, 2));
  const Array update = d.gates(both, 0);
  const Array reset = d.gates(both, 1);
  const Array memory = d.call.attributes.integer("linear_before_reset", 0) != 0
                           ? reset * recurrent(h, 2, 1)
                           : recurrent(reset * h, 2, 1);
  return {(1 - update) * d.activate(1, memory + d.gates(x, 2)) + update * h};
}

/// The gates are input, output, forget and candidate. The first three may have peepholes.
inline Arrays lstm_step(const Direction& d, const Arrays& states, const Array& x) {
  const Array all = matmul(states[0], d.recurrence) + d.recurrence_bias + x;
  const auto gate = [&](Index k, const Array& cell) {
    if (!d.call.has(7)) return d.activate(0, d.gates(all, k));
    return d.activate(0, d.gates(all, k) + d.gates(pick(d.call[7].array(), 0, d.number), k) * cell);
  };
  const Array input = gate(0, states[1]);
  const Array forget = d.call.attributes.flag("input_forget") ? 1 - input : gate(2, states[1]);
  const Array cell = forget * states[1] + input * d.activate(1, d.gates(all, 3));
  return {gate(1, cell) * d.activations[2](cell), cell};
}

class Recurrence {
 public:
  Recurrence(const Call& call, Cell cell)
      : call_(call),
        cell_(std::move(cell)),
        way_(call.attributes.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(way_ == "bidirectional" ? 2 : 1),
        is_batch_first_(call.attributes.flag("layout")),
        activations_(activations_of(call.attributes, cell_.activations, directions_)) {
    if (call[0].rank() != 3 || call[2].rank() != 3)
      fail("X of shape ", call[0].shape(), " and R of shape ", call[2].shape(), " need 3 axes");
    if (!is_floating(call[0].dtype())) fail("it expects floats");
    x_ = time_first(call[0].array());
    hidden_ = call[2].shape()[2];
    if (call.attributes.integer("hidden_size", hidden_) != hidden_)
      fail("hidden_size is not that of R, of shape ", call[2].shape());
    const auto [steps, batch, features] = to_shape<3>(x_.shape());
    const Index width = cell_.gates * hidden_;
    const Dims state =
        is_batch_first_ ? Dims{batch, directions_, hidden_} : Dims{directions_, batch, hidden_};
    expect(1, "W", {directions_, width, features});
    expect(2, "R", {directions_, width, hidden_});
    expect(3, "B", {directions_, 2 * width});
    expect(4, "sequence_lens", {batch});
    expect(5, "initial_h", state);
    expect(6, "initial_c", state);
    expect(7, "P", {directions_, 3 * hidden_});
  }

  /// The hidden states of all steps, then the last of each state.
  Values results() const {
    std::vector<Arrays> columns(1 + cell_.states);
    for (Index number = 0; number < directions_; ++number) {
      const auto [last, all] = run(number);
      columns[0].push_back(all[0]);
      for (std::size_t k = 0; k < last.size(); ++k) columns[1 + k].push_back(last[k]);
    }
    Values values;
    for (const Arrays& column : columns) {
      const Array both = column.size() == 1 ? expand_dims(column[0], -3) : stack(column, -3);
      values.push_back(call_[0].computed(is_batch_first_ ? move_axis(both, -2, 0) : both));
    }
    return values;
  }

 private:
  Array time_first(const Array& x) const { return is_batch_first_ ? move_axis(x, 1, 0) : x; }

  void expect(std::size_t k, const char* name, const Dims& shape) const {
    if (!call_.has(k)) return;
    if (k != 4) check_same_type(call_[0], call_[k]);
    if (call_[k].shape() != shape)
      fail(name, " must have shape ", shape, ", not ", call_[k].shape());
  }

  std::pair<Arrays, Arrays> run(Index number) const {
    const auto own = [&](const Array& all) { return pick(all, 0, number); };
    const Index width = cell_.gates * hidden_;
    const Array biases = call_.has(3) ? own(call_[3].array()) : full({2 * width}, 0, x_.dtype());
    // Every step reads R, which a product would otherwise transpose each time.
    const OnnxValue recurrences = call_.shared(
        {2}, [&] { return OnnxValue(make(ops::Copy{}, call_[2].in_order({0, 2, 1}))); });
    const std::size_t count = cell_.activations.size();
    const Direction direction{
        call_,
        number,
        hidden_,
        std::span(activations_).subspan(static_cast<std::size_t>(number) * count, count),
        own(recurrences.array()),
        slice_along(biases, 0, range(width, none))};

    Arrays initial;
    for (std::size_t k = 5; k < 5 + cell_.states; ++k) {
      initial.push_back(call_.has(k) ? own(time_first(call_[k].array()))
                                     : full({x_.shape()[1], hidden_}, 0, x_.dtype()));
    }
    Arrays sequences{matmul(x_, transpose(own(call_[1].array()))) +
                     slice_along(biases, 0, range(0, width))};
    if (call_.has(4))
      sequences.push_back(positions(x_.shape()[0], 2) < expand_dims(call_[4].array(), 1));

    // Past the end of an example its states stay as they are, in either direction.
    const auto step = [&](const Arrays& states, const Arrays& elements) {
      Arrays next = cell_.step(direction, states, elements[0]);
      if (elements.size() == 1) return std::pair{next, Arrays{next[0]}};
      const Array output = where(elements[1], next[0], 0);
      for (std::size_t k = 0; k < next.size(); ++k)
        next[k] = where(elements[1], next[k], states[k]);
      return std::pair{next, Arrays{output}};
    };
    return scan(step, initial, sequences, {.reversed = way_ == "reverse" || number == 1});
  }

  const Call& call_;
  Cell cell_;
  std::string_view way_;
  Index directions_;
  bool is_batch_first_;
  std::vector<Activation> activations_;
  Array x_;  // Of shape (steps, batch, features).
  Index hidden_ = 0;
};

WEFT_COMPILED void add_recurrent(Table& table) {
  const auto add = [&](const char* name, std::size_t inputs, const char* more, const Cell& cell) {
    const std::string attributes = join(
        "activation_alpha activation_beta activations clip direction hidden_size layout "
        "output_sequence ",
        more);
    table.add(name, inputs, attributes.c_str(),
              [cell](const Call& call) { return Recurrence(call, cell).results(); });
  };
  add("RNN", 6, "", {1, 1, {"Tanh"}, rnn_step});
  add("GRU", 6, "linear_before_reset", {3, 1, {"Sigmoid", "Tanh"}, gru_step});
  add("LSTM", 8, "input_forget", {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step});
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
