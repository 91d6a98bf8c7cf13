#include <weft/weft.hpp>

int main() {
  // Large enough to need OpenBLAS and, where it was found, OpenMP.
  const auto a = weft::ones<float>({512, 512});
  const weft::Tensor<float, 2> c = dot(a, a);
  return c(511, 511) == 512 ? 0 : 1;
}
