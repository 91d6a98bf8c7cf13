#pragma once

// The operators of loops, transformers, quantized models and detectors.

#include <weft/onnx/operators/attention.hpp>
#include <weft/onnx/operators/control_flow.hpp>
#include <weft/onnx/operators/losses.hpp>
#include <weft/onnx/operators/quantization.hpp>
#include <weft/onnx/operators/recurrent.hpp>
#include <weft/onnx/operators/resizing.hpp>
#include <weft/onnx/operators/sampling.hpp>
#include <weft/onnx/operators/selection.hpp>
#include <weft/onnx/operators/sequences.hpp>
