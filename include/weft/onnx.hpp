#pragma once

// ONNX models. Unless WEFT_PRECOMPILED is defined, this needs libonnx's protobuf types.

#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <weft/onnx/model.hpp>
#include <weft/onnx/save.hpp>

#ifdef WEFT_DEFINE_ONNX_EXPORT
#include <weft/onnx/export/saving.hpp>
#endif

#ifdef WEFT_DEFINE_ONNX_READING
#include <weft/onnx/reading/documents.hpp>
#include <weft/onnx/write_back/weights.hpp>
#endif

#ifdef WEFT_DEFINE_ONNX_MODEL
#include <weft/onnx/loaded_model.hpp>
#include <weft/onnx/narrowing.hpp>
#include <weft/onnx/operators/lookup.hpp>
#endif

#ifdef WEFT_DEFINE_ONNX_OPERATORS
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
#endif

#ifdef WEFT_DEFINE_ONNX_FURTHER_OPERATORS
#include <weft/onnx/operators/attention.hpp>
#include <weft/onnx/operators/control_flow.hpp>
#include <weft/onnx/operators/losses.hpp>
#include <weft/onnx/operators/quantization.hpp>
#include <weft/onnx/operators/recurrent.hpp>
#include <weft/onnx/operators/resizing.hpp>
#include <weft/onnx/operators/sampling.hpp>
#include <weft/onnx/operators/selection.hpp>
#include <weft/onnx/operators/sequences.hpp>
#endif

#ifdef WEFT_DEFINE_ONNX_RARE_OPERATORS
#include <weft/onnx/contrib/attention.hpp>
#include <weft/onnx/contrib/decoders.hpp>
#include <weft/onnx/contrib/fused.hpp>
#include <weft/onnx/contrib/quantized.hpp>
#include <weft/onnx/operators/matrices.hpp>
#include <weft/onnx/operators/random.hpp>
#include <weft/onnx/operators/signals.hpp>
#endif

#pragma pop_macro("I")
