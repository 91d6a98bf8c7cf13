#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include <weft/tiled/machine/code.hpp>
#include <weft/tiled/results.hpp>

namespace weft::detail::inline WEFT_ISA::manycore {

inline double dram_cycles(const Chip& chip, double read_bytes, double written_bytes) {
  const double write_rate = chip.dram_write_bytes_per_cycle > 0 ? chip.dram_write_bytes_per_cycle
                                                                : chip.dram_bytes_per_cycle;
  return read_bytes / chip.dram_bytes_per_cycle + written_bytes / write_rate;
}

/// Routes transfers that run at once, and finds the resource that holds them up.
///
/// On a mesh or torus, data travels along its row first, the shorter way round, and DRAM has a
/// port at the first core of each row. On an all-to-all fabric each core has one link to a switch
/// and one from it, and DRAM is on the switch.
class Network {
 public:
  explicit Network(const Chip& chip)
      : chip_(chip), links_(chip.cores() * directions), copied_(chip.cores()), ported_(rows()) {}

  /// Either end may be `dram`.
  void send(Core source, std::span<const Core> targets, double bytes) {
    if (!chip_.multicast && targets.size() > 1) {
      for (const Core& target : targets) send(source, {&target, 1}, bytes);
      return;
    }
    ++message_;
    if (source == dram) read_ += bytes;
    const bool switched = chip_.fabric == tiled::Fabric::all_to_all;
    const Core entry = source == dram && !switched ? port_for(targets, bytes) : source;
    for (const Core target : targets) {
      if (target == dram) written_ += bytes;
      if (target == source) {
        slowest_copy_ = std::max(slowest_copy_, copied_[target] += bytes);
      } else if (switched) {
        if (source != dram) load(source, to_switch, bytes);
        if (target != dram) load(target, from_switch, bytes);
        most_hops_ = 1;
      } else {
        route(entry, target == dram ? port_of(source / columns()) : target, bytes);
      }
    }
  }

  /// The cycles that all that was sent since the last call takes.
  double finish(Index repeats) {
    const auto times = static_cast<double>(repeats);
    double busiest = 0;
    for (const Index id : used_) {
      Link& link = links_[id];
      busiest = std::max(busiest, link.load);
      link.total += std::exchange(link.load, 0) * times;
    }
    const double cycles =
        std::max({busiest / chip_.link_bytes_per_cycle, slowest_copy_ / chip_.sram_bytes_per_cycle,
                  dram_cycles(chip_, read_, written_)}) +
        static_cast<double>(most_hops_) * chip_.hop_cycles;
    total_read += std::exchange(read_, 0) * times;
    total_written += std::exchange(written_, 0) * times;
    used_.clear();
    if (std::exchange(slowest_copy_, 0) > 0) std::fill(copied_.begin(), copied_.end(), 0);
    std::fill(ported_.begin(), ported_.end(), 0);
    most_hops_ = 0;
    return cycles;
  }

  /// Calls `visit(from, to, total bytes)` for every link.
  void for_each_link(FunctionRef<void(Index, Index, double)> visit) const {
    for (Index core = 0; core < chip_.cores(); ++core) {
      const Link* const own = &links_[core * directions];
      if (chip_.fabric == tiled::Fabric::all_to_all) {
        visit(core, tiled::LinkResult::crossbar, own[to_switch].total);
        visit(tiled::LinkResult::crossbar, core, own[from_switch].total);
        continue;
      }
      const Index row = core / columns();
      const Index column = core % columns();
      for (const Index sign : {1, -1}) {
        if (has_link(column, sign, columns()))
          visit(core, at(row, column + sign), own[direction(false, sign)].total);
        if (has_link(row, sign, rows()))
          visit(core, at(row + sign, column), own[direction(true, sign)].total);
      }
    }
  }

  double total_read = 0;
  double total_written = 0;

 private:
  struct Link {
    double load = 0;
    double total = 0;
    Index last_message = 0;
  };

  static constexpr Index directions = 4;
  static constexpr Index to_switch = 0;
  static constexpr Index from_switch = 1;
  static Index direction(bool vertical, Index sign) {
    return (vertical ? 2 : 0) + (sign < 0 ? 1 : 0);
  }

  Index rows() const { return chip_.grid[0]; }
  Index columns() const { return chip_.grid[1]; }
  Index at(Index row, Index column) const {
    return (row + rows()) % rows() * columns() + (column + columns()) % columns();
  }
  Core port_of(Index row) const { return static_cast<Core>(row * columns()); }

  /// A ring of two cores gains no links by being closed.
  bool wraps(Index length) const { return chip_.fabric == tiled::Fabric::torus && length > 2; }
  bool has_link(Index position, Index sign, Index length) const {
    return wraps(length) || (position + sign >= 0 && position + sign < length);
  }
  /// In hops, and negative if the way leads backwards.
  Index distance(Index from, Index to, Index length) const {
    if (!wraps(length)) return to - from;
    const Index forwards = (to - from + length) % length;
    return 2 * forwards <= length ? forwards : forwards - length;
  }

  /// The least busy port in the targets' rows.
  Core port_for(std::span<const Core> targets, double bytes) {
    Index best = targets[0] / columns();
    for (const Core target : targets) {
      if (ported_[target / columns()] < ported_[best]) best = target / columns();
    }
    ported_[best] += bytes;
    return port_of(best);
  }

  /// Returns false if this message already crosses the link.
  bool load(Index core, Index way, double bytes) {
    Link& link = links_[core * directions + way];
    if (std::exchange(link.last_message, message_) == message_) return false;
    if (link.load == 0) used_.push_back(core * directions + way);
    link.load += bytes;
    return true;
  }

  /// Walks back from the target until it meets the message's tree.
  void route(Core source, Core target, double bytes) {
    const Index row = source / columns();
    const Index column = source % columns();
    const Index across = distance(column, target % columns(), columns());
    const Index down = distance(row, target / columns(), rows());
    most_hops_ = std::max(most_hops_, magnitude(across) + magnitude(down));
    for (Index left = down, sign = down < 0 ? -1 : 1; left != 0;) {
      left -= sign;
      if (!load(at(row + left, column + across), direction(true, sign), bytes)) return;
    }
    for (Index left = across, sign = across < 0 ? -1 : 1; left != 0;) {
      left -= sign;
      if (!load(at(row, column + left), direction(false, sign), bytes)) return;
    }
  }

  const Chip& chip_;
  std::vector<Link> links_;
  std::vector<Index> used_;
  std::vector<double> copied_;  // Bytes within each core.
  std::vector<double> ported_;  // Bytes through each row's port.
  double slowest_copy_ = 0;
  double read_ = 0;
  double written_ = 0;
  Index most_hops_ = 0;
  Index message_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA::manycore
