#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph/planning/order.hpp>
#include <weft/graph/rewriting/rule_choice.hpp>
#include <weft/ops/arithmetic.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// The nodes of a graph numbered inputs first, with the decision of which share a kernel.
struct Grouping {
  static constexpr std::size_t nobody = static_cast<std::size_t>(-1);

  struct Item {
    const Node* node;

    std::size_t uses = 0;  // A result counts as one.
    bool is_result = false;
    /// The map or reduction in whose loop it runs, or that it must directly precede; or itself.
    std::size_t group = nobody;
    std::size_t reader_group = nobody;  // The group of all its readers, or `nobody` if several.
    bool has_reader = false;
    std::size_t next_member = nobody;  // A group is a list, inputs first, that its root heads.
    std::size_t load = 0;              // Of a root: how many operands its members have.
    /// Of `other + scaled product`: which input is `other`, that the product could add into.
    std::size_t accumulator = nobody;
    /// The update that wants to overwrite memory that it reads. It joins no kernel after that.
    std::size_t deadline = nobody;
  };

  Grouping(std::span<const NodePtr> roots, const RuleChoice& choice)
      : numbered(execution_order(roots)),
        fuses_maps_(choice.allows(rules::fuse_maps.name)),
        fuses_reductions_(choice.allows(rules::fuse_into_reduction.name)),
        fuses_epilogues_(choice.allows(rules::fuse_epilogue.name)),
        accumulates_(choice.allows(rules::gemm.name)) {
    items.reserve(numbered.nodes.size());
    for (const NodePtr& node : numbered.nodes) items.push_back({node.get()});
    for (const std::size_t input : numbered.edges) ++items[input].uses;
    for (const NodePtr& root : roots) {
      results.push_back(numbered.position.find(root.get()));
      ++items[results.back()].uses;
      items[results.back()].is_result = true;
    }
    set_deadlines();
    for (std::size_t i = items.size(); i-- > 0;) place(i);
  }

  std::span<const std::size_t> inputs(std::size_t i) const { return numbered.inputs(i); }
  bool is(std::size_t i, Operator::Kind kind) const { return items[i].node->is(kind); }

  /// A product under any number of reshapes, all read once; or `nobody`.
  std::size_t product_under(std::size_t i) const {
    while (items[i].uses == 1 && items[i].node->is<ops::Reshape>()) i = inputs(i)[0];
    const Node& node = *items[i].node;
    return items[i].uses == 1 && node.op && node.op->is_product ? i : nobody;
  }

  /// A product, perhaps times one scalar, that only one node reads.
  struct ScaledProduct {
    std::size_t term = nobody;  // The product, or a reshape of it.
    double scale = 1;
  };
  ScaledProduct scaled_product(std::size_t i) const {
    if (product_under(i) != nobody) return {i, 1};
    if (items[i].uses != 1 || !items[i].node->is<ops::Multiply>()) return {};
    for (const std::size_t side : {0U, 1U}) {
      const Node& factor = *items[inputs(i)[side]].node;
      const std::size_t term = inputs(i)[1 - side];
      if (factor.is(Operator::Kind::constant) && product_under(term) != nobody) {
        return {term, factor.op->number.value_or(0)};
      }
    }
    return {};
  }

  NumberedGraph numbered;
  std::vector<Item> items;
  std::vector<std::size_t> results;

 private:
  /// Keeps a loop's inputs and scratch values within what one kernel can take.
  static constexpr std::size_t most_operands = 120;

  /// A product that waited longer than this many nodes would keep its operands alive too long.
  static constexpr std::size_t longest_wait = 64;

  void set_deadlines() {
    const std::vector<std::size_t> base = numbered.bases();
    std::vector<std::size_t> overwritten_at(items.size(), nobody);
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (numbered.is_update(i)) overwritten_at[base[inputs(i)[0]]] = i;
    }
    for (std::size_t i = 0; i < items.size(); ++i) {
      for (const std::size_t input : inputs(i)) {
        const std::size_t update = overwritten_at[base[input]];
        if (update > i) items[i].deadline = std::min(items[i].deadline, update);
      }
    }
  }

  std::size_t find_accumulator(std::size_t i) const {
    const Node& node = *items[i].node;
    const bool adds = node.is<ops::Add>();
    if (!accumulates_ || !is_floating(node.dtype) || !(adds || node.is<ops::Subtract>()))
      return nobody;
    for (std::size_t side = 0; side < (adds ? 2U : 1U); ++side) {
      const std::size_t other = inputs(i)[side];
      const std::size_t term = scaled_product(inputs(i)[1 - side]).term;
      const bool is_buffer = is(other, Operator::Kind::heavy) ||
                             is(other, Operator::Kind::parameter) ||
                             (is(other, Operator::Kind::map) && has_product_input(other));
      if (term != nobody && is_buffer && items[term].node->shape() == node.shape() &&
          items[other].node->shape() == node.shape()) {
        return side;
      }
    }
    return nobody;
  }

  bool has_product_input(std::size_t i) const {
    for (const std::size_t input : inputs(i)) {
      if (scaled_product(input).term != nobody) return true;
    }
    return false;
  }

  bool joins(std::size_t i, std::size_t root) const {
    const Item& item = items[i];
    const Item& head = items[root];
    if (item.is_result || item.accumulator != nobody || root > item.deadline) return false;
    // What a product accumulates into must be there before that product runs.
    if (head.accumulator != nobody && i == inputs(root)[head.accumulator]) return false;
    if (!is(i, Operator::Kind::map)) {
      return is(root, Operator::Kind::map) && product_under(i) != nobody &&
             root - i <= longest_wait && (fuses_epilogues_ || head.accumulator != nobody);
    }
    if (head.load + inputs(i).size() > most_operands) return false;
    if (is(root, Operator::Kind::reduce)) {
      return fuses_reductions_ && (fuses_maps_ || inputs(root)[0] == i) &&
             item.node->shape() == head.node->inputs[0]->shape();
    }
    if (head.accumulator != nobody) return i == inputs(root)[1 - head.accumulator];
    // A smaller map would be recomputed for each element that it is broadcast to.
    return fuses_maps_ && is(root, Operator::Kind::map) && item.node->shape() == head.node->shape();
  }

  /// All of an item's readers are placed before it.
  void place(std::size_t i) {
    Item& item = items[i];
    item.accumulator = find_accumulator(i);
    item.group = item.reader_group != nobody && joins(i, item.reader_group) ? item.reader_group : i;
    Item& head = items[item.group];
    head.load += inputs(i).size();
    if (item.group != i) item.next_member = std::exchange(head.next_member, i);
    // What a product reads is not part of the loop that the product waits for.
    const bool in_loop = is(i, Operator::Kind::map) || item.node->is<ops::Reshape>();
    for (const std::size_t input : inputs(i)) {
      Item& read = items[input];
      const std::size_t group = in_loop ? item.group : i;
      read.reader_group = !read.has_reader || read.reader_group == group ? group : nobody;
      read.has_reader = true;
    }
  }

  bool fuses_maps_;
  bool fuses_reductions_;
  bool fuses_epilogues_;
  bool accumulates_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
