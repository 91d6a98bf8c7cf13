// Power iteration as a compiled function: traced and planned once, then called in a loop.

#include <cmath>
#include <iostream>
#include <utility>

#include <weft/graph.hpp>

#include "check.hpp"

using namespace weft;

int main() {
  int traces = 0;
  const auto step = compile([&](const Array& matrix, const Array& direction) {
    ++traces;
    const Array image = dot(matrix, direction);
    const Array length = sqrt(sum(image * image));
    return std::pair{image / length, length};
  });

  const Tensor<double, 2> matrix{{2, 1, 0}, {1, 2, 1}, {0, 1, 2}};
  Array direction(ones<double>({3}));
  Array eigenvalue;
  std::cout << step.explain(matrix, direction);
  for (int i = 0; i < 50; ++i) {
    // The tensor is borrowed for the call. std::move lets the result reuse the Array's memory.
    auto [next, length] = step(matrix, std::move(direction));
    direction = std::move(next);
    eigenvalue = std::move(length);
  }
  std::cout << "largest eigenvalue: " << eigenvalue << "\ntraces: " << traces << '\n';

  Check check;
  check.compare(item(eigenvalue), 2 + std::sqrt(2.0));
  return traces == 1 ? check.report("2 + sqrt(2)", 1e-12) : 1;
}
