#pragma once

// The operators that most models use.

#include <weft/onnx/operators/activations.hpp>
#include <weft/onnx/operators/arithmetic.hpp>
#include <weft/onnx/operators/convolutions.hpp>
#include <weft/onnx/operators/creation.hpp>
#include <weft/onnx/operators/indexing.hpp>
#include <weft/onnx/operators/math.hpp>
#include <weft/onnx/operators/normalization.hpp>
#include <weft/onnx/operators/pooling.hpp>
#include <weft/onnx/operators/products.hpp>
#include <weft/onnx/operators/reductions.hpp>
#include <weft/onnx/operators/shapes.hpp>
#include <weft/onnx/operators/slicing.hpp>
