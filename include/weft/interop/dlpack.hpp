#pragma once

// DLPack, through which array libraries lend each other memory.
#include <weft/interop/dlpack_export.hpp>
#include <weft/interop/dlpack_import.hpp>
