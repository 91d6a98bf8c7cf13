#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <weft/core/isa.hpp>
#include <weft/tiled/files/chip_json.hpp>
#include <weft/tiled/results.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::reports {

using chip_files::dumped;
using chip_files::Json;

inline Json json_of(const tiled::Limits& limits) {
  Json json;
  for (std::size_t k = 0; k < limits.cycles.size(); ++k)
    json[std::string(tiled::limit_names[k])] = limits.cycles[k];
  return json;
}

inline Json json_of(const tiled::LayerTensor& tensor) {
  return {{"name", tensor.name},
          {"shape", tensor.shape},
          {"element_bytes", tensor.element_bytes},
          {"is_in_sram", tensor.is_in_sram}};
}

inline Json json_of(const tiled::LayerResult& layer) {
  Json operands = Json::array();
  for (const tiled::LayerTensor& operand : layer.operands) operands.push_back(json_of(operand));
  const tiled::LayerMapping& mapping = layer.mapping;
  return {{"name", layer.name},
          {"nodes", layer.nodes},
          {"operands", operands},
          {"result", json_of(layer.result)},
          {"mapping",
           {{"unit", mapping.uses_matrix_unit ? "matrix" : "vector"},
            {"loops", mapping.loops},
            {"grid", mapping.grid},
            {"tile", mapping.tile},
            {"is_double_buffered", mapping.is_double_buffered}}},
          {"repeats", layer.repeats},
          {"first_step", layer.first_step},
          {"start", layer.start},
          {"cycles", layer.cycles},
          {"flops", layer.flops},
          {"dram_read_bytes", layer.dram_read_bytes},
          {"dram_write_bytes", layer.dram_write_bytes},
          {"prefetched_bytes", layer.prefetched_bytes},
          {"joules", layer.joules},
          {"limit", name_of(layer.limits.largest())},
          {"limits", json_of(layer.limits)}};
}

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
            {"dram_ports", bound.dram_ports},
            {"binding", bound.binding()}}},
          {"limit", name_of(results.limits.largest())},
          {"limits", json_of(results.limits)},
          {"flops", results.flops},
          {"utilisation", results.utilisation},
          {"useful_utilisation", results.useful_utilisation()},
          {"joules", results.energy.total()},
          {"energy",
           {{"compute", results.energy.compute},
            {"sram", results.energy.sram},
            {"links", results.energy.links},
            {"dram", results.energy.dram},
            {"standing", results.energy.standing}}},
          {"peak_sram_bytes", results.peak_sram_bytes},
          {"dram_read_bytes", results.dram_read_bytes},
          {"dram_write_bytes", results.dram_write_bytes},
          {"steady",
           {{"cycles", results.steady.cycles},
            {"seconds", results.steady.seconds},
            {"joules", results.steady.joules},
            {"dram_read_bytes", results.steady.dram_read_bytes},
            {"resident_bytes", results.steady.resident_bytes}}},
          {"chip", chip_files::json_of(chip)}};
}

/// A line for each member and each entry of a list, which suits grep and diff.
inline std::string results_text(const tiled::Chip& chip, const tiled::Results& results) {
  std::string text;
  const auto begin_member = [&](std::string_view key) {
    text += join(text.empty() ? "{" : ",", "\n  \"", key, "\": ");
  };
  const auto add_list = [&](std::string_view key, const auto& list, const auto& spell) {
    begin_member(key);
    text += '[';
    for (const auto& entry : list)
      text += join(&entry == list.data() ? "" : ",", "\n    ", dumped(spell(entry)));
    text += "\n  ]";
  };

  const Json summary = summary_of(chip, results);
  for (const auto& member : summary.items()) {
    begin_member(member.key());
    text += dumped(member.value());
  }
  add_list("layers", results.layers,
           [](const tiled::LayerResult& layer) { return json_of(layer); });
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
            {"fixed_cycles", step.fixed_cycles},
            {"dram_read_bytes", step.dram_read_bytes},
            {"dram_write_bytes", step.dram_write_bytes},
            {"peak_sram_bytes", step.peak_sram_bytes},
            {"total_sram_bytes", step.total_sram_bytes}};
  });
  return text + "\n}\n";
}

}  // namespace weft::detail::inline WEFT_ABI::manycore::reports
