// error: view needs an xtensor expression that is strided memory
#include <weft/interop/xtensor.hpp>

#include "interop/xtensor_headers.hpp"

using namespace weft;

auto lazy(xt::xtensor<float, 1>& x) { return view(x + x); }
