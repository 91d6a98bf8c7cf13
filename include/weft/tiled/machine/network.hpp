#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include <weft/tiled/machine/code.hpp>
#include <weft/tiled/machine/dram.hpp>
#include <weft/tiled/results.hpp>

namespace weft::detail::inline WEFT_ABI::manycore {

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
/// through the nearest port. Unless each row has one port, it takes others where
/// that is faster. On an all-to-all fabric each core has one link to a switch and one from it, and
/// DRAM is on the switch.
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
    balance_ports(std::exchange(trips_, {}));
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
      link.is_used = false;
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
    bool is_used = false;
  };

  static constexpr Index directions = 4;
  static constexpr Index to_switch = 0;
  static constexpr Index from_switch = 1;
  static Index bytes_of(const Code& code, const Transfer& transfer) {
    return code.bytes(code.blocks[transfer.target.block].tensor,
                      std::max(transfer.source.elements(), transfer.target.elements()));
  }

  void send(const Code& code, std::span<const Transfer> transfers) {
    std::vector<Core> targets;
    for (const Transfer& transfer : transfers) {
      const Index bytes = bytes_of(code, transfer);
      if (bytes == 0) continue;
      targets.assign(1, code.blocks[transfer.target.block].core);
      for (const Id other : transfer.also) targets.push_back(code.blocks[other].core);
      send(code.blocks[transfer.source.block].core, targets, real(bytes));
    }
  }

  /// A message between DRAM and cores.
  struct Trip {
    std::vector<Core> cores;
    bool writes;
    double bytes;
    Index port;
  };

  /// Adds these bytes, which may be negative, to the trip's port and links.
  void lay(const Trip& trip, double bytes) {
    ++message_;
    is_port_traffic_ = trip.cores.size() == 1;
    double& load = (trip.writes ? port_writes_ : port_reads_)[trip.port];
    add_strain(ports_.cycles(load), ports_.cycles(bytes));
    load += bytes;
    const Core entry = ports_.core_of(trip.port);
    for (const Core core : trip.cores)
      route(trip.writes ? core : entry, trip.writes ? entry : core, bytes);
  }

  /// The fourth powers of all resources' cycles add up to the strain, so the busiest count most.
  void add_strain(double cycles, double more) {
    const auto fourth = [](double x) { return x * x * x * x; };
    strain_ += fourth(cycles + more) - fourth(cycles);
  }

  /// Those of the cores around.
  std::vector<Index> ports_near(Core core) const {
    std::vector<Index> near;
    for (Index down = -2; down <= 2; ++down) {
      for (Index third = 0; third < 3; ++third) {
        const Index row = (core / columns() + down + 2 * rows()) % rows();
        const Index column = (core + third * columns() / 3) % columns();
        const Index port = ports_.nearest(static_cast<Core>(at(row, column)));
        if (std::ranges::count(near, port) == 0) near.push_back(port);
      }
    }
    return near;
  }

  /// Returns whether the trip has moved.
  bool reroute(Trip& trip) {
    lay(trip, -trip.bytes);
    const auto strain_at = [&](Index port) {
      trip.port = port;
      strain_ = 0;
      lay(trip, trip.bytes);
      const double added = strain_;
      lay(trip, -trip.bytes);
      return added;
    };
    const Index own = trip.port;
    std::pair best(strain_at(own), own);
    for (const Index port : ports_near(ports_.core_of(own))) {
      if (const double strain = strain_at(port); strain < best.first) best = {strain, port};
    }
    trip.port = best.second;
    lay(trip, trip.bytes);
    return trip.port != own;
  }

  double busiest_cycles() const {
    double cycles = std::max({dram_cycles(chip_, passage_.read, passage_.written),
                              ports_.cycles(std::ranges::max(port_reads_)),
                              ports_.cycles(std::ranges::max(port_writes_))});
    for (const Index id : used_)
      cycles = std::max(cycles, links_[id].load / chip_.link_bytes_per_cycle);
    return cycles;
  }

  /// Moves trips to less busy ports, unless the longer ways cost more than that saves.
  void balance_ports(std::vector<Trip> trips) {
    const double before = busiest_cycles();
    if (trips.empty() || before <= dram_cycles(chip_, passage_.read, passage_.written)) return;
    const std::vector<Trip> nearest = trips;
    const Index hops = most_hops_;
    constexpr int most_rounds = 3;
    bool has_moved = true;
    for (int round = 0; round < most_rounds && std::exchange(has_moved, false); ++round) {
      for (Trip& trip : trips) has_moved = reroute(trip) || has_moved;
    }
    most_hops_ = hops;
    for (const Trip& trip : trips) lay(trip, 0);
    if (busiest_cycles() + real(most_hops_ - hops) * chip_.hop_cycles < before) return;
    for (const Trip& trip : trips) lay(trip, -trip.bytes);
    for (const Trip& trip : nearest) lay(trip, trip.bytes);
    most_hops_ = hops;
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
    if (balances_ports_) trips_.push_back({{targets.begin(), targets.end()}, false, bytes, best});
    port_reads_[best] += bytes;
    return ports_.core_of(best);
  }

  Core port_from(Core source, double bytes) {
    const Index port = ports_.nearest(source);
    if (balances_ports_) trips_.push_back({{source}, true, bytes, port});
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
    if (!std::exchange(link.is_used, true)) used_.push_back(core * directions + way);
    if (balances_ports_)
      add_strain(link.load / chip_.link_bytes_per_cycle, bytes / chip_.link_bytes_per_cycle);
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
  bool balances_ports_ = !ports_.is_one_per_row();
  std::vector<Trip> trips_;
  double strain_ = 0;
  double slowest_copy_ = 0;
  Passage passage_;
  bool is_port_traffic_ = false;
  Index most_hops_ = 0;
  Index message_ = 0;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore
