#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <weft/tiled.hpp>
#include <weft/tiled/files/page/document.hpp>
#include <weft/tiled/files/page/maps.hpp>
#include <weft/tiled/files/page/markup.hpp>
#include <weft/tiled/files/page/overview.hpp>
#include <weft/tiled/files/page/roofline.hpp>
#include <weft/tiled/files/page/timeline.hpp>
#include <weft/tiled/files/results_json.hpp>
#include <weft/tiled/machine/dram.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::reports {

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
  SharedValues loads;
  std::vector<std::array<Index, 11>> rows;
  std::vector<Index> repeats;
  Index layer = 0;
  for (Index k = 0; k < std::ssize(results.steps); ++k) {
    if (layer + 1 < std::ssize(results.layers) && results.layers[layer + 1].first_step == k)
      ++layer;
    const tiled::StepResult& step = results.steps[k];
    const std::array row{layer,
                         loads.position_of(busy_runs(code.steps[k], code.chip.cores())),
                         step.cycles,
                         step.exchange_cycles,
                         step.compute_cycles,
                         step.background_cycles,
                         step.peak_sram_bytes,
                         step.total_sram_bytes,
                         step.fixed_cycles,
                         step.dram_read_bytes,
                         step.dram_write_bytes};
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
  Json ports = Json::array();
  const DramPorts placed(code.chip);
  for (Index port = 0; port < placed.count(); ++port) ports.push_back(placed.core_of(port));
  Json layers = Json::array();
  for (const tiled::LayerResult& each : results.layers) layers.push_back(json_of(each));
  return join(R"({"title":)", dumped(title), R"(,"results":)",
              dumped(summary_of(code.chip, results)), R"(,"cores":)", dumped(cores), R"(,"links":)",
              dumped(links), R"(,"ports":)", dumped(ports), R"(,"layers":)", dumped(layers),
              R"(,"loads":[)", loads.entries(), R"(],"steps":)", dumped(rows), R"(,"repeats":)",
              dumped(repeats), "}");
}

inline std::string page_of(const Code& code, const tiled::Results& results,
                           std::string_view title) {
  return page::document(page::markup, page_data(code, results, title),
                        {page::overview, page::roofline, page::timeline, page::maps});
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::reports
