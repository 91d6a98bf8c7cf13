// error: weft: add: shapes (2, 3) and (2,) do not broadcast together
#include <weft/weft.hpp>

using namespace weft;

void shift(Fixed<double, 2, 3>& m, const Fixed<double, 2>& v) { m += v; }
