// C's <complex.h> defines the macro I, which weft and its dependencies use as a name.
#include <complex.h>  // NOLINT(modernize-deprecated-headers)

#include <weft/graph.hpp>
#include <weft/interop.hpp>
#include <weft/io.hpp>
#include <weft/io/npz.hpp>
#include <weft/io/safetensors.hpp>
#include <weft/onnx.hpp>
#include <weft/tiled.hpp>
#include <weft/tiled/chip_file.hpp>
#include <weft/tiled/mpi.hpp>
#include <weft/tiled/reports.hpp>
#include <weft/tiled/vertex_graph.hpp>
#include <weft/weft.hpp>

#if !defined(__STRICT_ANSI__) && !defined(I)
#error "weft must leave the macro as it was"
#endif
