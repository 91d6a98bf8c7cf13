// Part of weft::onnx: from protobuf's messages to a Document, and other weights back into them.

#include <weft/onnx/reading/read_definitions.hpp>
#include <weft/onnx/write_back/definitions.hpp>
