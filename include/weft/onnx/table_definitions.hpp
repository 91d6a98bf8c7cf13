#pragma once

#include <optional>

#include <weft/onnx/export/own_domains.hpp>
#include <weft/onnx/table.hpp>

#ifndef WEFT_PRECOMPILED
#include <weft/onnx/export/loading_definitions.hpp>
#include <weft/onnx/operators/common_definitions.hpp>
#include <weft/onnx/operators/further_definitions.hpp>
#endif

namespace weft::detail::inline WEFT_ISA::onnx {

WEFT_COMPILED const Table& standard_operators() {
  static const Table standard = [] {
    Table table;
    for (const auto add :
         {add_activations, add_arithmetic, add_attention,    add_control_flow, add_convolutions,
          add_creation,    add_indexing,   add_losses,       add_math,         add_normalization,
          add_pooling,     add_products,   add_quantization, add_recurrent,    add_reductions,
          add_resizing,    add_sampling,   add_selection,    add_sequences,    add_shapes,
          add_slicing}) {
      add(table);
    }
    return table;
  }();
  return standard;
}

WEFT_COMPILED std::optional<OperatorEntry> find_operator(const Node& node) {
  if (is_own_domain(node.domain)) return find_own_operator(node);
  if (!node.domain.empty()) return std::nullopt;
  const auto& entries = standard_operators().entries;
  const auto found = entries.find(node.op);
  return found == entries.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace weft::detail::inline WEFT_ISA::onnx
