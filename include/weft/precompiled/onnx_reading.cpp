// Part of weft::onnx: from protobuf's messages to a Document, and other weights back into them.
#define WEFT_DEFINE_ONNX_READING

#include <weft/onnx.hpp>
