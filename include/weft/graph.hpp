#pragma once

// The run-time tier: Array, whose rank and element type are values, and what works on its graphs.

#include <weft/weft.hpp>  // First, for what it does in Debug builds.

#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <weft/graph/array.hpp>
#include <weft/graph/assign.hpp>
#include <weft/graph/compile.hpp>
#include <weft/graph/contraction/einsum.hpp>
#include <weft/graph/contraction/tensordot.hpp>
#include <weft/graph/creation.hpp>
#include <weft/graph/custom.hpp>
#include <weft/graph/explain.hpp>
#include <weft/graph/finder.hpp>
#include <weft/graph/gradients/check_grad.hpp>
#include <weft/graph/gradients/checkpoint.hpp>
#include <weft/graph/gradients/grad.hpp>
#include <weft/graph/graphviz.hpp>
#include <weft/graph/implementations.hpp>
#include <weft/graph/in_place.hpp>
#include <weft/graph/optimizers/optimizers.hpp>
#include <weft/graph/scan/scan.hpp>
#include <weft/graph/scan/stack.hpp>
#include <weft/graph/typed_node.hpp>
#include <weft/graph/values.hpp>

#pragma pop_macro("I")
