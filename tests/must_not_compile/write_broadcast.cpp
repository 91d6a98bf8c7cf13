// error: a const tensor, a const view or a broadcast cannot be written to
#include <weft/weft.hpp>

using namespace weft;

void clear(Tensor<float, 1>& row) { broadcast_to(row, {2, 3}) = 0; }
