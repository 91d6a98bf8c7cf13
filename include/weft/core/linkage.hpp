#pragma once

// weft is header-only unless WEFT_PRECOMPILED is defined, as linking weft::precompiled does. Then
// the code that no user's type can change is compiled once, by the units in precompiled/.
//
// WEFT_COMPILED marks such a function. Its definition stands under `#ifdef WEFT_DEFINE_<UNIT>`,
// which only that unit defines; that of a template stays visible, and an `extern template` follows.
// The tag is how precompiled/isolate.sh knows a unit's entry points.
#ifdef WEFT_PRECOMPILED
#define WEFT_COMPILED [[gnu::abi_tag("compiled")]]
#else
#define WEFT_COMPILED inline
#define WEFT_DEFINE_DRIVER
#define WEFT_DEFINE_MAPS
#define WEFT_DEFINE_PLANNER
#define WEFT_DEFINE_ONNX_READING
#define WEFT_DEFINE_ONNX_MODEL
#define WEFT_DEFINE_ONNX_OPERATORS
#define WEFT_DEFINE_ONNX_FURTHER_OPERATORS
#define WEFT_DEFINE_ONNX_RARE_OPERATORS
#define WEFT_DEFINE_ONNX_EXPORT
#define WEFT_DEFINE_TILED_MACHINE
#define WEFT_DEFINE_TILED_COMPILER
#define WEFT_DEFINE_TILED_FILES
#define WEFT_DEFINE_TILED_VERTICES
#define WEFT_DEFINE_QUANTIZED
#endif
