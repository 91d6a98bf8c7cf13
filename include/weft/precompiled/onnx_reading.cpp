// Part of weft::onnx: from protobuf's messages to a Document.

#include <weft/onnx/reading/read_definitions.hpp>
