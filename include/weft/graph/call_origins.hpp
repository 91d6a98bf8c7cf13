#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <weft/graph/ancestry.hpp>
#include <weft/graph/call_argument.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// What one result of a function is computed from, which gives its Origins in any call.
struct Dependence {
  struct Use {
    std::size_t argument;
    bool takes_gradient;

    friend bool operator==(const Use&, const Use&) = default;
  };

  std::vector<Use> uses;
  std::shared_ptr<const OriginList> captured = {};
  bool is_from_gradient = false;
  bool is_as_previous = false;  // As the gradients of one loss mostly are.
};

/// Gives each result of one call its Origins.
class CallOrigins {
 public:
  CallOrigins(std::span<const Dependence> dependences, std::span<const CallArgument> arguments)
      : next_(dependences.begin()), arguments_(arguments) {}

  /// The next result, as a leaf that the caller keeps until it has them all.
  NodePtr leaf(DType dtype, Data&& data) {
    const Dependence& dependence = *next_++;
    auto made = std::make_shared<Leaf>(dtype, std::move(data));
    const Origins* const previous = std::exchange(previous_, &made->own.origins);
    if (dependence.is_as_previous && !has_gradient_) {
      made->own.origins = *previous;
      return made;
    }
    has_gradient_ = false;
    bool has_target = false;
    for (const Dependence::Use& use : dependence.uses) {
      const NodePtr& node = arguments_[use.argument].node;
      const bool is_gradient = node && is_from_gradient(*node);
      has_gradient_ |= is_gradient;
      has_target |= node && !is_gradient && use.takes_gradient && node->is_differentiated &&
                    node->shape() == made->shape();
    }
    // Tracing could not know that an argument is a gradient, nor therefore that this is an update.
    const bool is_update = has_gradient_ && has_target;
    OriginSet set(made->own.origins, dependence.captured);
    for (const Dependence::Use& use : dependence.uses) {
      const NodePtr& node = arguments_[use.argument].node;
      if (node && !(is_update && is_from_gradient(*node)))
        add_origin(set, node, use.takes_gradient);
    }
    set.finish(dependence.is_from_gradient || (has_gradient_ && !is_update));
    return made;
  }

 private:
  std::span<const Dependence>::iterator next_;
  std::span<const CallArgument> arguments_;
  const Origins* previous_ = nullptr;
  bool has_gradient_ = false;
};

inline bool are_alike(const Dependence& a, const Dependence& b) {
  if (a.uses != b.uses || a.is_from_gradient != b.is_from_gradient) return false;
  if (!a.captured || !b.captured) return a.captured == b.captured;
  const auto key = [](const Origin& origin) {
    return std::pair<std::uint64_t, bool>(origin.serial, origin.takes_gradient);
  };
  return !a.captured->has_unlisted() && !b.captured->has_unlisted() &&
         std::ranges::equal(a.captured->listed, b.captured->listed, {}, key, key);
}

/// One Dependence for each result of a trace, whose parameters were made in their order.
inline std::vector<Dependence> dependences_of(std::span<const NodePtr> results,
                                              std::span<const NodePtr> parameters) {
  const Ancestry ancestry(results);
  std::vector<Dependence> all;
  std::vector<Origins> origins(results.size());
  for (OriginSet& set : ancestry.origins(origins)) {
    const NodePtr& result = results[all.size()];
    // Besides `results`, a captured Array may hold it.
    if (!result->traced || result->is(Operator::Kind::parameter))
      set.add(result, result->serial, true);
    OriginList list = std::move(set).list();
    Dependence dependence{{}, {}, ancestry.is_from_gradient(all.size())};
    std::erase_if(list.listed, [&](const Origin& origin) {
      const auto found =
          std::ranges::lower_bound(parameters, std::uint64_t{origin.serial}, {}, &Node::serial);
      if (found == parameters.end() || (*found)->serial != origin.serial) return false;
      dependence.uses.push_back(
          {static_cast<std::size_t>(found - parameters.begin()), origin.takes_gradient});
      return true;
    });
    // What the function itself made, nobody else can name.
    if (!parameters.empty()) {
      std::erase_if(list.listed, [&](const Origin& origin) {
        return origin.serial > parameters.front()->serial;
      });
    }
    if (!list.listed.empty() || list.has_unlisted())
      dependence.captured = std::make_shared<const OriginList>(std::move(list));
    dependence.is_as_previous = !all.empty() && are_alike(dependence, all.back());
    all.push_back(std::move(dependence));
  }
  return all;
}

}  // namespace weft::detail::inline WEFT_ABI::graph
