// error: weft: a Fixed of shape (3, 3) cannot take values of shape (2, 3)
#include <weft/weft.hpp>

using namespace weft;

const Fixed<double, 3, 3> m{{1, 2, 3}, {4, 5, 6}};
