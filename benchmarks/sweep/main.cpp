// Looks for cliffs: sizes at which weft takes more than twice the time of the faster of Eigen and
// a plain loop, beyond a fixed 10 ns. With a filter, it prints every size of what that matches.
#include <algorithm>
#include <cstdio>
#include <exception>
#include <regex>
#include <string>
#include <vector>

#include "race.hpp"

namespace sweep {
namespace {

std::regex filter;
std::vector<Times> measured;

double ratio(const Times& times) {
  constexpr double allowance = 10;
  return std::max(times.weft - allowance, 0.0) / std::min(times.eigen, times.loop);
}

bool is_cliff(const Times& times) { return ratio(times) > 2; }

void print(const Times& times) {
  std::printf("| %s | %s | %.0f | %.0f | %.0f | %.2f |", times.statement.c_str(),
              times.shape.c_str(), times.weft, times.eigen, times.loop, ratio(times));
}

void print_every_size() {
  std::puts("| statement | shape | weft | Eigen | loop | ratio |\n|--|--|--:|--:|--:|--:|");
  for (const Times& times : measured) {
    print(times);
    std::puts(is_cliff(times) ? " cliff" : "");
  }
}

void print_worst_sizes() {
  std::puts("| statement | worst shape | weft | Eigen | loop | ratio | cliffs |");
  std::puts("|--|--|--:|--:|--:|--:|--:|");
  for (auto first = measured.begin(); first != measured.end();) {
    const auto last = std::find_if(first, measured.end(), [&](const Times& times) {
      return times.statement != first->statement;
    });
    print(*std::ranges::max_element(first, last, {}, ratio));
    std::printf(" %td of %td |\n", std::count_if(first, last, is_cliff), last - first);
    first = last;
  }
}

}  // namespace

bool is_wanted(const std::string& statement) { return std::regex_search(statement, filter); }
void record(const Times& times) {
  measured.insert(std::ranges::upper_bound(measured, times.statement, {}, &Times::statement),
                  times);
}

}  // namespace sweep

int main(int argc, char** argv) {
  using namespace sweep;
  try {
    filter = argc > 1 ? argv[1] : "";
    sweep_vectors<float>();
    sweep_vectors<double>();
    sweep_matrices<float>();
    sweep_matrices<double>();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sweep: %s\n", error.what());
    return 1;
  }

  argc > 1 ? print_every_size() : print_worst_sizes();
  std::printf("\nNanoseconds; the ratio is (weft - 10) / the faster other. %td cliffs in %zu.\n",
              std::ranges::count_if(measured, is_cliff), measured.size());
}
