#pragma once

// Training: random Arrays, further layers, clipping, and saving a run in order to resume it. It
// needs nlohmann-json's headers. Training on several machines is in <weft/nn/data_parallel.hpp>.
#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I
#include <weft/graph.hpp>
#include <weft/io/training_file.hpp>
#include <weft/nn/clipping.hpp>
#include <weft/nn/generator.hpp>
#include <weft/nn/layers.hpp>
#pragma pop_macro("I")
