// error: the right side has more axes than the destination
#include <weft/weft.hpp>

using namespace weft;

void add(Tensor<float, 1>& row, const Tensor<float, 2>& matrix) { row += matrix; }
