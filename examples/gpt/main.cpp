// Trains a small GPT on a text file and prints a sample. A run can be stopped and resumed, and
// shared among MPI ranks.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include <weft/nn.hpp>
#ifdef WEFT_WITH_MPI
#include <weft/nn/data_parallel.hpp>
#endif

#include "model.hpp"

namespace {

using namespace gpt;

struct Settings {
  std::string text = "/usr/share/common-licenses/GPL-3";
  std::string checkpoint;
  Sizes sizes;
  Index batch = 8;
  Index steps = 600;
  Index report_every = 20;
  Index sample = 300;
  double rate = 1e-3;
  double dropout = 0.1;
  bool uses_mpi = false;
};

/// What `Ranks` is without MPI.
struct Alone {
  static int rank() { return 0; }
  static int count() { return 1; }
  static Arrays average(const Arrays& own) { return own; }
  static Arrays broadcast(const Arrays& own) { return own; }
};

Tensor<std::uint8_t, 1> read_text(const Settings& settings) {
  std::ifstream file(settings.text, std::ios::binary);
  const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  if (std::ssize(bytes) <= settings.sizes.context)
    throw Error(settings.text + " cannot be read, or is no longer than the context");
  return bytes;
}

/// This rank's share of a step's passages, each one byte longer than the context.
Tensor<std::int64_t, 2> passages(const Tensor<std::uint8_t, 1>& text, const Settings& settings,
                                 Index step, int rank) {
  const Index length = settings.sizes.context + 1;
  Random random(step);
  Tensor<std::int64_t, 2> batch(settings.batch, length);
  for (Index row = -rank * settings.batch; row < settings.batch; ++row) {
    const auto start = static_cast<Index>(random() % (text.size() - length + 1));
    if (row >= 0) slice(batch, row) = slice(text, range(start, start + length));
  }
  return batch;
}

/// Goes on from the start of the text.
void print_sample(const Arrays& parameters, const Tensor<std::uint8_t, 1>& text,
                  const Settings& settings) {
  constexpr double temperature = 0.7;
  Generator generator(2);
  // The largest score after Gumbel noise is a draw from their softmax.
  const auto next_byte = compile([&](const Array& tokens) {
    const Array scores = slice(logits(parameters, tokens, settings.sizes, 0, generator), 0, -1);
    return argmax(scores / temperature - log(-log(uniform<float>(generator, {vocabulary}))));
  });
  Tensor<std::int64_t, 2> window = slice(text, newaxis, range(0, settings.sizes.context));
  for (Index i = 0; i < settings.sample; ++i) {
    const auto byte = item<std::int64_t>(next_byte(window));
    std::rotate(window.begin(), window.begin() + 1, window.end());
    window(0, settings.sizes.context - 1) = byte;
    std::cout << (byte < ' ' && byte != '\n' ? ' ' : static_cast<char>(byte)) << std::flush;
  }
  std::cout << '\n';
}

template <class Team>
void train(const Settings& settings, const Team& ranks) {
  const Tensor<std::uint8_t, 1> text = read_text(settings);
  Generator generator(1);
  Arrays parameters = initial_parameters(settings.sizes, generator);

  ParameterGroup gains{.weight_decay = 0};
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    if (parameters[k].rank() == 1) gains.parameters.push_back(k);
  }
  AdamW adam({.weight_decay = 0.1, .groups = {gains}});

  // Each rank drops other values, and so has a file of its own for its generator.
  generator = Generator(generator.seed() + ranks.rank());
  const std::string file =
      settings.checkpoint + (ranks.rank() > 0 ? "." + std::to_string(ranks.rank()) : "");
  if (!settings.checkpoint.empty() && std::filesystem::exists(file))
    load_training(file, parameters, adam, generator);
  if (item<Index>(ranks.broadcast({Array(adam.steps())})[0]) != adam.steps())
    throw Error(file + " is missing, or of another step than the first rank's");
  const auto save = [&] {
    if (!settings.checkpoint.empty()) save_training(file, parameters, adam, generator);
  };

  // The batch is the last argument, and the loss the last result.
  const auto gradients_and_loss = compile([&](const Arrays& given) {
    const Arrays weights(given.begin(), given.end() - 1);
    const Array scores = logits(weights, slice(given.back(), all, range(0, -1)), settings.sizes,
                                settings.dropout, generator);
    const Array loss = cross_entropy(scores, slice(given.back(), all, range(1, none)));
    Arrays results = grad(loss, weights);
    results.push_back(loss);
    return results;
  });
  const auto clipped =
      compile([](const Arrays& gradients) { return clip_by_global_norm(gradients, 1); });
  const auto with_batch = [&](Index step) {
    Arrays given = parameters;
    given.emplace_back(passages(text, settings, step, ranks.rank()));
    return given;
  };

  for (Index step = adam.steps(); step < settings.steps; ++step) {
    const auto start = std::chrono::steady_clock::now();
    Arrays gradients = ranks.average(gradients_and_loss(with_batch(step)));
    const double loss = item(gradients.back());
    gradients.pop_back();
    constexpr double warm_up = 100;
    adam.options.rate = settings.rate * std::min(1.0, static_cast<double>(step + 1) / warm_up);
    adam.step(parameters, clipped(gradients));

    if ((step + 1) % settings.report_every != 0) continue;
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    if (ranks.rank() == 0) {
      std::cout << "step " << step + 1 << " of " << settings.steps << ": loss " << std::fixed
                << std::setprecision(6) << loss << ", " << std::setprecision(1) << took.count()
                << " ms\n"
                << std::flush;
    }
    save();
  }
  save();
  if (ranks.rank() == 0 && settings.sample > 0) print_sample(parameters, text, settings);
}

void run(const Settings& settings) {
  if (settings.sizes.width % settings.sizes.heads != 0)
    throw Error("the heads must divide the width");
#ifdef WEFT_WITH_MPI
  if (settings.uses_mpi) {
    struct Session {
      Session() { MPI_Init(nullptr, nullptr); }
      ~Session() { MPI_Finalize(); }
    };
    const Session session;
    return data_parallel(MPI_COMM_WORLD, [&](const Ranks& ranks) { train(settings, ranks); });
  }
#endif
  train(settings, Alone{});
}

}  // namespace

int main(int argc, char** argv) try {
  Settings settings;
  CLI::App app("Trains a small GPT on the bytes of a text, and prints a sample.");
  app.option_defaults()->always_capture_default();
  app.add_option("text", settings.text, "The text to learn")->check(CLI::ExistingFile);
  app.add_option("--checkpoint", settings.checkpoint,
                 "Save here at each report, and resume from here");
  app.add_option("--steps", settings.steps, "Stop at this step")->check(CLI::NonNegativeNumber);
  app.add_option("--report-every", settings.report_every)->check(CLI::PositiveNumber);
  app.add_option("--batch", settings.batch, "Passages for each step and rank")
      ->check(CLI::PositiveNumber);
  app.add_option("--layers", settings.sizes.layers)->check(CLI::PositiveNumber);
  app.add_option("--width", settings.sizes.width)->check(CLI::PositiveNumber);
  app.add_option("--context", settings.sizes.context)->check(CLI::PositiveNumber);
  app.add_option("--rate", settings.rate, "The learning rate after the first 100 steps");
  app.add_option("--dropout", settings.dropout)->check(CLI::Range(0.0, 1.0));
  app.add_option("--sample", settings.sample, "How many bytes to write at the end");
#ifdef WEFT_WITH_MPI
  app.add_flag("--mpi", settings.uses_mpi, "Share the work among the ranks of mpirun");
#endif
  CLI11_PARSE(app, argc, argv);
  run(settings);
} catch (const std::exception& error) {
  std::cerr << "gpt: " << error.what() << '\n';
  return 1;
}
