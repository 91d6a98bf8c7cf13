#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <weft/graph/node.hpp>
#include <weft/ops/markers.hpp>

// Recording the Origins of a value whose history is cut.
namespace weft::detail::inline WEFT_ABI::graph {

/// Gathers Origins. They never refer to those of other values, so a loop makes no chain of them.
class OriginSet {
 public:
  /// Fills `made`, which must be empty.
  explicit OriginSet(Origins& made, std::shared_ptr<const OriginList> captured = {}) : made_(made) {
    made_.captured_ = std::move(captured);
  }

  /// `node` is a shared or a weak pointer.
  template <std::convertible_to<std::weak_ptr<const Node>> Pointer>
  void add(const Pointer& node, std::uint64_t serial, bool takes_gradient) {
    for (std::size_t k = 0; k < made_.count_; ++k) {
      if (made_.few_[k].serial != serial) continue;
      if (takes_gradient) made_.few_[k].takes_gradient = true;
      return;
    }
    Origin& added =
        made_.count_ < made_.few_.size() ? made_.few_[made_.count_++] : more_.listed.emplace_back();
    added.node = node;
    added.serial = serial;
    added.takes_gradient = takes_gradient;
  }

  /// Adds the origins of an origin.
  void inherit(const Origins& origins, bool takes_gradient) {
    for (std::size_t k = 0; k < origins.count_; ++k) inherit(origins.few_[k], takes_gradient);
    for (const OriginList* list : {origins.many_.get(), origins.captured_.get()}) {
      if (list == nullptr || list == made_.captured_.get()) continue;
      for (const Origin& origin : list->listed) inherit(origin, takes_gradient);
      more_.first_unlisted = std::min(more_.first_unlisted, list->first_unlisted);
      more_.last_unlisted = std::max(more_.last_unlisted, list->last_unlisted);
      more_.unlisted_take_gradients |= takes_gradient && list->unlisted_take_gradients;
    }
  }

  void finish(bool is_from_gradient) {
    if (!more_.listed.empty() || more_.has_unlisted()) {
      drop_repeats();
      shorten();
      made_.many_ = std::make_shared<const OriginList>(std::move(more_));
    }
    made_.is_known = true;
    made_.is_from_gradient = is_from_gradient;
  }

  /// All of them, however many, oldest first.
  OriginList list() && {
    more_.listed.insert(more_.listed.end(), made_.few_.begin(), made_.few_.begin() + made_.count_);
    drop_repeats();
    return std::move(more_);
  }

 private:
  static constexpr std::size_t most_listed = 256;

  void inherit(const Origin& origin, bool takes_gradient) {
    if (!origin.node.expired())
      add(origin.node, origin.serial, takes_gradient && origin.takes_gradient);
  }

  void drop_repeats() {
    std::vector<Origin>& all = more_.listed;
    std::sort(all.begin(), all.end(), [](const Origin& a, const Origin& b) {
      return a.serial != b.serial ? a.serial < b.serial : a.takes_gradient > b.takes_gradient;
    });
    const auto is_same = [](const Origin& a, const Origin& b) { return a.serial == b.serial; };
    all.erase(std::unique(all.begin(), all.end(), is_same), all.end());
  }

  /// Keeps the oldest and the newest. The range that stands for the rest errs towards refusing.
  void shorten() {
    std::vector<Origin>& all = more_.listed;
    if (all.size() <= most_listed) return;
    const auto first = all.begin() + most_listed / 2;
    const auto last = all.end() - most_listed / 2;
    more_.first_unlisted = std::min(more_.first_unlisted, first->serial);
    more_.last_unlisted = std::max(more_.last_unlisted, (last - 1)->serial);
    more_.unlisted_take_gradients |=
        std::any_of(first, last, [](const Origin& origin) { return origin.takes_gradient; });
    all.erase(first, last);
    all.shrink_to_fit();
  }

  Origins& made_;
  OriginList more_;
};

/// Whether a gradient can pass through this node at all.
inline bool carries_gradient(const Node& node) {
  return (is_inexact(node.dtype) || node.is(Operator::Kind::custom)) &&
         !node.is<ops::StopGradient>();
}

/// Adds an evaluated node and its own origins.
inline void add_origin(OriginSet& set, const NodePtr& node, bool takes_gradient) {
  set.add(node, node->serial, takes_gradient);
  const Origins& further = node->evaluation()->origins;
  if (!further.is_empty()) set.inherit(further, takes_gradient && carries_gradient(*node));
}

inline bool is_from_gradient(const Node& evaluated) {
  return evaluated.is_gradient || evaluated.evaluation()->origins.is_from_gradient;
}

/// The values of an evaluated node, without its history.
inline NodePtr cut_from_history(const NodePtr& node) {
  auto leaf = std::make_shared<Leaf>(node->dtype, Data(*node->data()));
  OriginSet set(leaf->own.origins);
  add_origin(set, node, true);
  set.finish(is_from_gradient(*node));
  return leaf;
}

/// Whether `node` is a value without history that was computed from `source`.
inline bool is_cut_from(const Node& node, const Node& source, Origins::Through through) {
  return !node.op && node.evaluation()->origins.includes(source.serial, through);
}

}  // namespace weft::detail::inline WEFT_ABI::graph
