#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <memory>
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

}  // namespace weft::detail::inline WEFT_ABI::graph
