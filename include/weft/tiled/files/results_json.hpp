#pragma once

#include <string>
#include <string_view>

#include <weft/core/isa.hpp>
#include <weft/tiled/files/chip_json.hpp>
#include <weft/tiled/results.hpp>

namespace weft::detail::inline WEFT_ISA::manycore::reports {

using chip_files::dumped;
using chip_files::Json;

/// All but the lists.
inline Json summary_of(const tiled::Chip& chip, const tiled::Results& results) {
  const tiled::LowerBound& bound = results.lower_bound;
  return {{"version", 1},
          {"cycles", results.cycles},
          {"seconds", results.seconds},
          {"lower_bound_cycles", bound.cycles()},
          {"lower_bound",
           {{"compute", bound.compute},
            {"critical_path", bound.critical_path},
            {"dram", bound.dram},
            {"binding", bound.binding()}}},
          {"utilisation", results.utilisation},
          {"peak_sram_bytes", results.peak_sram_bytes},
          {"dram_read_bytes", results.dram_read_bytes},
          {"dram_write_bytes", results.dram_write_bytes},
          {"chip", chip_files::json_of(chip)}};
}

/// A line for each member and each entry of a list, which suits grep and diff.
inline std::string results_text(const tiled::Chip& chip, const tiled::Results& results) {
  std::string text;
  const auto begin_member = [&](std::string_view key) {
    text += join(text.empty() ? "{" : ",", "\n  \"", key, "\": ");
  };
  const auto add_list = [&](std::string_view key, const auto& list, const auto& json_of) {
    begin_member(key);
    text += '[';
    for (const auto& entry : list)
      text += join(&entry == list.data() ? "" : ",", "\n    ", dumped(json_of(entry)));
    text += "\n  ]";
  };

  const Json summary = summary_of(chip, results);
  for (const auto& member : summary.items()) {
    begin_member(member.key());
    text += dumped(member.value());
  }
  add_list("cores", results.cores, [](const tiled::CoreResult& core) -> Json {
    return {{"busy_cycles", core.busy_cycles}, {"peak_sram_bytes", core.peak_sram_bytes}};
  });
  add_list("links", results.links, [](const tiled::LinkResult& link) -> Json {
    return {{"from", link.from}, {"to", link.to}, {"bytes", link.bytes}};
  });
  add_list("steps", results.steps, [](const tiled::StepResult& step) -> Json {
    return {{"name", step.name},
            {"start", step.start},
            {"repeats", step.repeats},
            {"cycles", step.cycles},
            {"exchange_cycles", step.exchange_cycles},
            {"compute_cycles", step.compute_cycles},
            {"background_cycles", step.background_cycles},
            {"peak_sram_bytes", step.peak_sram_bytes},
            {"total_sram_bytes", step.total_sram_bytes}};
  });
  return text + "\n}\n";
}

}  // namespace weft::detail::inline WEFT_ISA::manycore::reports
