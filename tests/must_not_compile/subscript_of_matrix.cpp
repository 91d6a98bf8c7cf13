// error: weft: [] indexes only vectors; write a(i, j) for an element, or slice(a, i) for a row.
#include <weft/weft.hpp>

using namespace weft;

double corner(const Tensor<double, 2>& a) { return a[0]; }
