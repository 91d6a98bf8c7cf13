// Run this under mpirun, with any number of ranks. With the argument "throw" or "die", the last
// rank fails in that way in the middle of a run, and the job must end with a message.

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <weft/nn/data_parallel.hpp>
#include <weft/tiled/mpi.hpp>

#include "support/allocations.hpp"
#include "tiled/vertex_graphs.hpp"

using namespace weft;
using namespace weft::vertex_graphs;
using detail::join;
using tiled::Chip, tiled::Program;

namespace {

int own_rank = 0;
int rank_count = 1;
int checks = 0;
int failures = 0;

/// It goes on after a failure, since the other ranks expect it to.
void check(bool holds, std::string_view what) {
  ++checks;
  if (holds) return;
  ++failures;
  std::cerr << join("FAILED on rank ", own_rank, ": ", what, "\n");
}

void check_error(const std::function<void()>& action, const std::string& expected) {
  std::string message = "no error";
  try {
    action();
  } catch (const Error& error) {
    message = error.what();
  }
  check(message.find(expected) != std::string::npos, join("\"", expected, "\" in: ", message));
}

/// Fractions, whose sums would show any change in their order.
Array noise(const Dims& shape, unsigned seed) {
  std::minstd_rand random(seed);
  auto values = zeros<float>({shape.product()});
  for (float& value : values) value = static_cast<float>(random() % 2001) / 1000 - 1;
  return eval(reshape(Array(std::move(values)), shape));
}

void check_as_alone(const Program& program, const Arrays& inputs, std::string_view what,
                    MPI_Comm ranks = MPI_COMM_WORLD) {
  const auto same_bits = [](const Array& a, const Array& b) {
    return a.shape() == b.shape() && a.dtype() == b.dtype() &&
           detail::hold_values(a).bytes() == detail::hold_values(b).bytes();
  };
  check(std::ranges::equal(tiled::run(program, inputs, ranks), program.run(inputs), same_bits),
        join(what, " equals the single process"));
}

void results_equal_the_single_process() {
  const Array filters = noise({3, 3, 4, 8}, 1);
  const Array weights = noise({800, 24}, 2);
  const Array table = noise({50, 24}, 3);
  const Array rows(Tensor<std::int64_t, 1>{49, 3});
  const auto network = [&](const Arrays& in) -> Arrays {
    const Array features = relu(conv2d(in[0], filters, {.padding = Padding::same()}));
    const Array logits = matmul(reshape(features, {2, 800}), weights) + take(table, in[1], 0);
    return {softmax(logits, -1), sum(features, {0, 1, 2})};
  };
  // One core leaves ranks with none, and little SRAM sends partial results through DRAM.
  for (const Chip& chip : {Chip{}, Chip{.grid = {1, 1}},
                           Chip{.grid = {3, 5}, .sram_bytes = 2048, .flops_per_cycle = 0.25}}) {
    const Program program = tiled::compile(
        network, {{"x", DType::float32, {2, 10, 10, 4}}, {"rows", DType::int64, {2}}}, chip);
    check_as_alone(program, {noise({2, 10, 10, 4}, 4), rows}, join(chip.cores(), " cores"));
  }
  // Tiles that are large enough for OpenBLAS.
  check_as_alone(tiled::compile({matmul(noise({300, 500}, 5), noise({500, 400}, 6))},
                                {.grid = {1, 3}, .sram_bytes = Index{1} << 22}),
                 {}, "a large product");

  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, own_rank % 2, 0, &half);
  for (unsigned seed = 1; seed <= 10; ++seed) {
    const RandomGraph random(seed);
    const Chip chip{.grid = {2, 3}, .sram_bytes = random.largest_vertex_bytes * (1 + seed % 3)};
    check_as_alone(tiled::compile(random.graph, chip), {random.input.array()},
                   join("vertex graph ", seed), seed % 5 == 0 ? half : MPI_COMM_WORLD);
  }
  MPI_Comm_free(&half);
}

/// Six cores each call `action` and fill a scratch variable, and then all read what the others
/// made.
Program on_six_cores(Index scratch_bytes, const std::function<void()>& action) {
  VertexGraph graph;
  const Slice x = graph.input("x", DType::float64, {6, 1});
  const Slice t = graph.variable("t", DType::float64, {6, 1});
  const auto work = [action](const Ports& ports) {
    action();
    const auto scratch = ports.out<std::uint8_t, 1>("scratch");
    std::fill_n(scratch.data(), scratch.size(), 1);
    ports.out<double, 2>("t")(0, 0) = ports.in<double, 2>("x")(0, 0);
  };
  for (Index core = 0; core < 6; ++core) {
    graph.add({"work",
               {{"x", x.slice({{core, core + 1}})}},
               {{"t", t.slice({{core, core + 1}})},
                {"scratch", graph.variable("scratch", DType::uint8, {scratch_bytes})}},
               1000,
               work});
  }
  add_product(graph, "spread", graph.constant("w", Matrix::sample(6, 6, 1).array()), t,
              graph.output("y", DType::float64, {6, 1}));
  return tiled::compile(graph, {.grid = {2, 3}, .sram_bytes = 2 * scratch_bytes});
}

Array column(unsigned seed = 1) { return Matrix::sample(6, 1, seed).array(); }

void each_rank_holds_only_its_own_arenas() {
  constexpr Index arena = Index{1} << 22;
  const Program program = on_six_cores(arena, [] {});
  const auto peak =
      support::allocations_of([&] { tiled::run(program, {column()}, MPI_COMM_WORLD); }).peak;
  int arenas = static_cast<int>(peak / arena);
  check(arenas <= (6 + rank_count - 1) / rank_count, join("it holds ", arenas, " arenas"));
  MPI_Allreduce(MPI_IN_PLACE, &arenas, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  check(arenas == 6, "the ranks hold six arenas in all");
}

Program failing_on(int failing_rank, const std::function<void()>& fail) {
  return on_six_cores(64, own_rank == failing_rank ? fail : [] {});
}

void throw_fault() { throw std::runtime_error("a fault in a vertex"); }

void a_failure_reaches_every_rank() {
  const int last = rank_count - 1;
  for (const int rank : {0, last}) {
    check_error([&] { tiled::run(failing_on(rank, throw_fault), {column()}, MPI_COMM_WORLD); },
                join("rank ", rank, ": a fault in a vertex"));
  }
  const Program sound = on_six_cores(64, [] {});
  check_error([&] { tiled::run(sound, {}, MPI_COMM_WORLD); }, "takes 1 inputs");
  check_error([&] { tiled::run(sound, {column()}, MPI_COMM_NULL); }, "MPI_COMM_NULL");
  if (rank_count > 1) {
    check_error([&] { tiled::run(sound, {column(own_rank == last ? 2 : 1)}, MPI_COMM_WORLD); },
                "different programs or inputs");
    const Program other = own_rank == last ? tiled::compile(RandomGraph(1).graph, {}) : sound;
    check_error([&] { tiled::run(other, {column()}, MPI_COMM_WORLD); },
                "different programs or inputs");
  }
  check_as_alone(sound, {column()}, "a run after failed ones");
}

void ranks_average_and_broadcast() {
  data_parallel(MPI_COMM_WORLD, [](const Ranks& ranks) {
    const double own = ranks.rank(), middle = (rank_count - 1) / 2.0;
    const Array matrix(Tensor<double, 2>{{own, 6}, {-3, 2 * own}});
    const Arrays means = ranks.average({transpose(matrix), Array(3e38F), zeros<float>({0})});
    check(allclose(means[0].to<double, 2>(), Tensor<double, 2>{{middle, -3}, {6, 2 * middle}}),
          "the mean of a transposed matrix");
    check(std::abs(item(means[1]) / 3e38 - 1) < 1e-6, "a mean whose sum would overflow");
    check(item(slice(matrix, 0, 0)) == own, "the operand is as it was");
    check(item<Index>(ranks.broadcast({Array(7 + ranks.rank())})[0]) == 7, "the first rank's");
  });
}

void a_failure_ends_training_on_every_rank() {
  const auto train = [](const std::function<void(const Ranks&)>& on_the_last) {
    data_parallel(MPI_COMM_WORLD, [&](const Ranks& ranks) {
      ranks.average({Array(1.0)});
      if (own_rank == rank_count - 1) return on_the_last(ranks);
      ranks.average({Array(1.0)});
    });
  };
  check_error([&] { train([](const Ranks&) { throw_fault(); }); },
              join("rank ", rank_count - 1, ": a fault"));
  check_error([&] { train([](const Ranks& ranks) { ranks.average({Array(1)}); }); }, "not int32");
  if (rank_count == 1) return;
  check_error([&] { train([](const Ranks&) {}); }, "has ended its work");
  check_error([&] { train([](const Ranks& ranks) { ranks.average({Array(1.F)}); }); },
              "the ranks differ");
}

int run(std::string_view mode) {
  if (!mode.empty()) {
    const auto die = [] { std::raise(SIGKILL); };
    tiled::run(failing_on(rank_count - 1, mode == "die" ? +die : throw_fault), {column()},
               MPI_COMM_WORLD);
    return 0;
  }
  results_equal_the_single_process();
  each_rank_holds_only_its_own_arenas();
  a_failure_reaches_every_rank();
  ranks_average_and_broadcast();
  a_failure_ends_training_on_every_rank();
  std::cout << join("rank ", own_rank, " of ", rank_count, ": ", failures, " of ", checks,
                    " checks failed\n");
  return failures == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
  int status = 1;
  try {
    status = run(argc > 1 ? argv[1] : "");
  } catch (const Error& error) {
    std::cerr << join(error.what(), "\n");
  }
  MPI_Finalize();
  return status;
}
