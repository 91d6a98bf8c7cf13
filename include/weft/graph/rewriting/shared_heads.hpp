#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include <weft/graph/rewriting/substitute.hpp>
#include <weft/graph/views.hpp>
#include <weft/ops/attention.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// Where heads share keys and values, those are repeated by a broadcast and a reshape, which would
/// copy a whole cache at each step. This follows such a value through views and maps to attention
/// or a product. With the axis of heads split into the groups and their members, that reads the
/// broadcast itself. The parameter keeps it out of programs that have no softmax.
template <class Lazy>
class SharedHeads {
 public:
  [[gnu::cold]] static std::vector<NodePtr> read_in_place(const std::vector<NodePtr>& roots) {
    SharedHeads heads;
    for (const NodePtr& node : inputs_first(roots)) {
      if (!node->op || node->shape().product() == 0) continue;
      if (node->is<ops::Matmul>() || node->is<ops::Attention>() ||
          node->is<ops::AttentionGradients>()) {
        heads.split(*node);
      } else if (std::optional<Repeated> repeated = heads.repeated(*node)) {
        heads.repeats_[node.get()] = std::move(*repeated);
      }
    }
    return heads.substitutes_.empty() ? roots : substituted(roots, heads.substitutes_);
  }

 private:
  /// A value that is `once` with each position of an axis taken `members` times in a row.
  struct Repeated {
    NodePtr once;
    std::size_t later_axes = 0;  // Those after that axis.
    Index members = 1;

    /// These two are for any shape that broadcasts with the value.
    Index extent_in(const Dims& shape) const {
      return shape.size() > later_axes ? shape[shape.size() - 1 - later_axes] : 1;
    }
    Dims split(Dims shape, Index second) const {
      if (shape.size() <= later_axes) return shape;
      const std::size_t axis = shape.size() - 1 - later_axes;
      if (shape[axis] == 1) second = 1;
      shape[axis] /= second;
      shape.insert(axis + 1, second);
      return shape;
    }
  };

  [[gnu::cold]] std::optional<Repeated> repeated(const Node& node) const {
    if (node.is(Operator::Kind::map)) return mapped(node);
    if (!node.is(Operator::Kind::view)) return std::nullopt;
    const Node& input = *node.inputs[0];
    const Repeated* const known = repeats_.find(&input);
    if (known != nullptr && node.is<ops::Transpose>()) {
      const Dims order = node.op->as<ops::Transpose>().order(input.shape());
      const auto axis = static_cast<Index>(order.size() - 1 - known->later_axes);
      return Repeated{view_node(ops::Transpose{{}, false, order}, known->once),
                      static_cast<std::size_t>(order.end() - std::ranges::find(order, axis) - 1),
                      known->members};
    }
    const std::optional<Repeated> source = known != nullptr ? *known : broadcast(input);
    return source && only_reshapes(node) ? with_shape(*source, node.shape()) : std::nullopt;
  }

  /// If `node` stretches just one axis.
  [[gnu::cold]] static std::optional<Repeated> broadcast(const Node& node) {
    if (!node.is<ops::BroadcastTo>()) return std::nullopt;
    const Dims &shape = node.shape(), &once = node.inputs[0]->shape();
    for (std::size_t axis = 0; once.size() == shape.size() && axis < shape.size(); ++axis) {
      if (once[axis] != shape[axis] && once.without(axis) == shape.without(axis))
        return Repeated{node.inputs[0], shape.size() - 1 - axis, shape[axis]};
    }
    return std::nullopt;
  }

  /// If `shape` has an axis that ends in the members.
  [[gnu::cold]] static std::optional<Repeated> with_shape(const Repeated& value, Dims shape) {
    const auto tail = [](const Dims& of, std::size_t axes) {
      return of.part(of.size() - axes, of.size()).product();
    };
    for (std::size_t later = 0; later < shape.size(); ++later) {
      Index& extent = shape[shape.size() - 1 - later];
      if (tail(shape, later) != tail(value.once->shape(), value.later_axes) ||
          extent % value.members != 0) {
        continue;
      }
      extent /= value.members;
      return Repeated{reshaped(value.once, shape), later, value.members};
    }
    return std::nullopt;
  }

  /// If every operand of a map is repeated alike, or broadcast along that axis.
  [[gnu::cold]] std::optional<Repeated> mapped(const Node& map) const {
    const Repeated* const lead = first_repeated(map, 0);
    if (lead == nullptr || map.op->has_effects) return std::nullopt;
    std::vector<NodePtr> operands;
    for (const NodePtr& input : map.inputs) {
      const NodePtr once = once_like(*lead, input);
      if (!once && lead->extent_in(input->shape()) != 1) return std::nullopt;
      operands.push_back(once ? once : input);
    }
    Dims shape = map.shape();
    shape[shape.size() - 1 - lead->later_axes] /= lead->members;
    return Repeated{make_node(map.op, std::move(operands), map.dtype, shape), lead->later_axes,
                    lead->members};
  }

  [[gnu::cold]] void split(const Node& reader) {
    const Repeated* const lead = first_repeated(reader, 2);
    const auto is_stack = [](const NodePtr& x) { return x->shape().size() > 1; };
    const auto is_full = [](const NodePtr& x) { return x->shape().size() == max_rank; };
    if (lead == nullptr || !is_stack(reader.inputs[0]) || !is_stack(reader.inputs[1]) ||
        std::ranges::any_of(reader.inputs, is_full)) {
      return;
    }
    std::vector<NodePtr> operands;
    for (const NodePtr& input : reader.inputs) {
      const Dims shape = lead->split(input->shape(), lead->members);
      const NodePtr once = once_like(*lead, input);
      operands.push_back(once ? view_node(ops::BroadcastTo{{}, shape},
                                          reshaped(once, lead->split(once->shape(), 1)))
                              : reshaped(input, shape));
    }
    // The gradients are one vector, which this leaves as it is.
    const Dims shape = lead->split(reader.shape(), lead->members);
    substitutes_[&reader] =
        reshaped(make_node(reader.op, std::move(operands), reader.dtype, shape), reader.shape());
  }

  const Repeated* first_repeated(const Node& reader, std::size_t fewest_later_axes) const {
    for (const NodePtr& input : reader.inputs) {
      const Repeated* const found = repeats_.find(input.get());
      if (found != nullptr && found->later_axes >= fewest_later_axes) return found;
    }
    return nullptr;
  }

  /// Null unless `node` is repeated as `lead` is.
  NodePtr once_like(const Repeated& lead, const NodePtr& node) const {
    const Repeated* const own = repeats_.find(node.get());
    const bool is_alike =
        own != nullptr && own->later_axes == lead.later_axes && own->members == lead.members;
    return is_alike ? own->once : nullptr;
  }

  AddressMap<Repeated> repeats_;
  AddressMap<NodePtr> substitutes_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
