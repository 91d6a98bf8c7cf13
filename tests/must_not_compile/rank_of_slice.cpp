// error: more axes or indices were given than the operand has axes
#include <weft/weft.hpp>

using namespace weft;

auto column(const Tensor<float, 1>& row) { return slice(row, all, 0); }
