#pragma once

#include <concepts>
#include <vector>

#include <weft/tiled/machine/code.hpp>

namespace weft::detail::inline WEFT_ABI::manycore {

/// Numbers a chip's links, and finds the way between two cores.
///
/// On a mesh or torus, data travels along its row first, the shorter way round. On an all-to-all
/// fabric each core has one link to a switch and one from it.
class Topology {
 public:
  explicit Topology(const Chip& chip)
      : rows_(chip.grid[0]), columns_(chip.grid[1]), fabric_(chip.fabric) {
    for (Index row = 0; row < rows_; ++row) {
      for (Index column = 0; column < columns_; ++column) places_.push_back({row, column});
    }
  }

  Index link_count() const { return rows_ * columns_ * directions; }
  bool is_switched() const { return fabric_ == tiled::Fabric::all_to_all; }
  static Index to_switch(Index core) { return core * directions; }
  static Index from_switch(Index core) { return core * directions + 1; }

  /// Calls `visit(from, to, link)` for every link.
  void for_each_link(FunctionRef<void(Index, Index, Index)> visit) const {
    for (Index core = 0; core < rows_ * columns_; ++core) {
      if (is_switched()) {
        visit(core, tiled::LinkResult::crossbar, to_switch(core));
        visit(tiled::LinkResult::crossbar, core, from_switch(core));
        continue;
      }
      const auto [row, column] = places_[core];
      for (const Index sign : {1, -1}) {
        if (has_link(column, sign, columns_))
          visit(core, row * columns_ + next(column, sign, columns_), link_from(core, false, sign));
        if (has_link(row, sign, rows_))
          visit(core, next(row, sign, rows_) * columns_ + column, link_from(core, true, sign));
      }
    }
  }

  /// Goes back from the target over the links of its route, for as long as `cross` returns true.
  /// Returns the hops of the whole route.
  template <std::predicate<Index> Cross>
  Index walk_back(Core source, Core target, const Cross& cross) const {
    const Place from = places_[source];
    auto [row, column] = places_[target];
    const Index across = distance(from.column, column, columns_);
    const Index down = distance(from.row, row, rows_);
    const Index hops = magnitude(across) + magnitude(down);
    for (const Index sign = down < 0 ? -1 : 1; row != from.row;) {
      row = next(row, -sign, rows_);
      if (!cross(link_from(row * columns_ + column, true, sign))) return hops;
    }
    for (const Index sign = across < 0 ? -1 : 1; column != from.column;) {
      column = next(column, -sign, columns_);
      if (!cross(link_from(row * columns_ + column, false, sign))) return hops;
    }
    return hops;
  }

  Index hops(Core source, Core target) const {
    return walk_back(source, target, [](Index) { return false; });
  }

 private:
  struct Place {
    Index row;
    Index column;
  };

  static constexpr Index directions = 4;

  static Index link_from(Index core, bool vertical, Index sign) {
    return core * directions + (vertical ? 2 : 0) + (sign < 0 ? 1 : 0);
  }
  static Index next(Index position, Index sign, Index length) {
    position += sign;
    return position < 0 ? length - 1 : position == length ? 0 : position;
  }

  /// A ring of two cores gains no links by being closed.
  bool wraps(Index length) const { return fabric_ == tiled::Fabric::torus && length > 2; }
  bool has_link(Index position, Index sign, Index length) const {
    return wraps(length) || (position + sign >= 0 && position + sign < length);
  }
  /// In hops, and negative if the way leads backwards.
  Index distance(Index from, Index to, Index length) const {
    if (!wraps(length)) return to - from;
    const Index forwards = to < from ? to - from + length : to - from;
    return 2 * forwards <= length ? forwards : forwards - length;
  }

  Index rows_;
  Index columns_;
  tiled::Fabric fabric_;
  std::vector<Place> places_;  // By core, to spare the router its divisions.
};

}  // namespace weft::detail::inline WEFT_ABI::manycore
