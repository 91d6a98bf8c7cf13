#pragma once

// How a program runs, as the text of a file: see docs/weft-sim.md. Unless WEFT_PRECOMPILED is
// defined, this needs nlohmann-json's headers.

#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <string>
#include <string_view>

#include <weft/core/linkage.hpp>
#include <weft/tiled.hpp>

namespace weft::tiled::inline WEFT_ABI {

/// The chip, and all that Results holds.
WEFT_COMPILED std::string json_report(const Program& program);

/// A row for each layer.
WEFT_COMPILED std::string csv_report(const Program& program);

/// One page that needs no other file: limits, a roofline, timelines, maps of the chip, and layers.
WEFT_COMPILED std::string html_report(const Program& program, std::string_view title = "Program");

/// A track for each core, in the JSON trace format that Perfetto opens.
WEFT_COMPILED std::string perfetto_trace(const Program& program);

/// The tasks, coloured by core, and the data between them, in Graphviz's DOT language.
WEFT_COMPILED std::string tile_graph(const Program& program);

}  // namespace weft::tiled::inline WEFT_ABI

#ifdef WEFT_DEFINE_TILED_FILES
#include <weft/tiled/files/report_texts.hpp>
#endif

#pragma pop_macro("I")
