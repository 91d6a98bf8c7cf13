// error: a view would outlive this temporary xtensor container
#include <weft/interop/xtensor.hpp>

#include "interop/xtensor_headers.hpp"

using namespace weft;

auto dangling() { return view(xt::xtensor<float, 1>{1, 2}); }
