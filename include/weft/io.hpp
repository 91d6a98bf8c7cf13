#pragma once

// Reading and writing files.
#include <weft/io/npy.hpp>
#include <weft/weft.hpp>
