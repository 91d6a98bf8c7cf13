#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include <weft/graph/views.hpp>

// The steps of attention may arrange the heads differently, as where products over (batch * heads)
// have a mask over (batch, heads) between them. The kernels take one arrangement for all operands.
namespace weft::detail::inline WEFT_ABI::graph {

/// The axes before the last two.
inline Dims heads_of(const Dims& stack) { return stack.part(0, stack.size() - 2); }

inline Dims stack_of(Dims heads, Index rows, Index columns) {
  heads.append({rows, columns});
  return heads;
}

/// Whether `node` is its input with the same matrices, and only the heads arranged anew.
inline bool rearranges_heads(const Node& node) {
  if (!node.is(Operator::Kind::view)) return false;
  const Dims &to = node.shape(), &from = node.inputs[0]->shape();
  return to.size() > 1 && from.size() > 1 && to.back() == from.back() &&
         to[to.size() - 2] == from[from.size() - 2] && only_reshapes(node);
}

class HeadOperands {
 public:
  /// `operand` broadcasts over the heads of `reader`, which has at least one.
  [[gnu::cold]] void add(const NodePtr& operand, const Node& reader) {
    nodes_.push_back(operand);
    heads_.push_back(heads_of(reader.shape()));
  }

  [[gnu::cold]] void append(const HeadOperands& more) {
    nodes_.insert(nodes_.end(), more.nodes_.begin(), more.nodes_.end());
    heads_.insert(heads_.end(), more.heads_.begin(), more.heads_.end());
  }

  std::size_t size() const { return nodes_.size(); }

  /// All of them over the same heads, which splits axes and so copies nothing. Empty if that cannot
  /// be done, as for (2, 3) and (3, 2).
  [[gnu::cold]] std::vector<NodePtr> aligned() const {
    if (std::ranges::count(heads_, heads_[0]) == std::ssize(heads_)) return nodes_;
    const std::optional<Dims> common = common_heads();
    std::vector<NodePtr> all;
    for (std::size_t k = 0; common && k < nodes_.size(); ++k) {
      const Dims& shape = nodes_[k]->shape();
      all.push_back(shape.size() <= 2 ? nodes_[k]
                                      : reshaped(nodes_[k], split(shape, heads_[k], *common)));
    }
    return all;
  }

 private:
  /// The fewest axes of which each arrangement merges some.
  [[gnu::cold]] std::optional<Dims> common_heads() const {
    const Index count = heads_[0].product();
    Dims common;
    for (Index done = 1; done < count;) {
      Index next = count;
      for (const Dims& heads : heads_) {
        Index cut = 1;
        for (std::size_t axis = 0; cut <= done && axis < heads.size(); ++axis) cut *= heads[axis];
        if (heads.product() != count || cut % done != 0) return std::nullopt;
        next = std::min(next, cut);
      }
      if (common.size() + 2 == max_rank) return std::nullopt;
      common.push_back(next / done);
      done = next;
    }
    return common;
  }

  /// `shape`, which broadcasts over `heads`, for `common`.
  [[gnu::cold]] static Dims split(Dims shape, const Dims& heads, Dims common) {
    while (shape.size() < heads.size() + 2) shape.insert(0, 1);
    std::size_t next = 0;
    for (std::size_t axis = 0; axis < heads.size(); ++axis) {
      for (Index left = heads[axis]; left > 1; ++next) {
        left /= common[next];
        if (shape[axis] == 1) common[next] = 1;
      }
    }
    return stack_of(common, shape[heads.size()], shape.back());
  }

  std::vector<NodePtr> nodes_;
  std::vector<Dims> heads_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
