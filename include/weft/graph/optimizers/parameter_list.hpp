#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <string_view>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/graph/array.hpp>

#ifdef WEFT_DEFINE_PLANNER
#include <weft/graph/origin_set.hpp>
#endif

namespace weft::detail::inline WEFT_ABI::graph {

/// Tells whether an optimizer is given the parameters that its state belongs to. Between steps the
/// user may clip or load them, copy the list, or build it anew.
class ParameterList {
 public:
  /// It must have as many parameters as the last, all evaluated.
  WEFT_COMPILED void check(std::string_view optimizer, const Arrays& parameters) const;

  /// Lets go of the last parameters, so that they can be updated in place, and makes `remember`
  /// free of allocations.
  void prepare(const Arrays& parameters) {
    last_.resize(parameters.size());
    for (std::size_t k = 0; k < last_.size(); ++k)
      last_[k] = {nullptr, Handle::identity(parameters[k])};
  }

  void remember(const Arrays& parameters) {
    for (std::size_t k = 0; k < last_.size(); ++k) last_[k].node = Handle::node(parameters[k]);
  }

 private:
  struct Last {
    NodePtr node;
    std::shared_ptr<Fate> variable;
  };
  std::vector<Last> last_;
};

#ifdef WEFT_DEFINE_PLANNER

inline bool comes_from(const NodePtr& node, const Node& source) {
  if (node.get() == &source) return true;
  const std::vector<NodePtr> history =
      inputs_first({&node, 1}, [&](const Node& each) { return each.serial <= source.serial; });
  return std::any_of(history.begin(), history.end(), [&](const NodePtr& each) {
    return each.get() == &source || is_cut_from(*each, source, Origins::Through::anything);
  });
}

/// As after a way through a Tensor.
inline bool has_values_of(const Node& node, const Node& source) {
  const auto bytes =
      static_cast<std::size_t>(source.shape().product() * info_of(source.dtype).size);
  return bytes == 0 || std::memcmp(node.data()->address, source.data()->address, bytes) == 0;
}

WEFT_COMPILED void ParameterList::check(std::string_view optimizer,
                                        const Arrays& parameters) const {
  for (std::size_t k = 0; k < last_.size(); ++k) {
    const auto& [last, variable] = last_[k];
    const NodePtr node = Handle::node(parameters[k]);
    if (!last || comes_from(node, *last) || has_values_of(*node, *last)) continue;
    // Any value may be loaded into the same variable, unless the old one lives on elsewhere.
    if (last.use_count() == 1 && Handle::identity(parameters[k]) == variable) continue;
    fail(optimizer,
         ": these are not the parameters of its last step, to which its state belongs; use one "
         "optimizer for each list of parameters. To load other values, assign them to the same "
         "Arrays, once nothing else holds the old ones");
  }
}

#endif

}  // namespace weft::detail::inline WEFT_ABI::graph
