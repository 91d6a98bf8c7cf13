#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <weft/graph/build.hpp>

// Looking under the nodes that change no value.
namespace weft::detail::inline WEFT_ABI::graph {

/// The layout of a view over a row-major input.
inline Layout view_layout(const Node& view) {
  Layout layout = row_major(view.inputs[0]->shape());
  view.op->restride(layout);
  return layout;
}

/// Whether it has the elements of its input, in the same order.
inline bool only_reshapes(const Node& node) {
  if (!node.op || !node.op->is_plain_view) return false;
  const Layout layout = view_layout(node);
  return is_row_major(layout) && layout.size() == node.inputs[0]->shape().product();
}

/// It takes the place of the reshapes under it, any of which might have had to copy.
inline NodePtr reshaped(NodePtr node, const Dims& shape) {
  while (node->shape() != shape && node->is<ops::Reshape>()) node = node->inputs[0];
  return node->shape() == shape ? node : view_node(ops::Reshape{{}, shape}, node);
}

inline bool is_cast(const Node& node) {
  static constexpr auto casts =
      tabulate([]<class T>(T) { return &type_key<ops::Cast<T>>; }, ArrayTypes{});
  return node.op && node.op->type == casts[node.dtype];
}

/// A value as some views, none of them computed yet, of the node under them.
class Viewed {
 public:
  /// Alias and StopGradient change no layout, but gradients must not go around them.
  enum class Markers : unsigned char { stop_at, pass };

  explicit Viewed(NodePtr node, Markers markers = Markers::stop_at) : source(std::move(node)) {
    for (; source->op && source->data() == nullptr && source->op->is_plain_view &&
           (markers == Markers::pass ||
            (!source->is<ops::Alias>() && !source->is<ops::StopGradient>()));
         source = source->inputs[0]) {
      views_.push_back(source);
    }
  }

  /// The same views of another node of that shape.
  NodePtr with_source(NodePtr node) const {
    for (std::size_t k = views_.size(); k-- > 0;)
      node = unary_node(views_[k]->op, node, node->dtype, views_[k]->shape());
    return node;
  }

  /// Applies the views to a layout of the source, unless one would have to copy.
  bool restride(Layout& layout) const {
    return std::all_of(views_.rbegin(), views_.rend(),
                       [&](const NodePtr& view) { return view->op->restride(layout); });
  }

  /// Whether the source is a cast, yet to be computed, that only widens narrow values to the type
  /// that they are computed in.
  bool is_widened() const {
    return (source->is<ops::Cast<float>>() || source->is<ops::Cast<std::int32_t>>()) &&
           computed_type(source->inputs[0]->dtype) == source->dtype && source->data() == nullptr;
  }

  NodePtr source;

 private:
  std::vector<NodePtr> views_;
};

/// `node` without such a cast under its views, or null if it has none.
inline NodePtr before_widening(const NodePtr& node) {
  const Viewed viewed(node);
  return viewed.is_widened() ? viewed.with_source(viewed.source->inputs[0]) : nullptr;
}

}  // namespace weft::detail::inline WEFT_ABI::graph
