// error: assigning floats to integers or bools needs an explicit cast<T>()
#include <weft/weft.hpp>

using namespace weft;

void halve(Tensor<int, 1>& counts) { counts = counts * 0.5; }
