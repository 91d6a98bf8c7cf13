// error: weft: only var and stddev take ddof.
#include <weft/weft.hpp>

void misuse(const weft::Tensor<float, 2>& x) { weft::mean(x, 0, weft::ddof(1)); }
