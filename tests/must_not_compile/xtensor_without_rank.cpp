// error: this xtensor type has no static rank
#include <weft/interop/xtensor.hpp>

#include "interop/xtensor_headers.hpp"

using namespace weft;

auto unranked(xt::xarray<float>& x) { return view(x); }
