// error: weft: dot: shapes (3, 3) and (2,) do not align
#include <weft/weft.hpp>

using namespace weft;

auto turned(const Fixed<double, 3, 3>& r, const Fixed<double, 2>& p) { return dot(r, p); }
