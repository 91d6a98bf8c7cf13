#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include <weft/graph/creation.hpp>
#include <weft/graph/gradients/selection.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// `gradient` summed over the axes that `shape` was broadcast along, in the given element type.
inline Array fitted(Array gradient, DType dtype, const Dims& shape, std::string_view operation) {
  const Dims given = gradient.shape();
  if (given != shape) {
    Layout layout = row_major(shape);
    broadcast(join("the gradient of ", operation), layout, given);
    gradient = Backward::as(sum(gradient, broadcast_axes(shape, given)), shape);
  }
  return cast(gradient, dtype);
}

/// All that has flowed back to one value. Contributions that touch only a part of it wait as
/// functions, so that they can be applied last, in place, to whatever the rest has made.
struct Contributions {
  using Update = std::function<Array(const Array& total)>;

  bool empty() const { return !dense && updates.empty(); }

  void add(const Flow& flow) { dense = dense ? joined(*dense, flow) : flow; }

  /// Zeros if nothing has flowed.
  Array finish(const Node& node) {
    Array total = dense ? dense->values() : full(node.shape(), false, node.dtype);
    for (const Update& update : std::exchange(updates, {})) total = update(total);
    dense = Flow{total};
    return total;
  }

  std::optional<Flow> dense;
  std::vector<Update> updates;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
