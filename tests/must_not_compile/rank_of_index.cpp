// error: element access takes one index per axis
#include <weft/weft.hpp>

using namespace weft;

float first(const Tensor<float, 2>& matrix) { return matrix(0); }
