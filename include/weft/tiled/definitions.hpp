#pragma once

// The definitions of all that <weft/tiled.hpp> declares WEFT_COMPILED.
