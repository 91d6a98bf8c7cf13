#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "arrays.hpp"
#include "random_types.hpp"

// A random program, which can be built as a graph any number of times. Its expected values come
// from running each step at once on typed tensors, padded to rank 3 with leading axes.
namespace weft::arrays {

using Cube = Tensor<double, 3>;

/// One building of a program.
struct Build {
  Arrays values;  // One for each step so far.
  Arrays variables;
  bool defers = true;  // Or else assignments just rebind their variable.
};

class RandomGraph {
 public:
  /// The first steps are the arguments; those at 0 and 1 have rank 2 and 3.
  static constexpr std::size_t argument_count = 4;
  static constexpr std::size_t variable_count = 2;  // They start as the last arguments.

  struct Step {
    std::string text;
    Dims shape;
    Cube expected;
    bool is_exact;  // It holds whole numbers, so that comparing it is not a matter of rounding.
    std::function<Array(Build&)> build;

    Values values() const { return {shape, {expected.data(), expected.data() + expected.size()}}; }
  };

  explicit RandomGraph(unsigned seed) : random_(seed * 2654435761U + 1) {
    constexpr std::array<Index, 12> choices{0, 2, 2, 3, 3, 4, 4, 5, 7, 9, 17, 33};
    extents_ = {choices[below(choices.size())], choices[1 + below(choices.size() - 1)]};
    if (one_in(40)) extents_[0] = 150;
    for (const std::size_t rank : {2U, 3U, 2U, 1U + static_cast<unsigned>(below(3))}) {
      input(random_shape(rank));
    }
    for (std::size_t v = 0; v < variable_count; ++v) final_steps.push_back(2 + v);
    for (std::size_t left = 3 + below(25); left > 0; --left) grow();
    outputs = assignments;
    outputs.push_back(steps.size() - 1);
    for (std::size_t left = below(4); left > 0; --left) outputs.push_back(below(steps.size()));
  }

  Build build(const Arrays& arguments, bool defers) const {
    Build built{arguments, {arguments[2], arguments[3]}, defers};
    for (std::size_t i = argument_count; i < steps.size(); ++i) {
      built.values.push_back(steps[i].build(built));
    }
    return built;
  }

  std::string listing() const {
    std::string text;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      text += detail::join("\n", i, ": ", steps[i].text, " -> ", steps[i].shape,
                           std::count(outputs.begin(), outputs.end(), i) > 0 ? " output" : "");
    }
    return text;
  }

  std::vector<Step> steps;
  std::vector<std::size_t> assignments;
  std::vector<std::size_t> outputs;      // The assignments first, in order.
  std::vector<std::size_t> final_steps;  // For each variable, the step whose value it ends with.

 private:
  using Unary = std::function<Array(const Array&)>;
  using Binary = std::function<Array(const Array&, const Array&)>;

  static constexpr Index most_elements = 30000;
  static constexpr double largest_value = 200;

  std::size_t below(std::size_t limit) { return random_() / 16 % limit; }
  bool one_in(std::size_t count) { return below(count) == 0; }
  Passage random_passage() { return passages[below(passages.size())]; }
  Index random_extent() { return one_in(7) ? 1 : extents_[below(2)]; }

  Dims random_shape(std::size_t rank) {
    Dims shape;
    for (std::size_t axis = 0; axis < rank; ++axis) shape.push_back(random_extent());
    if (shape.product() > most_elements) shape[0] = 1;
    return shape;
  }

  static Shape<3> padded(Dims shape) {
    while (shape.size() < 3) shape.insert(0, 1);
    return {shape[0], shape[1], shape[2]};
  }

  static bool broadcastable(const Dims& a, const Dims& b) {
    for (std::size_t k = 0; k < 3; ++k) {
      if (padded(a)[k] != padded(b)[k] && padded(a)[k] != 1 && padded(b)[k] != 1) return false;
    }
    return naive::broadcast(a, b).product() <= most_elements;
  }

  std::size_t input(const Dims& shape) {
    const Values values = small_integers(shape, random_);
    auto cube = zeros<double>(padded(shape));
    std::copy(values.data.begin(), values.data.end(), cube.data());
    add("input", shape, cube, true, [values](Build&) { return array_of(values); });
    return steps.size() - 1;
  }

  /// Mostly a recent step, so that there are chains to fuse.
  std::size_t pick() { return steps.size() - 1 - below(one_in(3) ? steps.size() : 1 + below(3)); }

  std::size_t pick_or_add(const std::function<bool(const Dims&)>& suits, const Dims& shape) {
    for (int attempt = 0; attempt < 8; ++attempt) {
      if (const std::size_t i = pick(); suits(steps[i].shape)) return i;
    }
    return input(shape);
  }

  /// Steps that grow too large are dropped, which keeps float32 exact and rounding errors small.
  bool add(const std::string& text, const Dims& shape, const Cube& expected, bool is_exact,
           std::function<Array(Build&)> build) {
    const auto is_small = [](double value) { return std::abs(value) <= largest_value; };
    if (!std::all_of(expected.data(), expected.data() + expected.size(), is_small)) return false;
    Step step{text, shape, zeros<double>(padded(shape)), is_exact, std::move(build)};
    std::copy_n(expected.data(), expected.size(), step.expected.data());
    steps.push_back(std::move(step));
    return true;
  }

  void unary(const std::string& name, std::size_t i, const Dims& shape, const Cube& expected,
             const Unary& f, bool keeps_exact = true) {
    add(detail::join(name, " ", i), Dims(shape), expected, keeps_exact && steps[i].is_exact,
        [=](Build& built) { return f(built.values[i]); });
  }

  void binary(const std::string& name, std::size_t i, std::size_t j, const Dims& shape,
              const Cube& expected, const Binary& f, bool keeps_exact = true) {
    add(detail::join(name, " ", i, " ", j), shape, expected,
        keeps_exact && steps[i].is_exact && steps[j].is_exact,
        [=](Build& built) { return f(built.values[i], built.values[j]); });
  }

  void grow() {
    constexpr std::array kinds{
        &RandomGraph::add_unary,   &RandomGraph::add_unary,      &RandomGraph::add_binary,
        &RandomGraph::add_binary,  &RandomGraph::add_binary,     &RandomGraph::add_view,
        &RandomGraph::add_view,    &RandomGraph::add_reduction,  &RandomGraph::add_product,
        &RandomGraph::add_product, &RandomGraph::add_assignment, &RandomGraph::add_pieces};
    (this->*kinds[below(kinds.size())])(pick());
  }

  void add_unary(std::size_t i);
  void add_binary(std::size_t i);
  void add_in_another_type(std::size_t i, std::size_t j, const Dims& shape);
  void add_view(std::size_t i);
  void add_pieces(std::size_t i);
  void add_reduction(std::size_t i);
  void add_product(std::size_t i);
  void add_assignment(std::size_t i);

  std::minstd_rand random_;
  std::array<Index, 2> extents_{};
};

}  // namespace weft::arrays
