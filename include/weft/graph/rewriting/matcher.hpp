#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/core/linkage.hpp>
#include <weft/graph/array.hpp>
#include <weft/rules/rule.hpp>

// The typed tier's rules on a graph: each pattern is lowered to a table, which one matcher reads.
namespace weft::detail::inline WEFT_ABI::graph {

/// One node of a pattern; its children follow it in the table.
struct PatternEntry {
  enum class Type : unsigned char { any, number, literal, applied, both, either };

  Type type;
  int id = -1;
  std::size_t rank = any_rank;
  std::optional<DType> dtype = {};
  double value = 0;
  const void* operation = nullptr;
  std::size_t children = 0;
  std::size_t length = 1;  // Of the entry with all below it.
};

using PatternTable = std::vector<PatternEntry>;

struct PatternLowering {
  using Type = PatternEntry::Type;

  template <int Id, std::size_t Rank, class T>
  void add(patterns::Placeholder<Id, patterns::HasType<Rank, T>> /*pattern*/) {
    table.push_back({Type::any, Id, Rank});
    if constexpr (ArrayElement<T>) {
      table.back().dtype = dtype_for<T>;
    } else if constexpr (!std::is_void_v<T>) {
      table.back().rank = max_rank + 1;  // No Array holds that type.
    }
  }
  template <int Id>
  void add(patterns::Placeholder<Id, patterns::IsNumber> /*pattern*/) {
    table.push_back({Type::number, Id});
  }
  void add(patterns::Literal literal) {
    table.push_back({.type = Type::literal, .value = literal.value});
  }
  template <class Op, class... Ps>
  void add(const patterns::Applied<Op, Ps...>& pattern) {
    add_parent({.type = Type::applied, .operation = &type_key<Op>}, pattern.args);
  }
  template <class A, class B>
  void add(const patterns::Both<A, B>& pattern) {
    add_parent({Type::both}, pattern.parts);
  }
  template <class A, class B>
  void add(const patterns::Either<A, B>& pattern) {
    add_parent({Type::either}, pattern.parts);
  }

  template <std::size_t... Is, class... Ps>
  void add_parent(PatternEntry entry,
                  const IndexedChildren<std::index_sequence<Is...>, Ps...>& children) {
    const std::size_t position = table.size();
    entry.children = sizeof...(Ps);
    table.push_back(entry);
    (add(child<Is>(children)), ...);
    table[position].length = table.size() - position;
  }

  PatternTable table;
};

/// A matched Array, with the attributes that the library's own rules read.
struct MatchedArray : Array {
  template <class Op>
  const Op& operation() const {
    return Handle::node(*this)->op->template as<Op>();
  }
};

struct MatchedNumber {
  double value;
};

/// How many readers each node has.
using UseCounts = AddressMap<std::size_t>;

class GraphMatch {
 public:
  template <int Id, class Test>
  MatchedArray operator[](patterns::Placeholder<Id, Test> /*name*/) const {
    return {Handle::array(*find(Id))};
  }
  template <int Id>
  MatchedNumber operator[](patterns::Placeholder<Id, patterns::IsNumber> /*name*/) const {
    return {(*find(Id))->op->number.value_or(0)};
  }

  /// Matches the pattern that starts at `entry`.
  WEFT_COMPILED bool match(const PatternEntry* entry, const NodePtr& root, const UseCounts& uses);

 private:
  const NodePtr* find(int id) const {
    for (const auto& [bound_id, node] : bindings_) {
      if (bound_id == id) return node;
    }
    return nullptr;
  }

  WEFT_COMPILED bool bind(int id, const NodePtr& node);

  WEFT_COMPILED bool fits(const PatternEntry* entry, const NodePtr& node);

  std::vector<std::pair<int, const NodePtr*>> bindings_;
  std::vector<const Node*> absorbed_;
};

#ifdef WEFT_DEFINE_PLANNER

WEFT_COMPILED bool GraphMatch::match(const PatternEntry* entry, const NodePtr& root,
                                     const UseCounts& uses) {
  if (!fits(entry, root)) return false;
  // An absorbed node that something outside the match reads would be computed twice.
  for (const Node* node : absorbed_) {
    std::size_t inside = 0;
    for (const Node* reader : absorbed_) {
      for (const NodePtr& input : reader->inputs) inside += input.get() == node ? 1 : 0;
    }
    if (node != root.get() && uses.value_or(node, 0) > inside) return false;
  }
  return true;
}

WEFT_COMPILED bool GraphMatch::bind(int id, const NodePtr& node) {
  if (const NodePtr* const earlier = find(id)) return *earlier == node;
  bindings_.emplace_back(id, &node);
  return true;
}

WEFT_COMPILED bool GraphMatch::fits(const PatternEntry* entry, const NodePtr& node) {
  using Type = PatternEntry::Type;
  const PatternEntry* child = entry + 1;
  switch (entry->type) {
    case Type::any:
      return (entry->rank == any_rank || entry->rank == node->shape().size()) &&
             entry->dtype.value_or(node->dtype) == node->dtype && bind(entry->id, node);
    case Type::number:
      return node->op && node->op->number && bind(entry->id, node);
    case Type::literal:
      return node->op && node->op->number == entry->value;
    case Type::both:
      return fits(child, node) && fits(child + child->length, node);
    case Type::either: {
      const GraphMatch before = *this;
      if (fits(child, node)) return true;
      *this = before;
      return fits(child + child->length, node);
    }
    default:
      break;
  }
  if (!node->op || node->op->type != entry->operation || node->inputs.size() != entry->children) {
    return false;
  }
  if (std::find(absorbed_.begin(), absorbed_.end(), node.get()) == absorbed_.end()) {
    absorbed_.push_back(node.get());
  }
  for (const NodePtr& input : node->inputs) {
    if (!fits(child, input)) return false;
    child += child->length;
  }
  return true;
}

#endif

/// A rule as the graph runs it: what to put in a node's place, or null.
struct GraphRule {
  std::string name;
  std::vector<const void*> roots;  // The operations it can start at.
  std::function<NodePtr(const NodePtr&, const UseCounts&)> apply;
};

inline void find_roots(const PatternEntry* entry, std::vector<const void*>& roots) {
  if (entry->type == PatternEntry::Type::applied) return roots.push_back(entry->operation);
  const PatternEntry* child = entry + 1;
  for (std::size_t i = 0; i < entry->children; ++i, child += child->length)
    find_roots(child, roots);
}

PatternTable lower_pattern(const auto& pattern) {
  PatternLowering lowering;
  lowering.add(pattern);
  return lowering.table;
}

template <class P, class Guard, class Builder>
GraphRule lower_rule(const Rewrite<P, Guard, Builder>& rewrite) {
  PatternTable table = lower_pattern(rewrite.pattern);
  GraphRule rule{std::string(rewrite.name), {}, {}};
  find_roots(table.data(), rule.roots);
  if (rule.roots.empty()) fail("rule ", rule.name, ": its pattern holds no operation");
  rule.apply = [rewrite, table = std::move(table)](const NodePtr& node,
                                                   const UseCounts& uses) -> NodePtr {
    GraphMatch found;
    if (!found.match(table.data(), node, uses) || !rewrite.guard(found)) return nullptr;
    return Handle::node(rewrite.build(found));
  };
  return rule;
}

}  // namespace weft::detail::inline WEFT_ABI::graph

template <>
struct weft::detail::TierTrait<weft::detail::graph::MatchedArray> : std::type_identity<GraphTier> {
};
