#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <weft/core/error.hpp>
#include <weft/tiled/files/csv.hpp>
#include <weft/tiled/results.hpp>

namespace weft::detail::chip_files {

template <class T, class Spell>
std::string joined_by(std::string_view separator, const std::vector<T>& list, const Spell& spell) {
  std::string text;
  for (const T& entry : list) text += join(&entry == list.data() ? "" : separator, spell(entry));
  return text;
}

inline Json cells_of(const tiled::LayerResult& layer) {
  const auto same = [](const auto& entry) { return entry; };
  const auto extents = [&](const std::vector<Index>& list) { return joined_by("x", list, same); };
  const auto shape = [&](const tiled::LayerTensor& tensor) {
    return tensor.shape.empty() ? "scalar" : extents(tensor.shape);
  };
  const auto width = [](const tiled::LayerTensor& tensor) { return dumped(tensor.element_bytes); };
  const bool is_mapped = layer.result.element_bytes > 0;
  return {{"name", layer.name},
          {"nodes", joined_by(" ", layer.nodes, same)},
          {"operand_shapes", joined_by(" ", layer.operands, shape)},
          {"operand_element_bytes", joined_by(" ", layer.operands, width)},
          {"result_shape", is_mapped ? shape(layer.result) : ""},
          {"result_element_bytes", layer.result.element_bytes},
          {"unit", layer.mapping.uses_matrix_unit ? "matrix" : "vector"},
          {"loops", extents(layer.mapping.loops)},
          {"grid", extents(layer.mapping.grid)},
          {"tile", extents(layer.mapping.tile)},
          {"repeats", layer.repeats},
          {"cycles", layer.cycles},
          {"flops", layer.flops},
          {"dram_read_bytes", layer.dram_read_bytes},
          {"dram_write_bytes", layer.dram_write_bytes},
          {"joules", layer.joules},
          {"limit", name_of(layer.limits.largest())}};
}

inline std::string layers_text(const tiled::Results& results) {
  std::string text = csv_header(cells_of({}));
  for (const tiled::LayerResult& layer : results.layers) text += csv_row(cells_of(layer));
  return text;
}

}  // namespace weft::detail::chip_files
