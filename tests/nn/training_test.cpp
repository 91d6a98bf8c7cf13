#include <weft/nn.hpp>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>

#include <doctest/doctest.h>

#include "graph/arrays.hpp"
#include "io/scratch_folder.hpp"

namespace {

using namespace weft;
using arrays::vector_of, checks::expect_error, weft::test::ScratchFolder;

TEST_CASE("AdamW follows its formula, with each group's rate and decay") {
  AdamW adam({.rate = 0.1, .weight_decay = 0.5, .groups = {{{1}, 0.5}, {{2}, 1, 0}}});
  constexpr std::array rates{0.1, 0.05, 0.1}, decays{0.5, 0.5, 0.0};
  Arrays parameters(3, Array(2.0));
  std::array<double, 3> p{2, 2, 2}, m{}, v{};
  for (int t = 1; t <= 5; ++t) {
    adam.step(parameters, {square(parameters[0]), square(parameters[1]), square(parameters[2])});
    for (std::size_t k = 0; k < 3; ++k) {
      const double g = p[k] * p[k];
      m[k] = 0.9 * m[k] + 0.1 * g;
      v[k] = 0.999 * v[k] + 0.001 * g * g;
      p[k] -=
          rates[k] * (decays[k] * p[k] + m[k] / (1 - std::pow(0.9, t)) /
                                             (std::sqrt(v[k] / (1 - std::pow(0.999, t))) + 1e-8));
      CHECK(item(parameters[k]) == doctest::Approx(p[k]).epsilon(1e-12));
    }
  }
  adam.options.groups = {{{3}}};
  expect_error([&] { adam.step(parameters, parameters); }, {"AdamW", "place 3"});
  adam.options.groups = {{{0}}, {{0}}};
  expect_error([&] { adam.step(parameters, parameters); }, {"AdamW", "twice"});
  CHECK(adam.steps() == 5);
  expect_error([] { AdamW({.weight_decay = -1}); }, {"weight_decay"});
}

struct Run {
  void step() {
    const auto noisy = [&](const Array& x) {
      return Arrays{x + normal<float>(generator, x.shape()) + uniform<float>(random, {})};
    };
    adam.step(first, noisy(first[0]));
    sgd.step(second, noisy(second[0]));
  }

  void save(const std::filesystem::path& path) const {
    save_training(path, first, adam, second, sgd, generator, random);
  }
  void load(const std::filesystem::path& path) {
    load_training(path, first, adam, second, sgd, generator, random);
  }

  Arrays first{vector_of({1, 2, 3})}, second{vector_of({4, 5})};
  AdamW adam{{.rate = 0.1}};
  Sgd sgd{{.momentum = 0.9}};
  Generator generator{1};
  Random random{2};
};

TEST_CASE("a saved run goes on to the same bits, in a new program or in one that went further") {
  const ScratchFolder folder;
  for (const int steps : {0, 3}) {
    Run run, resumed;
    for (int i = 0; i < steps; ++i) run.step();
    run.save(folder / "run");
    for (int i = 0; i < 5 - steps; ++i) resumed.step();
    resumed.load(folder / "run");
    for (int i = 0; i < 3; ++i) run.step(), resumed.step();
    CHECK(array_equal(run.first[0], resumed.first[0]));
    CHECK(array_equal(run.second[0], resumed.second[0]));
    CHECK(resumed.sgd.steps() == steps + 3);
  }
}

TEST_CASE("a file that does not suit is refused, and changes nothing") {
  const ScratchFolder folder;
  Run saved, run;
  saved.step();
  saved.save(folder / "run");
  run.second = {vector_of({4, 5, 6})};
  expect_error([&] { run.load(folder / "run"); },
               {"load_training", "parameters.2.0", "(2,)", "(3,)"});
  expect_error([&] { load_training(folder / "run", run.first, run.sgd); }, {"sgd.1.0"});
  expect_error([&] { load_training(folder / "run", run.first, run.adam); }, {"also holds"});
  CHECK(array_equal(run.first[0], vector_of({1, 2, 3})));
  CHECK(run.adam.steps() == 0);
  save_safetensors(folder / "weights", {{"w", run.first[0]}});
  expect_error([&] { load_training(folder / "weights", run.first); }, {"load_safetensors"});
  expect_error([&] { run.adam.restore({Array(Index{1}), run.first[0], run.second[0] > 0}); },
               {"AdamW", "not the state"});
}

TEST_CASE("version 1 of a training file is read") {
  const ScratchFolder folder;
  save_safetensors(folder / "run",
                   {{"parameters.0.0", vector_of({1})},
                    {"adam.1.0", Array(Index{7})},
                    {"adam.1.1", vector_of({2})},
                    {"adam.1.2", vector_of({3})},
                    {"generator.2.0", Array(std::uint64_t{9})}},
                   {{"weft.training", "1"}});
  Arrays parameters;
  Adam adam;
  Generator generator(0);
  load_training(folder / "run", parameters, adam, generator);
  CHECK(item(parameters.at(0)) == 1);
  CHECK(adam.steps() == 7);
  CHECK(item(adam.state().at(2)) == 3);
  CHECK(generator.seed() == 9);
}

}  // namespace
