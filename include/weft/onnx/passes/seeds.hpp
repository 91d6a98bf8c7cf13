#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <weft/nn/generator.hpp>
#include <weft/onnx/passes/dataflow.hpp>
#include <weft/onnx/table.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// Whether a Dropout is in training mode, or a call may put it there.
inline bool may_train(const ModelNode& dropout, const ValueUses& flow) {
  if (dropout.opset < 7) return !dropout.attributes.flag("is_test");
  const OnnxValue* const mode = flow.constant(dropout.input(2));
  if (mode == nullptr) return dropout.input(2) != omitted;
  return mode->size() != 1 || mode->real() != 0;
}

/// Gives each node that draws a generator, which all plans share. The result owns them.
inline std::vector<Generator> seed_random_nodes(Document& document, std::uint64_t seed) {
  std::vector<std::pair<ModelNode*, std::uint64_t>> seeds;
  const auto& entries = standard_operators().entries;
  const ValueUses flow(document);
  for_each_graph(document.main, [&](Graph& graph) {
    for (ModelNode& node : graph.nodes) {
      const auto entry = node.domain.empty() ? entries.find(node.op) : entries.end();
      if (entry == entries.end() || !entry->second.takes_attribute("seed")) continue;
      std::uint64_t own = draw_bits(seed);
      if (node.is("Dropout") && !may_train(node, flow)) continue;
      if (node.attributes.has("seed")) {
        own = node.is("Dropout") ? static_cast<std::uint64_t>(node.attributes.integer("seed"))
                                 : std::bit_cast<std::uint64_t>(node.attributes.real("seed"));
      }
      seeds.emplace_back(&node, own);
    }
  });
  std::vector<Generator> generators;
  generators.reserve(seeds.size());
  for (const auto& [node, own] : seeds)
    node->generator = &generators.emplace_back(std::make_shared<std::atomic<std::uint64_t>>(own));
  return generators;
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
