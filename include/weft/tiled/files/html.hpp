#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <weft/tiled.hpp>
#include <weft/tiled/files/page/maps.hpp>
#include <weft/tiled/files/page/markup.hpp>
#include <weft/tiled/files/page/overview.hpp>
#include <weft/tiled/files/page/timeline.hpp>
#include <weft/tiled/files/results_json.hpp>

namespace weft::detail::inline WEFT_ISA::manycore::reports {

/// Values that many steps share, each once, as the entries of a JSON list.
class SharedValues {
 public:
  Index position_of(const std::string& json) {
    const auto [entry, is_new] = positions_.try_emplace(json, std::ssize(positions_));
    if (is_new) entries_ += join(entries_.empty() ? "" : ",", json);
    return entry->second;
  }
  const std::string& entries() const { return entries_; }

 private:
  std::map<std::string, Index> positions_;
  std::string entries_;
};

/// [cycles, count] for each run of cores that are equally busy.
inline std::string busy_runs(const Superstep& step, Index cores) {
  std::vector<Index> busy(cores);
  for (const Task& task : step.tasks) busy[task.core] += task.cycles;
  std::string runs;
  for (Index first = 0, end = 0; first < cores; first = end) {
    while (end < cores && busy[end] == busy[first]) ++end;
    runs += join(first == 0 ? "[" : ",[", busy[first], ",", end - first, "]");
  }
  return "[" + runs + "]";
}

/// What the page's script draws. Equal steps in a row are merged, so that it grows with the
/// variety of the steps and not with steps times cores.
inline std::string page_data(const Code& code, const tiled::Results& results,
                             std::string_view title) {
  SharedValues names;
  SharedValues loads;
  std::vector<std::array<Index, 8>> rows;
  std::vector<Index> repeats;
  for (std::size_t k = 0; k < results.steps.size(); ++k) {
    const tiled::StepResult& step = results.steps[k];
    const std::array row{names.position_of(dumped(step.name)),
                         loads.position_of(busy_runs(code.steps[k], code.chip.cores())),
                         step.cycles,
                         step.exchange_cycles,
                         step.compute_cycles,
                         step.background_cycles,
                         step.peak_sram_bytes,
                         step.total_sram_bytes};
    if (rows.empty() || rows.back() != row) {
      rows.push_back(row);
      repeats.push_back(0);
    }
    repeats.back() += step.repeats;
  }

  Json cores = Json::array();
  for (const tiled::CoreResult& core : results.cores)
    cores.push_back({core.busy_cycles, core.peak_sram_bytes});
  Json links = Json::array();
  for (const tiled::LinkResult& link : results.links)
    links.push_back({link.from, link.to, link.bytes});
  return join(R"({"title":)", dumped(title), R"(,"results":)",
              dumped(summary_of(code.chip, results)), R"(,"cores":)", dumped(cores), R"(,"links":)",
              dumped(links), R"(,"names":[)", names.entries(), R"(],"loads":[)", loads.entries(),
              R"(],"steps":)", dumped(rows), R"(,"repeats":)", dumped(repeats), "}");
}

/// Names reach the page only as JSON without a '<', and the script only ever sets them as text.
inline std::string page_of(const Code& code, const tiled::Results& results,
                           std::string_view title) {
  std::string data;
  for (const char& letter : page_data(code, results, title))
    data += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  return join(page::markup, R"(<script id="data" type="application/json">)", data,
              "</script>\n<script>\n'use strict';", page::overview, page::timeline, page::maps,
              "</script>\n</body>\n</html>\n");
}

}  // namespace weft::detail::inline WEFT_ISA::manycore::reports
