#pragma once

#include <array>
#include <charconv>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/graphviz.hpp>
#include <weft/graph/planning/groups.hpp>
#include <weft/graph/request.hpp>

// Writing a graph in Graphviz's DOT language.
namespace weft {
namespace detail::inline WEFT_ABI::graph {

/// Text for a quoted Graphviz label, in which nothing is an escape sequence or an entity.
inline std::string graphviz_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\') escaped += '\\';
    if (c == '&') {
      escaped += "&amp;";
    } else {
      escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return escaped;
}

inline std::string graphviz_label(const Node& node) {
  if (node.is(Operator::Kind::custom)) return graphviz_text(node.op->name);
  std::string name(node.data() != nullptr ? "data" : node.op->name);
  if (node.is(Operator::Kind::constant)) {
    std::array<char, 32> digits{};
    name.assign(digits.data(),
                std::to_chars(digits.data(), digits.data() + digits.size(),
                              node.op->number.value_or(0), std::chars_format::general, 6)
                    .ptr);
  }
  const bool has_shape = node.shape_known || node.data() != nullptr;
  return join(graphviz_text(name), "\\n", name_of(node.dtype), " ",
              has_shape ? join(node.shape()) : "(?)");
}

/// With `grouping`, the nodes that share a kernel are boxed together.
inline std::string graphviz(std::span<const NodePtr> roots, const std::vector<NodePtr>& order,
                            const Grouping* grouping) {
  AddressSet position;
  std::string text = "digraph weft {\n  node [shape=box];\n";
  for (const NodePtr& node : order) {
    const std::size_t id = position.number(node.get());
    const bool is_leaf = node->data() != nullptr;
    text += join("  n", id, " [label=\"", graphviz_label(*node),
                 is_leaf ? "\", shape=ellipse];\n" : "\"];\n");
    if (is_leaf) continue;
    for (const NodePtr& input : node->inputs)
      text += join("  n", position.number(input.get()), " -> n", id, ";\n");
  }
  for (const NodePtr& root : roots)
    text += join("  n", position.number(root.get()), " [peripheries=2];\n");
  for (std::size_t root = 0; grouping != nullptr && root < order.size(); ++root) {
    if (grouping->items[root].group != root ||
        grouping->items[root].next_member == Grouping::nobody)
      continue;
    text += join("  subgraph cluster_", root, " { style=dashed;");
    for (std::size_t i = root; i != Grouping::nobody; i = grouping->items[i].next_member)
      text += join(" n", i, ";");
    text += " }\n";
  }
  return text + "}\n";
}

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

WEFT_COMPILED std::string to_graphviz(const Arrays& arrays, GraphForm form) {
  namespace graph = detail::graph;
  const std::vector<graph::NodePtr> roots = graph::nodes_of(arrays);
  if (form == GraphForm::as_built)
    return graph::graphviz(roots, graph::pending_nodes(roots), nullptr);
  std::vector<std::string> fired;
  const std::vector<graph::NodePtr> rewritten =
      graph::Simplifier(graph::standard_choice(), fired).run(graph::Request(roots).values);
  const graph::Grouping grouping(rewritten, graph::standard_choice());
  return graph::graphviz(rewritten, grouping.numbered.nodes, &grouping);
}

}  // namespace WEFT_ABI
}  // namespace weft
