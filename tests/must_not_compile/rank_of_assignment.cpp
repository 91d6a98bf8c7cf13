// error: = on a Tensor needs a right side of the same rank
#include <weft/weft.hpp>

using namespace weft;

void assign(Tensor<float, 2>& matrix, const Tensor<float, 1>& row) { matrix = row + 1; }
