#pragma once

// The operators of speech and generative models, and ONNX Runtime's own.

#include <weft/onnx/contrib/attention.hpp>
#include <weft/onnx/contrib/decoders.hpp>
#include <weft/onnx/contrib/fused.hpp>
#include <weft/onnx/contrib/quantized.hpp>
#include <weft/onnx/operators/matrices.hpp>
#include <weft/onnx/operators/random.hpp>
#include <weft/onnx/operators/signals.hpp>
