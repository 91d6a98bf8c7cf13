#pragma once

#include <array>
#include <charconv>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/graph/evaluate.hpp>
#include <weft/graph/planning/groups.hpp>
#include <weft/graph/rewriting/simplify.hpp>

namespace weft {

/// Which form of a graph to draw.
enum class GraphForm : unsigned char { as_built, rewritten };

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

/// The plan that `eval` would follow now. Nothing is computed.
template <AnyRuleSet Rules>
Plan explain(const Rules& rule_set, const Arrays& arrays) {
  const detail::graph::Request request(detail::graph::nodes_of(arrays));
  return plan(request, detail::graph::RuleChoice(rule_set))->describe();
}
template <AnyRuleSet Rules, detail::AnyArray A>
Plan explain(const Rules& rule_set, const A& array) {
  return explain(rule_set, Arrays{array});
}
inline Plan explain(const Arrays& arrays) { return explain(rules::standard, arrays); }
template <detail::AnyArray First, detail::AnyArray... Others>
Plan explain(const First& first, const Others&... others) {
  return explain(Arrays{first, others...});
}

/// Evaluates, and returns the plan with the time of each kernel.
inline Plan profile(const Arrays& arrays) {
  detail::graph::Request request(detail::graph::nodes_of(arrays));
  const auto executable = plan(request, detail::graph::standard_choice());
  Plan timed = executable->describe();
  request.run(*executable, &timed);
  return timed;
}
inline Plan profile(const Array& array) { return profile(Arrays{array}); }

/// What is still to be computed for these Arrays, in Graphviz's DOT language.
inline std::string to_graphviz(const Arrays& arrays, GraphForm form = GraphForm::as_built) {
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
inline std::string to_graphviz(const Array& array, GraphForm form = GraphForm::as_built) {
  return to_graphviz(Arrays{array}, form);
}

}  // namespace WEFT_ABI
}  // namespace weft
