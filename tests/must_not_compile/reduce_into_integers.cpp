// error: <<= sums into its destination, which must be float or double
#include <weft/weft.hpp>

using namespace weft;

void accumulate(Tensor<int, 1>& totals, const Tensor<int, 2>& rows) { totals <<= rows; }
