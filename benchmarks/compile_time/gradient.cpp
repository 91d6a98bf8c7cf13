#include <iostream>

#include <weft/graph.hpp>

int main() {
  using namespace weft;
  const Array x(ones<float>({4, 3}));
  const Array w(ones<float>({3, 2}));
  const Array b(zeros<float>({2}));
  const Arrays gradients = grad(sum(tanh(dot(x, w) + b)), {w, b});
  std::cout << gradients[0] << '\n' << gradients[1] << '\n';
}
