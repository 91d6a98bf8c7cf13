#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include <weft/tiled/machine/dram.hpp>
#include <weft/tiled/machine/flows.hpp>
#include <weft/tiled/machine/topology.hpp>

namespace weft::detail::inline WEFT_ABI::manycore {

/// Collects the messages to and from DRAM that run at once, and divides them among the ports. The
/// division is close to the best one, so another port can only help.
class SharedPorts {
 public:
  /// Some bytes of a message, and their way.
  struct Part {
    const Route* route;
    double bytes;
    bool is_multicast;
  };

  /// The resources of routes are the links, then the ports for reading, then those for writing.
  explicit SharedPorts(const Chip& chip)
      : topology_(chip),
        ports_(chip),
        hop_cycles_(chip.hop_cycles),
        choices_(std::min<Index>(ports_.count(), chip.cores() <= 256 ? 32 : 8)),
        cycles_per_byte_(topology_.link_count(), 1 / chip.link_bytes_per_cycle),
        last_route_(topology_.link_count()) {
    if (ports_.cycles(1) > 0)
      cycles_per_byte_.resize(cycles_per_byte_.size() + 2 * ports_.count(), ports_.cycles(1));
  }

  void add(std::span<const Core> cores, bool writes, double bytes) {
    if (pending_.empty() && remembered_ > most_remembered) forget();
    key_.assign(cores.begin(), cores.end());
    if (writes) key_.push_back(dram);
    const auto [entry, is_new] = ends_.try_emplace(key_);
    End& end = entry->second;
    if (is_new) end = {routes_of(cores, writes), std::ssize(ends_), cores.size() > 1};
    if (end.bytes == 0) pending_.push_back(&end);
    end.bytes += bytes;
  }

  bool is_idle() const { return pending_.empty(); }

  /// Divides what was added since the last call. Other traffic keeps each link busy for `fixed`
  /// cycles, has routes of `hops`, and makes it useless to be done before `enough` cycles.
  const std::vector<Part>& divide(std::vector<double> fixed, Index hops, double enough) {
    // The supersteps of a layer mostly repeat each other.
    std::vector<double> situation = fixed;
    situation.insert(situation.end(), {real(hops), enough});
    for (const End* end : pending_) situation.insert(situation.end(), {real(end->id), end->bytes});
    const auto [entry, is_new] = divisions_.try_emplace(std::move(situation));
    if (is_new) {
      fixed.resize(cycles_per_byte_.size());
      entry->second = best_parts(fixed, hops, enough);
      remembered_ += entry->first.size();
    }
    for (End* const end : pending_) end->bytes = 0;
    pending_.clear();
    return entry->second;
  }

 private:
  /// The cores at the other end of a message, and its direction.
  struct End {
    std::vector<Route> routes;
    Index id = 0;
    bool is_multicast = false;
    double bytes = 0;
  };

  static constexpr std::size_t most_remembered = std::size_t{1} << 22;  // Numbers.

  void forget() {
    divisions_.clear();
    ends_.clear();
    remembered_ = 0;
  }

  /// Through the nearest ports.
  std::vector<Route> routes_of(std::span<const Core> cores, bool writes) {
    std::vector<std::pair<Index, Index>> by_hops;
    for (Index port = 0; port < ports_.count(); ++port) {
      const Core entry = ports_.core_of(port);
      Index hops = 0;
      for (const Core core : cores) hops = std::max(hops, topology_.hops(entry, core));
      by_hops.emplace_back(hops, port);
    }
    std::partial_sort(by_hops.begin(), by_hops.begin() + choices_, by_hops.end());
    std::vector<Route> routes;
    for (const auto& [hops, port] : std::span(by_hops).first(choices_)) {
      Route& route = routes.emplace_back(Route{hops, {}});
      if (ports_.cycles(1) > 0)
        route.resources.push_back(topology_.link_count() + (writes ? ports_.count() : 0) + port);
      ++route_count_;
      const auto cross = [&](Index link) {
        if (std::exchange(last_route_[link], route_count_) == route_count_) return false;
        route.resources.push_back(link);
        return true;
      };
      const Core entry = ports_.core_of(port);
      for (const Core core : cores)
        topology_.walk_back(writes ? core : entry, writes ? entry : core, cross);
      remembered_ += route.resources.size();
    }
    return routes;
  }

  /// Far ports relieve the near ones but add latency, so shorter reaches are tried too.
  std::vector<Part> best_parts(const std::vector<double>& fixed, Index hops, double enough) const {
    std::vector<Demand> demands;
    demands.reserve(pending_.size());
    for (const End* end : pending_) demands.push_back({end->routes, end->bytes});
    const Flows nearest(demands, cycles_per_byte_, fixed);
    const auto cycles_of = [&](const Flows& flows) {
      return std::max(enough, flows.busiest_cycles()) +
             real(std::max(hops, flows.most_hops())) * hop_cycles_;
    };
    Flows best = nearest;
    const auto attempt = [&](Index reach, double floor, double too_many) {
      Flows flows = nearest;
      flows.balance(reach, floor, too_many);
      const double busiest = flows.busiest_cycles();
      if (cycles_of(flows) < cycles_of(best)) best = std::move(flows);
      return busiest;
    };
    double floor = std::max(enough, *std::ranges::max_element(fixed));
    if (nearest.busiest_cycles() > Flows::tolerance * floor) {
      floor = std::max(floor, attempt(std::numeric_limits<Index>::max(), floor,
                                      std::numeric_limits<double>::infinity()));
      for (Index reach = std::max(hops, nearest.most_hops()); reach < topology_.link_count();
           reach += 1 + reach / 8) {
        const double too_many = cycles_of(best) / Flows::tolerance - real(reach) * hop_cycles_;
        if (floor >= too_many) break;
        attempt(reach, floor, too_many);
      }
    }
    return parts_of(best);
  }

  std::vector<Part> parts_of(const Flows& flows) const {
    std::vector<Part> parts;
    for (std::size_t k = 0; k < pending_.size(); ++k) {
      const End& end = *pending_[k];
      for (std::size_t route = 0; route < end.routes.size(); ++route) {
        if (const double bytes = flows.bytes()[k][route]; bytes > 0)
          parts.push_back({&end.routes[route], bytes, end.is_multicast});
      }
    }
    return parts;
  }

  Topology topology_;
  DramPorts ports_;
  double hop_cycles_;
  Index choices_;  // Of ports, for a message.
  std::vector<double> cycles_per_byte_;
  std::vector<Index> last_route_;  // By link.
  Index route_count_ = 0;
  std::vector<Core> key_;
  std::map<std::vector<Core>, End> ends_;  // A write's key ends with `dram`.
  std::vector<End*> pending_;
  std::map<std::vector<double>, std::vector<Part>> divisions_;
  std::size_t remembered_ = 0;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore
