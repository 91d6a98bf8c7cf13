#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include <weft/core/isa.hpp>

// What a value was computed from. This is all that remains of a history that was cut, and lets
// grad and save_onnx refuse to take such a value for a constant.
namespace weft::detail::inline WEFT_ABI::graph {

struct Node;

/// It holds no values, and is forgotten once nobody can name its node any more.
struct Origin {
  std::weak_ptr<const Node> node;
  std::uint64_t serial : 63 = 0;
  bool takes_gradient : 1 = false;
};

struct OriginList {
  bool has_unlisted() const { return first_unlisted <= last_unlisted; }

  std::vector<Origin> listed;
  /// Beyond the list, any node with a serial in this range may be an origin.
  std::uint64_t first_unlisted = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t last_unlisted = 0;
  bool unlisted_take_gradients = false;
};

class Origins {
 public:
  enum class Through : unsigned char { anything, gradients };

  bool includes(std::uint64_t serial, Through through) const {
    const bool any = through == Through::anything;
    const auto is_it = [&](const Origin& origin) {
      return origin.serial == serial && (any || origin.takes_gradient);
    };
    const auto is_in = [&](const std::shared_ptr<const OriginList>& list) {
      return list && (std::any_of(list->listed.begin(), list->listed.end(), is_it) ||
                      (list->first_unlisted <= serial && serial <= list->last_unlisted &&
                       (any || list->unlisted_take_gradients)));
    };
    return std::any_of(few_.begin(), few_.begin() + count_, is_it) || is_in(many_) ||
           is_in(captured_);
  }

  bool is_empty() const { return count_ == 0 && !many_ && !captured_; }

  bool is_known = false;
  /// The value was made from a gradient, and is no update by one.
  bool is_from_gradient = false;

 private:
  friend class OriginSet;

  std::uint8_t count_ = 0;
  std::array<Origin, 3> few_;  // In place, so that a small compiled call allocates no list.
  std::shared_ptr<const OriginList> many_;
  std::shared_ptr<const OriginList> captured_;  // Shared by all calls of a function.
};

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

}  // namespace weft::detail::inline WEFT_ABI::graph
