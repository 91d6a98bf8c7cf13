#pragma once

// Reading and writing .npy files. The other formats need a library each, and so have headers of
// their own: <weft/io/npz.hpp> and <weft/io/safetensors.hpp>.
#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <weft/io/npy.hpp>
#include <weft/weft.hpp>

#pragma pop_macro("I")
