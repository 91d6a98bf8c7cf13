// Usage: lines [--list | --save FOLDER] [FILTER]
// Times the rows whose group/name matches the regular expression FILTER. --save writes a row's
// inputs and outputs as .npy files instead, for compare.py.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <regex>
#include <stdexcept>
#include <string>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "rows.hpp"

namespace lines {
namespace {

// As in compare.py.
constexpr Duration time_per_batch = std::chrono::milliseconds(2);
constexpr Duration time_per_side = std::chrono::milliseconds(150);
constexpr int fewest_batches = 2;

struct NamedRow {
  std::string name;
  Times (*run)();
};

std::vector<NamedRow>& all_rows() {
  static std::vector<NamedRow> rows;
  return rows;
}

std::string save_folder;

long calls_per_batch(const Batch& batch) {
  batch(1);
  long calls = 1;
  while (batch(calls) < time_per_batch) calls *= 2;
  return calls;
}

bool run_here(const NamedRow& row) {
  try {
    const auto [weft, eigen] = row.run();
    std::printf("| %s | %.6g |", row.name.c_str(), weft.count());
    if (eigen == Duration::zero()) return std::puts(" | |") >= 0;
    return std::printf(" %.6g | %.2f |\n", eigen.count(), eigen / weft) >= 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "lines: %s: %s\n", row.name.c_str(), error.what());
    return false;
  }
}

/// What malloc does with a large block depends on what was freed before, so rows share no heap.
bool run_in_child(const NamedRow& row) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) std::exit(run_here(row) ? EXIT_SUCCESS : EXIT_FAILURE);
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

int run_program(std::span<char*> arguments) {
  const std::string option = arguments.empty() ? "" : arguments.front();
  if (option == "--list") {
    arguments = arguments.subspan(1);
  } else if (option == "--save" && arguments.size() > 1) {
    save_folder = arguments[1];
    arguments = arguments.subspan(2);
  }
  if (arguments.size() > 1) throw std::runtime_error("usage: [--list | --save FOLDER] [FILTER]");

  const std::regex filter(arguments.empty() ? "" : arguments.front());
  std::vector<NamedRow>& rows = all_rows();
  std::erase_if(rows, [&](const NamedRow& row) { return !std::regex_search(row.name, filter); });
  if (rows.empty()) throw std::runtime_error("no row matches the filter");
  if (option == "--list") {
    for (const NamedRow& row : rows) std::puts(row.name.c_str());
    return EXIT_SUCCESS;
  }

  std::puts("| microseconds | weft | Eigen | Eigen / weft |\n|--|--:|--:|--:|");
  // A single row stays in this process, where a profiler or a debugger finds it.
  const auto run = rows.size() == 1 ? run_here : run_in_child;
  return std::ranges::all_of(rows, run) ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace

Group::Group(const char* name, std::initializer_list<Row> rows) {
  for (const Row& row : rows) all_rows().push_back({name + std::string("/") + row.name, row.run});
}

Times race(const Batch& weft, const Batch& eigen) {
  const long weft_calls = calls_per_batch(weft);
  const long eigen_calls = eigen ? calls_per_batch(eigen) : 0;
  Times best{Duration::max(), eigen ? Duration::max() : Duration::zero()};
  const auto deadline = Clock::now() + time_per_side * (eigen ? 2 : 1);
  for (int batch = 0; batch < fewest_batches || Clock::now() < deadline; ++batch) {
    best.weft = std::min(best.weft, weft(weft_calls) / weft_calls);
    if (eigen) best.eigen = std::min(best.eigen, eigen(eigen_calls) / eigen_calls);
  }
  return best;
}

bool is_saving() { return !save_folder.empty(); }

// Not weft's save_npy, which would compile weft once more and add to each group's compile time.
void save_array(const std::string& name, const std::string& type,
                std::span<const std::ptrdiff_t> shape, std::span<const std::byte> bytes) {
  constexpr char header_length = 118;
  std::string header = "{'descr': '=" + type + "', 'fortran_order': False, 'shape': (";
  for (const std::ptrdiff_t extent : shape) header += std::to_string(extent) + ",";
  header += ")}";
  header.resize(header_length - 1, ' ');

  const std::string path = save_folder + "/" + name + ".npy";
  std::ofstream file(path, std::ios::binary);
  file << "\x93NUMPY\1" << '\0' << header_length << '\0' << header << '\n';
  file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

}  // namespace lines

int main(int argc, char** argv) {
#ifdef _OPENMP
  if (std::getenv("OMP_NUM_THREADS") == nullptr) omp_set_num_threads(1);
#endif
  try {
    return lines::run_program(std::span(argv, argc).subspan(1));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "lines: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
