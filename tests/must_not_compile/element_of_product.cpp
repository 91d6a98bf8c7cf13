// error: weft: this would compute the whole product or reduction again for each element
#include <weft/weft.hpp>

using namespace weft;

double corner(const Tensor<double, 2>& a) {
  const auto squared = dot(a, a);
  return squared(0, 0);
}
