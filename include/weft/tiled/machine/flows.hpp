#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include <weft/tiled/machine/counting.hpp>

namespace weft::detail::inline WEFT_ABI::manycore {

/// One way for a message, as the links and ports that it occupies.
struct Route {
  Index hops = 0;
  std::vector<Index> resources;
};

/// Bytes that may be divided among routes in any way. The shortest route is the first.
struct Demand {
  std::span<const Route> routes;
  double bytes;
};

/// Divides demands among their routes so that the busiest resource is done as early as possible.
///
/// That is a linear program. Here each resource has a price that grows exponentially with its load,
/// and bytes move from dear routes to cheap ones, while the exponent steepens. The sum of the
/// prices is convex, so there is no local minimum, and the prices also prove a lower bound.
class Flows {
 public:
  /// The search ends this close to the bound.
  static constexpr double tolerance = 1.004;

  /// `fixed` has each resource's cycles without the demands. All bytes start on their first routes.
  Flows(std::span<const Demand> demands, std::span<const double> cycles_per_byte,
        std::span<const double> fixed)
      : demands_(demands),
        cycles_per_byte_(cycles_per_byte),
        fixed_(fixed),
        loads_(fixed.begin(), fixed.end()),
        prices_(fixed.size()),
        marks_(fixed.size()) {
    for (const Demand& demand : demands) {
      bytes_.emplace_back(demand.routes.size()).front() = demand.bytes;
      for (const Index id : demand.routes[0].resources)
        loads_[id] += demand.bytes * cycles_per_byte[id];
    }
  }

  /// By demand and route.
  const std::vector<std::vector<double>>& bytes() const { return bytes_; }
  double busiest_cycles() const { return *std::ranges::max_element(loads_); }

  Index most_hops() const {
    Index hops = 0;
    for (std::size_t k = 0; k < demands_.size(); ++k) {
      for (std::size_t route = 0; route < bytes_[k].size(); ++route) {
        if (bytes_[k][route] > 0) hops = std::max(hops, demands_[k].routes[route].hops);
      }
    }
    return hops;
  }

  /// Uses routes of up to `reach` hops. It stops once the busiest resource takes only `enough`
  /// cycles, or is sure to take `too_many`.
  void balance(Index reach, double enough, double too_many) {
    constexpr int steepest = 512;  // No price underflows.
    constexpr int sweeps = 4;
    reach_ = reach;
    for (int steepness = 8; steepness <= steepest; steepness *= 2) {
      const double busiest = busiest_cycles();
      if (busiest <= tolerance * enough || enough >= too_many) return;
      slope_ = steepness / busiest;
      for (std::size_t id = 0; id < loads_.size(); ++id)
        prices_[id] = cycles_per_byte_[id] * std::exp(slope_ * (loads_[id] - busiest));
      for (int sweep = 0; sweep < sweeps; ++sweep) {
        for (std::size_t k = 0; k < demands_.size(); ++k) {
          // Each visit opens one route, so a few demands need more visits.
          for (std::size_t visit = 0; visit < bytes_[k].size(); visit += demands_.size())
            relieve(k);
        }
      }
      enough = std::max(enough, lower_bound());
    }
  }

 private:
  /// The route within reach that has the lowest price, and that price.
  std::pair<std::size_t, double> cheapest(const Demand& demand) const {
    std::pair<std::size_t, double> best{0, std::numeric_limits<double>::infinity()};
    const double* const prices = prices_.data();
    for (std::size_t k = 0; k < demand.routes.size() && demand.routes[k].hops <= reach_; ++k) {
      double price = 0;
      for (const Index id : demand.routes[k].resources) {
        price += prices[id];
        if (price >= best.second) break;
      }
      if (price < best.second) best = {k, price};
    }
    return best;
  }

  /// No division gets the busiest resource below a weighted mean of all, nor that mean below what
  /// the cheapest routes give.
  double lower_bound() const {
    double weights = 0;
    double sum = 0;
    for (std::size_t id = 0; id < loads_.size(); ++id) {
      const double weight = prices_[id] / cycles_per_byte_[id];
      weights += weight;
      sum += weight * fixed_[id];
    }
    for (const Demand& demand : demands_) sum += demand.bytes * cheapest(demand).second;
    return sum / weights;
  }

  void relieve(std::size_t demand) {
    const std::span<const Route> routes = demands_[demand].routes;
    std::vector<double>& bytes = bytes_[demand];
    const std::size_t to = cheapest(demands_[demand]).first;
    for (std::size_t from = 0; from < bytes.size(); ++from) {
      if (from == to || bytes[from] == 0) continue;
      const double moved = shift(routes[from], routes[to], bytes[from]);
      bytes[from] -= moved;
      bytes[to] += moved;
    }
  }

  /// Moves up to `most` bytes, but no more than makes the two prices equal. Returns how many.
  double shift(const Route& from, const Route& to, double most) {
    const auto [dear, falls] = own_part(from, to, leaving_);
    const auto [cheap, rises] = own_part(to, from, joining_);
    if (dear <= cheap) return 0;
    const double moved =
        cheap == 0 ? most : std::min(most, std::log(dear / cheap) / (slope_ * (falls + rises)));
    add(leaving_, -moved);
    add(joining_, moved);
    return moved;
  }

  /// Lists the resources that `other` lacks. Returns their price, and the slowest one's cycles per
  /// byte.
  std::pair<double, double> own_part(const Route& route, const Route& other,
                                     std::vector<Index>& own) {
    ++mark_;
    for (const Index id : other.resources) marks_[id] = mark_;
    own.clear();
    double price = 0;
    double slowest = 0;
    for (const Index id : route.resources) {
      if (marks_[id] == mark_) continue;
      own.push_back(id);
      price += prices_[id];
      slowest = std::max(slowest, cycles_per_byte_[id]);
    }
    return {price, slowest};
  }

  void add(const std::vector<Index>& resources, double bytes) {
    double cycles = 0;
    double factor = 1;
    for (const Index id : resources) {
      // All links have one rate, so the factor seldom changes.
      if (const double own = bytes * cycles_per_byte_[id]; std::exchange(cycles, own) != own)
        factor = std::exp(slope_ * own);
      loads_[id] += cycles;
      prices_[id] *= factor;
    }
  }

  std::span<const Demand> demands_;
  std::span<const double> cycles_per_byte_;
  std::span<const double> fixed_;
  std::vector<std::vector<double>> bytes_;
  std::vector<double> loads_;   // In cycles.
  std::vector<double> prices_;  // Of a byte.
  double slope_ = 0;            // Of a price's logarithm, per cycle.
  Index reach_ = 0;
  std::vector<Index> marks_;
  Index mark_ = 0;
  std::vector<Index> leaving_;
  std::vector<Index> joining_;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore
