#pragma once

// Tensor, View and Ref as parameters and results of functions that nanobind binds.

// Python.h, which this includes, must come before the standard headers.
#include <nanobind/nanobind.h>

#include <weft/interop/nanobind_casters.hpp>
#include <weft/weft.hpp>
