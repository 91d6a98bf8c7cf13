#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include <weft/tiled/machine/code.hpp>
#include <weft/tiled/machine/dram.hpp>
#include <weft/tiled/results.hpp>

namespace weft::detail::inline WEFT_ISA::manycore {

/// What transfers that run at once take.
struct Passage {
  Index cycles = 0;
  double latency = 0;                        // The part of those that the longest route adds.
  tiled::Limit limit = tiled::Limit::links;  // What the rest wait for.
  double read = 0;                           // Bytes of DRAM.
  double written = 0;
  double link_bytes = 0;
  double sram_bytes = 0;
};

/// Routes transfers that run at once, and finds the resource that holds them up.
///
/// On a mesh or torus, data travels along its row first, the shorter way round, and reaches DRAM
/// through the nearest port, or the nearest with room if the ports do not divide the cores. On an all-to-all fabric each core has one link to a switch and one
/// from it, and DRAM is on the switch.
class Network {
 public:
  explicit Network(const Chip& chip)
      : chip_(chip),
        ports_(chip),
        links_(chip.cores() * directions),
        copied_(chip.cores()),
        port_reads_(ports_.count()),
        port_writes_(ports_.count()) {}

  /// The links' totals grow by `repeats` times these transfers.
  Passage carry(const Code& code, std::span<const Transfer> transfers, Index repeats) {
    send(code, transfers);
    Passage passage = std::exchange(passage_, {});
    double longest = 0;
    const auto weigh = [&](tiled::Limit limit, double cycles) {
      if (cycles > longest) passage.limit = limit;
      longest = std::max(longest, cycles);
    };
    weigh(tiled::Limit::dram, dram_cycles(chip_, passage.read, passage.written));
    weigh(tiled::Limit::dram_ports, ports_.cycles_through_all(passage.read, passage.written));
    for (std::vector<double>* ported : {&port_reads_, &port_writes_}) {
      for (double& bytes : *ported)
        weigh(tiled::Limit::dram_ports, ports_.cycles(std::exchange(bytes, 0)));
    }
    for (const Index id : used_) {
      Link& link = links_[id];
      // A link that one port's traffic fills would be relieved by more ports.
      const bool feeds_port = 2 * std::exchange(link.port_load, 0) > link.load;
      weigh(feeds_port ? tiled::Limit::dram_ports : tiled::Limit::links,
            link.load / chip_.link_bytes_per_cycle);
      passage.link_bytes += link.load;
      link.total += std::exchange(link.load, 0) * real(repeats);
    }
    used_.clear();
    weigh(tiled::Limit::sram, slowest_copy_ / chip_.sram_bytes_per_cycle);
    if (std::exchange(slowest_copy_, 0) > 0) std::fill(copied_.begin(), copied_.end(), 0);
    passage.latency = real(std::exchange(most_hops_, 0)) * chip_.hop_cycles;
    passage.cycles = whole(longest + passage.latency);
    return passage;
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

 private:
  struct Link {
    double load = 0;
    double port_load = 0;  // The part of it between one core and DRAM.
    double total = 0;
    Index last_message = 0;
  };

  static constexpr Index directions = 4;
  static constexpr Index to_switch = 0;
  static constexpr Index from_switch = 1;
  static Index bytes_of(const Code& code, const Transfer& transfer) {
    return code.bytes(code.blocks[transfer.target.block].tensor,
                      std::max(transfer.source.elements(), transfer.target.elements()));
  }

  void send(const Code& code, std::span<const Transfer> transfers) {
    if (shares_ports_) set_port_shares(code, transfers);
    std::vector<Core> targets;
    for (const Transfer& transfer : transfers) {
      const Index bytes = bytes_of(code, transfer);
      if (bytes == 0) continue;
      targets.assign(1, code.blocks[transfer.target.block].core);
      for (const Id other : transfer.also) targets.push_back(code.blocks[other].core);
      send(code.blocks[transfer.source.block].core, targets, real(bytes));
    }
  }

  void set_port_shares(const Code& code, std::span<const Transfer> transfers) {
    read_share_ = write_share_ = 0;
    for (const Transfer& transfer : transfers) {
      const double share = real(bytes_of(code, transfer)) / real(ports_.count());
      const double copies = chip_.multicast ? 1 : real(1 + std::ssize(transfer.also));
      if (code.blocks[transfer.source.block].core == dram) read_share_ += share * copies;
      if (code.blocks[transfer.target.block].core == dram) write_share_ += share;
    }
  }

  /// `wanted`, unless that port has had its share. One at least has not.
  Index port_with_room(Index wanted, const std::vector<double>& loads, double share) const {
    if (!shares_ports_ || loads[wanted] < share) return wanted;
    const Core from = ports_.core_of(wanted);
    Index best = wanted;
    Index fewest_hops = chip_.cores() + 1;
    for (Index port = 0; port < ports_.count(); ++port) {
      const Core to = ports_.core_of(port);
      const Index hops = magnitude(distance(from / columns(), to / columns(), rows())) +
                         magnitude(distance(from % columns(), to % columns(), columns()));
      if (loads[port] >= share || hops >= fewest_hops) continue;
      best = port;
      fewest_hops = hops;
    }
    return best;
  }

  static Index direction(bool vertical, Index sign) {
    return (vertical ? 2 : 0) + (sign < 0 ? 1 : 0);
  }

  Index rows() const { return chip_.grid[0]; }
  Index columns() const { return chip_.grid[1]; }
  Index at(Index row, Index column) const {
    return (row + rows()) % rows() * columns() + (column + columns()) % columns();
  }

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

  /// The least busy of the targets' ports.
  Core port_for(std::span<const Core> targets, double bytes) {
    Index best = ports_.nearest(targets[0]);
    for (const Core target : targets) {
      if (const Index port = ports_.nearest(target); port_reads_[port] < port_reads_[best])
        best = port;
    }
    best = port_with_room(best, port_reads_, read_share_);
    port_reads_[best] += bytes;
    return ports_.core_of(best);
  }

  Core port_from(Core source, double bytes) {
    const Index port = port_with_room(ports_.nearest(source), port_writes_, write_share_);
    port_writes_[port] += bytes;
    return ports_.core_of(port);
  }

  /// Either end may be `dram`.
  void send(Core source, std::span<const Core> targets, double bytes) {
    if (!chip_.multicast && targets.size() > 1) {
      for (const Core& target : targets) send(source, {&target, 1}, bytes);
      return;
    }
    ++message_;
    (source == dram ? passage_.read : passage_.sram_bytes) += bytes;
    const bool switched = chip_.fabric == tiled::Fabric::all_to_all;
    is_port_traffic_ = !switched && targets.size() == 1 && (source == dram || targets[0] == dram);
    const Core entry = source == dram && !switched ? port_for(targets, bytes) : source;
    for (const Core target : targets) {
      (target == dram ? passage_.written : passage_.sram_bytes) += bytes;
      if (target == source) {
        slowest_copy_ = std::max(slowest_copy_, copied_[target] += bytes);
      } else if (switched) {
        if (source != dram) load(source, to_switch, bytes);
        if (target != dram) load(target, from_switch, bytes);
        most_hops_ = 1;
      } else {
        route(entry, target == dram ? port_from(source, bytes) : target, bytes);
      }
    }
  }

  /// Returns false if this message already crosses the link.
  bool load(Index core, Index way, double bytes) {
    Link& link = links_[core * directions + way];
    if (std::exchange(link.last_message, message_) == message_) return false;
    if (link.load == 0) used_.push_back(core * directions + way);
    link.load += bytes;
    if (is_port_traffic_) link.port_load += bytes;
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
  DramPorts ports_;
  std::vector<Link> links_;
  std::vector<Index> used_;
  std::vector<double> copied_;  // Bytes within each core.
  std::vector<double> port_reads_;
  std::vector<double> port_writes_;
  bool shares_ports_ = !ports_.divides_cores();
  double read_share_ = 0;  // Of each port, in the transfers at hand.
  double write_share_ = 0;
  double slowest_copy_ = 0;
  Passage passage_;
  bool is_port_traffic_ = false;
  Index most_hops_ = 0;
  Index message_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA::manycore
