// error: weft: braces hold values, with one level for each axis
#include <weft/weft.hpp>

using namespace weft;

const Tensor<double, 2> m{3, 3};
