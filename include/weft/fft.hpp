#pragma once

// Discrete Fourier transforms of any length, for both tiers. Typed operands give Tensors at once.
#include <weft/weft.hpp>  // First, for what it does in Debug builds.

#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <weft/fft/frequencies.hpp>
#include <weft/fft/transforms.hpp>

#pragma pop_macro("I")
