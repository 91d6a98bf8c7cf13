#pragma once

#include <string>
#include <string_view>

#include <weft/tiled/files/html.hpp>
#include <weft/tiled/files/layers_csv.hpp>
#include <weft/tiled/files/results_json.hpp>
#include <weft/tiled/files/tile_graph.hpp>
#include <weft/tiled/files/trace.hpp>
#include <weft/tiled/reports.hpp>

namespace weft::tiled::inline WEFT_ABI {

WEFT_COMPILED std::string json_report(const Program& program) {
  return detail::manycore::reports::results_text(program.chip(), program.results());
}

WEFT_COMPILED std::string csv_report(const Program& program) {
  return detail::chip_files::layers_text(program.results());
}

WEFT_COMPILED std::string html_report(const Program& program, std::string_view title) {
  using namespace detail::manycore;
  return reports::page_of(ProgramAccess::code(program), program.results(), title);
}

WEFT_COMPILED std::string perfetto_trace(const Program& program) {
  using namespace detail::manycore;
  return reports::TraceEvents(ProgramAccess::code(program), program.results()).text();
}

WEFT_COMPILED std::string tile_graph(const Program& program) {
  using namespace detail::manycore;
  return reports::legible_tile_graph(ProgramAccess::code(program)).text();
}

}  // namespace weft::tiled::inline WEFT_ABI
