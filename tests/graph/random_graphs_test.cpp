#include <cstddef>
#include <cstdlib>
#include <exception>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "ops/memory.hpp"
#include "random_steps.hpp"

using namespace weft;
using namespace weft::arrays;

namespace {

/// Set WEFT_RANDOM_GRAPHS for a longer search.
unsigned graph_count() {
  const char* const wanted = std::getenv("WEFT_RANDOM_GRAPHS");
  return wanted != nullptr ? static_cast<unsigned>(std::stoul(wanted)) : 300;
}

/// Runs `trial` on every seed. A failure shows the program.
void for_each_graph(void (*trial)(const RandomGraph&, unsigned seed)) {
  for (unsigned seed = 0, count = graph_count(); seed < count; ++seed) {
    const RandomGraph graph(seed);
    std::string fault;
    try {
      trial(graph, seed);
    } catch (const std::exception& error) {
      fault = detail::join("seed ", seed, ": ", error.what(), graph.listing());
    }
    CHECK(fault == no_difference);
  }
}

void require_step(const RandomGraph& graph, std::size_t step, const Values& got, const char* role) {
  const std::string found = difference(got, graph.steps[step].values(), 1e-7);
  if (!found.empty()) detail::fail(role, " of step ", step, ": ", found);
}

void require_outputs(const RandomGraph& graph, const Arrays& results, const char* role) {
  for (std::size_t k = 0; k < graph.outputs.size(); ++k) {
    require_step(graph, graph.outputs[k], values_in(results[k]), role);
  }
}

Arrays arguments_of(const RandomGraph& graph) {
  Arrays arguments;
  for (std::size_t i = 0; i < RandomGraph::argument_count; ++i) {
    arguments.push_back(array_of(graph.steps[i].values()));
  }
  return arguments;
}

Arrays outputs_of(const RandomGraph& graph, const Build& built) {
  Arrays outputs;
  for (const std::size_t step : graph.outputs) outputs.push_back(built.values[step]);
  return outputs;
}

/// The variables, the inputs, and every step that the evaluation did not ask for.
void require_the_rest(const RandomGraph& graph, const Build& built) {
  for (std::size_t step = 0; step < graph.steps.size(); ++step) {
    require_step(graph, step, values_in(built.values[step]), "a later reading");
  }
  for (std::size_t v = 0; v < RandomGraph::variable_count; ++v) {
    require_step(graph, graph.final_steps[v], values_in(built.variables[v]), "the variable");
  }
}

template <class Rules>
void evaluate_with(const Rules& rule_set, const RandomGraph& graph) {
  const Build built = graph.build(arguments_of(graph), true);
  const Arrays results = eval(rule_set, outputs_of(graph, built));
  require_outputs(graph, results, "the result");
  for (std::size_t v = 0; v < RandomGraph::variable_count; ++v) {
    require_step(graph, graph.final_steps[v], values_in(built.variables[v]), "the variable");
  }
  for (std::size_t i = 0; i < RandomGraph::argument_count; ++i) {
    require_step(graph, i, values_in(built.values[i]), "the input");
  }
}

/// An argument in the caller's memory, in a random layout.
struct StridedArgument {
  StridedArgument(const Values& values, std::minstd_rand& random)
      : placed(table::codec<double>, values.shape, static_cast<table::Order>(random() / 16 % 5)),
        memory(placed.fill(table::wide, random)) {
    naive::for_each_index(
        values.shape, [&](const Dims& at) { placed.type->store(placed.address(at), values[at]); });
  }

  table::Placed placed;
  table::Memory memory;
};

}  // namespace

TEST_CASE("random graphs agree with the typed tier under the standard rules") {
  for_each_graph([](const RandomGraph& graph, unsigned) { evaluate_with(rules::standard, graph); });
}

TEST_CASE("random graphs agree with the typed tier without rules") {
  for_each_graph([](const RandomGraph& graph, unsigned) { evaluate_with(rules::none, graph); });
}

TEST_CASE("random graphs agree with the typed tier when one fusion is switched off") {
  for_each_graph([](const RandomGraph& graph, unsigned seed) {
    if (seed % 4 == 0) evaluate_with(rules::standard.without(rules::fuse_maps), graph);
    if (seed % 4 == 1) evaluate_with(rules::standard.without(rules::fuse_epilogue), graph);
    if (seed % 4 == 2) evaluate_with(rules::standard.without(rules::merge_assignments), graph);
    if (seed % 4 == 3) evaluate_with(rules::standard.without(rules::share_duplicates), graph);
  });
}

TEST_CASE("random graphs give the same values when evaluated one output at a time") {
  for_each_graph([](const RandomGraph& graph, unsigned) {
    const Build built = graph.build(arguments_of(graph), true);
    require_outputs(graph, outputs_of(graph, built), "the result");
    require_the_rest(graph, built);
  });
}

TEST_CASE("compiled random graphs agree with the typed tier on strided and donated arguments") {
  for_each_graph([](const RandomGraph& graph, unsigned seed) {
    const auto f = compile([&](In a, In b, In c, In d) {
      return outputs_of(graph, graph.build({a, b, c, d}, false));
    });
    std::minstd_rand random(seed + 1);
    const StridedArgument first(graph.steps[0].values(), random);
    const StridedArgument second(graph.steps[1].values(), random);
    const auto a = first.placed.as<const double, 2>();
    const auto b = second.placed.as<const double, 3>();
    const Arrays kept = arguments_of(graph);
    const auto own = [&](std::size_t i) { return array_of(graph.steps[i].values()); };
    const auto other = [&](std::size_t i) {
      return array_of(small_integers(graph.steps[i].shape, random));
    };

    // Each plan runs again on other values, which must leave its earlier results alone.
    const Arrays borrowed = f(a, b, kept[2], kept[3]);
    const Arrays others{other(2), other(3)};
    f(a, b, others[0], others[1]);
    f(a, b, other(2), other(3));
    const Arrays donated = f(a, b, own(2), own(3));
    f(a, b, other(2), other(3));
    const Arrays all_donated = f(own(0), own(1), own(2), own(3));
    const Arrays shared = f(Array(kept[0]), Array(kept[1]), Array(kept[2]), Array(kept[3]));

    require_outputs(graph, borrowed, "with borrowed arguments, the result");
    require_outputs(graph, donated, "with two donated arguments, the result");
    require_outputs(graph, all_donated, "with four donated arguments, the result");
    require_outputs(graph, shared, "with shared temporaries as arguments, the result");
    require_step(graph, 0, first.placed.values(), "the argument");
    require_step(graph, 1, second.placed.values(), "the argument");
    for (std::size_t i = 0; i < kept.size(); ++i) {
      require_step(graph, i, values_in(kept[i]), "the argument");
    }
  });
}
