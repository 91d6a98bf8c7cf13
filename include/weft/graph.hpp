#pragma once

// The run-time tier: Array, whose rank and element type are values, and what works on its graphs.

#include <weft/graph/array.hpp>
#include <weft/graph/assign.hpp>
#include <weft/graph/compile.hpp>
#include <weft/graph/contraction/einsum.hpp>
#include <weft/graph/contraction/tensordot.hpp>
#include <weft/graph/creation.hpp>
#include <weft/graph/custom.hpp>
#include <weft/graph/explain.hpp>
#include <weft/graph/implementations.hpp>
#include <weft/graph/typed_node.hpp>
#include <weft/graph/values.hpp>
#include <weft/weft.hpp>
