#pragma once

// Reading and writing .npy files. The other formats need a library each, and so have headers of
// their own: <weft/io/npz.hpp> and <weft/io/safetensors.hpp>.
#include <weft/weft.hpp>  // First, for what it does in Debug builds.

#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <weft/io/npy.hpp>

#pragma pop_macro("I")
