#pragma once

// Other libraries' memory as operands and destinations. Their types are recognised by their
// members, so include those libraries yourself.
#include <weft/weft.hpp>  // First, for what it does in Debug builds.

#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <weft/interop/dlpack.hpp>
#include <weft/interop/eigen.hpp>
#include <weft/interop/mdspan.hpp>
#include <weft/interop/ranges.hpp>
#include <weft/interop/xtensor.hpp>

#pragma pop_macro("I")
