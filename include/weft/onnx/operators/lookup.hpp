#pragma once

#include <optional>

#include <weft/core/process_wide.hpp>
#include <weft/onnx/export/own_domains.hpp>
#include <weft/onnx/table.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

WEFT_COMPILED const Table& standard_operators() {
  static const Table& standard = lasting([] {
    Table table;
    for (const auto add :
         {add_activations, add_arithmetic, add_attention,    add_control_flow, add_convolutions,
          add_creation,    add_indexing,   add_losses,       add_math,         add_normalization,
          add_pooling,     add_products,   add_quantization, add_recurrent,    add_reductions,
          add_resizing,    add_sampling,   add_selection,    add_sequences,    add_shapes,
          add_slicing,     add_signals,    add_matrices,     add_random}) {
      add(table);
    }
    return table;
  }());
  return standard;
}

WEFT_COMPILED const Table& contrib_operators() {
  static const Table& contrib = lasting([] {
    Table table;
    for (const auto add :
         {add_contrib_attention, add_contrib_decoders, add_contrib_fused, add_contrib_quantized})
      add(table);
    return table;
  }());
  return contrib;
}

WEFT_COMPILED std::optional<OperatorEntry> find_operator(const ModelNode& node) {
  if (is_own_domain(node.domain)) return find_own_operator(node);
  // ONNX Runtime writes this one of its own into the standard domain.
  const bool is_contrib = node.domain == "com.microsoft" || node.is("SimplifiedLayerNormalization");
  if (!is_contrib && !node.domain.empty()) return std::nullopt;
  const auto& entries = (is_contrib ? contrib_operators() : standard_operators()).entries;
  const auto found = entries.find(node.op);
  return found == entries.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
