#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include <weft/graph/ancestry.hpp>
#include <weft/graph/array.hpp>

namespace weft::detail::inline WEFT_ISA::graph {

/// Tells whether an optimizer is given the parameters that its state belongs to. Between steps the
/// user may clip or load them, copy the list, or build it anew.
class ParameterList {
 public:
  /// It must have as many parameters as the last.
  void check(std::string_view optimizer, const Arrays& parameters) const {
    bool continues = last_.empty() || &parameters == list_;
    for (std::size_t k = 0; k < last_.size(); ++k) {
      const NodePtr last = last_[k].lock();
      if (!last) continue;
      // The parameter of the last step lives on, and this one is another.
      if (!comes_from(Handle::node(parameters[k]), *last)) refuse(optimizer);
      continues = true;
    }
    if (!continues) refuse(optimizer);
  }

  /// Makes `remember` free of allocations.
  void reserve(std::size_t count) { last_.reserve(count); }

  void remember(const Arrays& parameters) {
    list_ = &parameters;
    last_.clear();
    for (const Array& parameter : parameters) last_.emplace_back(Handle::node(parameter));
  }

 private:
  [[noreturn]] static void refuse(std::string_view optimizer) {
    fail(optimizer,
         ": these are not the parameters of its last step, to which its state belongs; use one "
         "optimizer for each list of parameters");
  }

  static bool comes_from(const NodePtr& node, const Node& source) {
    if (node.get() == &source) return true;
    const std::vector<NodePtr> history =
        inputs_first({&node, 1}, [&](const Node& each) { return each.serial <= source.serial; });
    return std::any_of(history.begin(), history.end(), [&](const NodePtr& each) {
      return each.get() == &source || is_cut_from(*each, source, Origins::Through::anything);
    });
  }

  const void* list_ = nullptr;  // Only ever compared.
  std::vector<std::weak_ptr<const Node>> last_;
};

}  // namespace weft::detail::inline WEFT_ISA::graph
