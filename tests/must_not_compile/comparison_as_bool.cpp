// error: weft: an operand with axes is neither true nor false; write all(x) or any(x).
#include <weft/weft.hpp>

using namespace weft;

int sign(const Tensor<float, 1>& a) { return a > 0 ? 1 : -1; }
