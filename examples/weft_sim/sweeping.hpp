#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <exception>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/tiled/sweep.hpp>

#include "../model_io.hpp"
#include "job.hpp"
#include "team.hpp"

namespace weft_sim {

/// Times a model at each point. The ranks take the points in turn, and a rank's threads take its
/// next one as they become free.
class Sweep {
 public:
  Sweep(const weft::tiled::Chip& base, std::vector<weft::tiled::SweepAxis> swept)
      : axes(std::move(swept)), points(weft::tiled::sweep_points(base, axes)) {}

  /// Only within `team.together`. Afterwards the leader has all the results.
  void run(const Workload& workload, Team& team, std::size_t threads) {
    const std::size_t ranks = team.size();
    std::atomic<std::size_t> next = team.rank();
    const auto work = [&] {
      for (std::size_t k = next.fetch_add(ranks); k < points.size(); k = next.fetch_add(ranks))
        measure(workload, k);
    };
    {
      std::vector<std::jthread> helpers;
      while (helpers.size() + 1 < std::min(threads, points.size())) helpers.emplace_back(work);
      work();
    }

    std::vector<std::byte> own;
    for (std::size_t k = team.rank(); k < points.size(); k += ranks) pack(points[k], own);
    const std::vector<std::vector<std::byte>> others = team.gather(own);
    for (std::size_t rank = 1; rank < others.size(); ++rank) {
      const std::byte* from = others[rank].data();
      for (std::size_t k = rank; k < points.size(); k += ranks) unpack(from, points[k]);
    }
  }

  std::vector<weft::tiled::SweepAxis> axes;
  std::vector<weft::tiled::SweepPoint> points;

 private:
  /// What one rank tells another of a point, before the text of its failure.
  struct Outcome {
    weft::tiled::Summary summary;
    bool has_summary;
    std::size_t failure_bytes;
  };
  static_assert(std::is_trivially_copyable_v<Outcome>);

  static void pack(const weft::tiled::SweepPoint& point, std::vector<std::byte>& to) {
    const Outcome outcome{point.summary.value_or(weft::tiled::Summary()), point.summary.has_value(),
                          point.failure.size()};
    const auto append = [&](std::span<const std::byte> bytes) {
      to.insert(to.end(), bytes.begin(), bytes.end());
    };
    append(std::as_bytes(std::span(&outcome, 1)));
    append(std::as_bytes(std::span(point.failure)));
  }

  static void unpack(const std::byte*& from, weft::tiled::SweepPoint& point) {
    Outcome outcome{};
    std::memcpy(&outcome, from, sizeof outcome);
    from += sizeof outcome;
    if (outcome.has_summary) point.summary = outcome.summary;
    point.failure.assign(reinterpret_cast<const char*>(from), outcome.failure_bytes);
    from += outcome.failure_bytes;
  }

  void measure(const Workload& workload, std::size_t k) {
    using weft::detail::join;
    weft::tiled::SweepPoint& point = points[k];
    std::string outcome = "no result";
    try {
      const weft::tiled::Summary summary(workload.compile(point.chip).program.results());
      point.summary = summary;
      outcome = join(summary.cycles, " cycles");
    } catch (const std::bad_alloc&) {
      point.failure = "the host ran out of memory";
    } catch (const std::exception& error) {
      point.failure = error.what();
    }
    std::string line = join("point ", k + 1, " of ", points.size(), ":");
    for (std::size_t axis = 0; axis < axes.size(); ++axis)
      line += join(" ", axes[axis].field, "=", point.values[axis]);
    // One call, so that the lines of threads and ranks do not mix.
    static_cast<void>(
        std::fputs((model_io::one_line(line + ": " + outcome) + "\n").c_str(), stderr));
  }
};

}  // namespace weft_sim
