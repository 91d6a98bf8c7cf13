#pragma once

// Other libraries' containers as operands and destinations. Include those libraries yourself.
#include <weft/interop/xtensor.hpp>
#include <weft/weft.hpp>
