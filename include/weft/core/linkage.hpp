#pragma once

// weft is header-only unless WEFT_PRECOMPILED is defined, as linking weft::precompiled does. Then
// the code that no user's type can change is compiled once, by the units in precompiled/.
//
// WEFT_COMPILED marks such a function. Its definition stands under `#ifdef WEFT_DEFINE_<UNIT>`,
// which only that unit defines. If it is `noinline`, GCC allows the mark on the definition alone.
//
// WEFT_INSTANTIATED marks a template of which a unit holds the instances that are `extern`. The tag
// is how precompiled/isolate.sh tells those from the unit's inline functions.
#ifdef WEFT_PRECOMPILED
#define WEFT_COMPILED
#define WEFT_INSTANTIATED [[gnu::abi_tag("instance")]]
#else
#define WEFT_COMPILED inline
#define WEFT_INSTANTIATED
#define WEFT_DEFINE_DRIVER
#define WEFT_DEFINE_KERNELS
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
