#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "onnx/models.hpp"
#include "onnx/scripts.hpp"
#include "ops/checks.hpp"

// A small decoder, and the same by plain loops.
namespace weft::test::decoders {

using Named = OnnxModel::Named;
using detail::join;
using Rows = std::vector<Numbers>;

inline constexpr std::size_t width = 8;
inline constexpr std::size_t head_width = 4;

inline Array weight_of(int layer, char role) { return varied({8, 8}, layer + role) / 3; }

/// Layers of attention with two heads, as PyTorch exports them.
inline TestModel decoder(int layers) {
  TestModel model;
  model.input("x0", "1 T 8").output(join("x", layers));
  model.node("Constant", "", "zero").with_list("value_ints", {0});
  model.node("Constant", "", "two").with_list("value_ints", {2});
  model.node("Constant", "", "heads").with_list("value_ints", {2, 4});
  for (int layer = 0; layer < layers; ++layer) {
    // Each # stands for the number of the layer.
    const auto own = [&](std::string names) {
      for (std::size_t at = 0; (at = names.find('#')) != std::string::npos;)
        names.replace(at, 1, std::to_string(layer));
      return names;
    };
    const auto node = [&](const char* op, const std::string& inputs,
                          const std::string& output) -> TestModel& {
      return model.node(op, own(inputs), own(output));
    };
    node("Shape", "x#", "shape#");
    node("Slice", "shape# zero two", "tokens#");
    node("Concat", "tokens# heads", "split#").with("axis", 0);
    for (const std::string r : {"q", "k", "v"}) {
      model.weight(own("w" + r + "#"), weight_of(layer, r[0]));
      node("MatMul", "x# w" + r + "#", r + "flat#");
      node("Reshape", r + "flat# split#", r + "split#");
      node("Transpose", r + "split#", r + "#").with_list("perm", {0, 2, 1, 3});
      if (r == "q") continue;
      model.input(own("past_" + r + "#"), "1 2 P 4").output(own("present_" + r + "#"));
      node("Concat", join("past_", r, "# ", r, "#"), "present_" + r + "#").with("axis", 2);
    }
    node("Transpose", "present_k#", "columns#").with_list("perm", {0, 1, 3, 2});
    node("MatMul", "q# columns#", "scores#");
    node("Softmax", "scores#", "shares#");
    node("MatMul", "shares# present_v#", "mixed#");
    node("Transpose", "mixed#", "back#").with_list("perm", {0, 2, 1, 3});
    node("Reshape", "back# shape#", "merged#");
    model.weight(own("wo#"), weight_of(layer, 'o'));
    node("MatMul", "merged# wo#", "change#");
    node("Add", "x# change#", join("x", layer + 1));
  }
  return model;
}

inline Rows rows_in(const Array& x) {
  const Numbers all = numbers_of(x);
  Rows rows;
  for (auto at = all.begin(); at != all.end(); at += width) rows.emplace_back(at, at + width);
  return rows;
}

inline Rows times(const Rows& x, const Rows& matrix) {
  Rows y(x.size(), Numbers(width));
  for (std::size_t t = 0; t < x.size(); ++t) {
    for (std::size_t i = 0; i < width * width; ++i)
      y[t][i % width] += x[t][i / width] * matrix[i / width][i % width];
  }
  return y;
}

inline Numbers attended(const Numbers& query, const Rows& keys, const Rows& values) {
  Numbers mixed(width);
  for (std::size_t first = 0; first < width; first += head_width) {
    double total = 0;
    for (std::size_t t = 0; t < keys.size(); ++t) {
      double score = 0;
      for (std::size_t i = first; i < first + head_width; ++i) score += query[i] * keys[t][i];
      total += std::exp(score);
      for (std::size_t i = first; i < first + head_width; ++i)
        mixed[i] += std::exp(score) * values[t][i];
    }
    for (std::size_t i = first; i < first + head_width; ++i) mixed[i] /= total;
  }
  return mixed;
}

inline double distance(const Rows& a, const Rows& b) {
  double largest = a.size() == b.size() ? 0 : 1;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()) * width; ++i) {
    const double difference = std::abs(a[i / width][i % width] - b[i / width][i % width]);
    largest = std::isnan(difference) ? 1 : std::max(largest, difference);
  }
  return largest;
}

/// One line of generation: a model's caches, beside those of plain loops. A copy is a new beam.
struct Beam {
  Beam(OnnxModel loaded, int layers, Index past = 0) : model(std::move(loaded)) {
    for (int layer = 0; layer < layers; ++layer) {
      for (const char role : {'k', 'v'}) {
        const Array rows = varied({1, past, 2, 4}, layer + role);
        inputs[join("past_", std::string(1, role), layer)] = eval(transpose(rows, {0, 2, 1, 3}));
        (role == 'k' ? keys : values).push_back(rows_in(rows));
      }
    }
  }

  /// Only the model.
  Array call(const Array& x) {
    inputs["x0"] = x;
    const Named outputs = model(inputs);
    for (const auto& [name, array] : outputs) {
      if (name.starts_with("present")) inputs["past" + name.substr(7)] = array;
    }
    return outputs.at(join("x", keys.size()));
  }

  /// The error of the result.
  double feed(Index count, double seed) {
    const Array given = varied({1, count, 8}, seed);
    Rows x = rows_in(given);
    for (std::size_t layer = 0; layer < keys.size(); ++layer) {
      const auto weight = [&](char role) { return rows_in(weight_of(int(layer), role)); };
      for (const Numbers& row : times(x, weight('k'))) keys[layer].push_back(row);
      for (const Numbers& row : times(x, weight('v'))) values[layer].push_back(row);
      Rows mixed = times(x, weight('q'));
      for (Numbers& row : mixed) row = attended(row, keys[layer], values[layer]);
      const Rows change = times(mixed, weight('o'));
      for (std::size_t i = 0; i < x.size() * width; ++i)
        x[i / width][i % width] += change[i / width][i % width];
    }
    return distance(rows_in(call(given)), x);
  }

  double error_of_keys() const {
    return distance(rows_in(transpose(inputs.at("past_k1"), {0, 2, 1, 3})), keys[1]);
  }

  OnnxModel model;
  Named inputs;
  std::vector<Rows> keys;
  std::vector<Rows> values;
};

inline constexpr double tolerance = 1e-4;

}  // namespace weft::test::decoders
