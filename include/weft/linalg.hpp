#pragma once

// Linear algebra on the last two axes, for both tiers. Typed operands give Tensors at once.
#include <weft/weft.hpp>  // First, for what it does in Debug builds.

#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <weft/linalg/decompositions.hpp>
#include <weft/linalg/fixed/functions.hpp>
#include <weft/linalg/least_squares.hpp>
#include <weft/linalg/norms.hpp>
#include <weft/linalg/solving.hpp>

#pragma pop_macro("I")
