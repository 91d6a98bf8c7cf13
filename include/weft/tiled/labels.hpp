#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <string>
#include <utility>

#include <weft/graph/node.hpp>

namespace weft::tiled::inline WEFT_ABI {

struct Label {
  std::string name;
  /// The operations' float32 values stand for 16-bit floats, and are timed as those.
  bool is_half = false;
  /// The operations work on quantized values. Constants that they decode are timed as their codes,
  /// and their float64 products as products of bytes with int32 sums.
  bool is_quantized = false;
};

/// Says which part of a model each operation belongs to, by when it was built.
class Labels {
 public:
  using Moment = std::uint64_t;

  static Moment now() { return detail::graph::next_serial.load(std::memory_order_relaxed); }

  /// Labels the operations that were built since then, and have no label yet.
  void add(Moment since, const Label& label) {
    const Moment end = now();
    auto next = spans_.upper_bound(since);
    if (next != spans_.begin()) since = std::max(since, std::prev(next)->second.end);
    for (; next != spans_.end(); ++next) {
      if (since < next->first) spans_.emplace(since, Span{next->first, label});
      since = next->second.end;
    }
    if (since < end) spans_.emplace(since, Span{end, label});
  }

  /// Null if what was built at that moment has none.
  const Label* at(Moment moment) const {
    const auto next = spans_.upper_bound(moment);
    if (next == spans_.begin() || std::prev(next)->second.end <= moment) return nullptr;
    return &std::prev(next)->second.label;
  }

 private:
  struct Span {
    Moment end;
    Label label;
  };

  std::map<Moment, Span> spans_;  // By their starts. They never overlap.
};

}  // namespace weft::tiled::inline WEFT_ABI
