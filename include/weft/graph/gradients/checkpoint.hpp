#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <utility>

#include <weft/graph/compile.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::graph {

/// Marks what was built for `results` since `mark`. Whatever has effects, and the outputs of that,
/// stays unmarked and is therefore kept.
inline void mark_checkpoint(std::span<const NodePtr> results, std::uint64_t mark) {
  const auto is_older = [mark](const Node& node) { return node.serial < mark; };
  for (const NodePtr& node : inputs_first(results, is_older)) {
    if (is_older(*node) || node->inputs.empty() || node->checkpoint != 0) continue;
    const Node& source = node->is(Operator::Kind::output) ? *node->inputs[0] : *node;
    if (!source.op->has_effects && node->shape_known) node->checkpoint = mark + 1;
  }
}

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

/// A function like `f`, whose gradient computes the values inside it again instead of keeping
/// them. `f` is called once, and a stateful operator in it runs once.
template <std::copy_constructible F>
auto checkpoint(F f) {
  return [f = std::move(f)]<class... Xs>(Xs&&... xs) {
    const std::uint64_t mark = detail::graph::next_serial.fetch_add(1);
    auto results = f(std::forward<Xs>(xs)...);
    detail::graph::mark_checkpoint(detail::graph::nodes_of(detail::graph::flattened(results)),
                                   mark);
    return results;
  };
}

}  // namespace WEFT_ABI
}  // namespace weft
