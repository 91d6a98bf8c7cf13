#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <weft/tiled/machine/code.hpp>
#include <weft/tiled/machine/dram.hpp>
#include <weft/tiled/machine/shared_ports.hpp>
#include <weft/tiled/machine/topology.hpp>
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
/// On an all-to-all fabric, DRAM is on the switch.
class Network {
 public:
  explicit Network(const Chip& chip)
      : chip_(chip),
        topology_(chip),
        ports_(chip),
        links_(topology_.link_count()),
        copied_(chip.cores()),
        ported_(2 * ports_.count()) {
    if (ports_.are_shared() && !topology_.is_switched()) shared_ports_.emplace(chip);
  }

  /// The links' totals grow by `repeats` times these transfers.
  Passage carry(const Code& code, std::span<const Transfer> transfers, Index repeats) {
    send(code, transfers);
    if (shared_ports_ && !shared_ports_->is_idle()) lay(*shared_ports_);
    Passage passage = std::exchange(passage_, {});
    double longest = 0;
    const auto weigh = [&](tiled::Limit limit, double cycles) {
      if (cycles > longest) passage.limit = limit;
      longest = std::max(longest, cycles);
    };
    weigh(tiled::Limit::dram, dram_cycles(chip_, passage.read, passage.written));
    weigh(tiled::Limit::dram_ports, ports_.cycles_through_all(passage.read, passage.written));
    for (double& bytes : ported_)
      weigh(tiled::Limit::dram_ports, ports_.cycles(std::exchange(bytes, 0)));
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
    topology_.for_each_link(
        [&](Index from, Index to, Index link) { visit(from, to, links_[link].total); });
  }

 private:
  struct Link {
    double load = 0;
    double port_load = 0;  // The part of it between one core and DRAM.
    double total = 0;
    Index last_message = 0;
  };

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

  /// Adds the traffic of the shared ports to all the rest.
  void lay(SharedPorts& shared) {
    std::vector<double> fixed(links_.size());
    for (const Index id : used_) fixed[id] = links_[id].load / chip_.link_bytes_per_cycle;
    const double enough = std::max({dram_cycles(chip_, passage_.read, passage_.written),
                                    ports_.cycles_through_all(passage_.read, passage_.written),
                                    slowest_copy_ / chip_.sram_bytes_per_cycle});
    for (const SharedPorts::Part& part : shared.divide(std::move(fixed), most_hops_, enough)) {
      ++message_;
      is_port_traffic_ = !part.is_multicast;
      most_hops_ = std::max(most_hops_, part.route->hops);
      for (const Index id : part.route->resources) {
        if (id < std::ssize(links_)) {
          load(id, part.bytes);
        } else {
          ported_[id - std::ssize(links_)] += part.bytes;
        }
      }
    }
  }

  void read(std::span<const Core> targets, double bytes) {
    if (shared_ports_) return shared_ports_->add(targets, false, bytes);
    // Through the least busy port of the targets' rows.
    Index port = targets[0] / chip_.grid[1];
    for (const Core target : targets) {
      if (const Index row = target / chip_.grid[1]; ported_[row] < ported_[port]) port = row;
    }
    ported_[port] += bytes;
    for (const Core target : targets) route(ports_.core_of(port), target, bytes);
  }

  void write(Core source, double bytes) {
    if (shared_ports_) return shared_ports_->add({&source, 1}, true, bytes);
    const Index port = source / chip_.grid[1];
    ported_[ports_.count() + port] += bytes;
    route(source, ports_.core_of(port), bytes);
  }

  /// Either end may be `dram`.
  void send(Core source, std::span<const Core> targets, double bytes) {
    if (!chip_.multicast && targets.size() > 1) {
      for (const Core& target : targets) send(source, {&target, 1}, bytes);
      return;
    }
    ++message_;
    (source == dram ? passage_.read : passage_.sram_bytes) += bytes;
    const bool switched = topology_.is_switched();
    is_port_traffic_ = !switched && targets.size() == 1 && (source == dram || targets[0] == dram);
    if (source == dram && !switched) read(targets, bytes);
    for (const Core target : targets) {
      (target == dram ? passage_.written : passage_.sram_bytes) += bytes;
      if (target == source) {
        slowest_copy_ = std::max(slowest_copy_, copied_[target] += bytes);
      } else if (switched) {
        if (source != dram) load(Topology::to_switch(source), bytes);
        if (target != dram) load(Topology::from_switch(target), bytes);
        most_hops_ = 1;
      } else if (target == dram) {
        write(source, bytes);
      } else if (source != dram) {
        route(source, target, bytes);
      }
    }
  }

  /// Returns false if this message already crosses the link.
  bool load(Index id, double bytes) {
    Link& link = links_[id];
    if (link.last_message == message_) return false;
    link.last_message = message_;
    if (link.load == 0) used_.push_back(id);
    link.load += bytes;
    if (is_port_traffic_) link.port_load += bytes;
    return true;
  }

  /// Adds the way from the message's tree to the target.
  void route(Core source, Core target, double bytes) {
    const auto cross = [&](Index link) { return load(link, bytes); };
    most_hops_ = std::max(most_hops_, topology_.walk_back(source, target, cross));
  }

  const Chip& chip_;
  Topology topology_;
  DramPorts ports_;
  std::optional<SharedPorts> shared_ports_;
  std::vector<Link> links_;
  std::vector<Index> used_;
  std::vector<double> copied_;  // Bytes within each core.
  std::vector<double> ported_;  // Bytes that each port reads, then those that each writes.
  double slowest_copy_ = 0;
  Passage passage_;
  bool is_port_traffic_ = false;
  Index most_hops_ = 0;
  Index message_ = 0;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore
