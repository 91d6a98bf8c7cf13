#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <map>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/chains.hpp>
#include <weft/tiled/compiler/trial.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::tiling {

/// How widely to search. It falls with the size of the program, to bound the time that that takes.
struct Breadth {
  Breadth(const Model& model, const Chip& chip) {
    double layers = 0;
    for (const Layer& layer : model.layers) layers += real(layer.repeats);
    if (chip.cores() > 256 || layers > 4096) return;
    schedules = layers <= 16 ? 4 : layers <= 128 ? 2 : 1;
    decisions = layers <= 2 ? 24 : layers <= 16 ? 10 : layers <= 128 ? 3 : 2;
    doubt = layers <= 2 ? 2 : layers <= 4 ? 1.25 : 1;
  }

  std::size_t schedules = 1;  // That are followed side by side.
  std::size_t decisions = 1;  // That each tries for a layer.
  /// Estimates within this factor of the lowest get a trial, whatever other trials have shown.
  double doubt = 1;
};

/// Takes the layers in order. The cost model proposes a few decisions for each layer, and for each
/// chain that could replace it. Trials tell their cycles, and the best few schedules go on, since a
/// layout that costs more now may spare the next layer an exchange.
class ScheduleSearch {
 public:
  ScheduleSearch(Model model, const Placement& placement)
      : chains_(gather_chains(model, placement.cores)),
        breadth_(model, placement.cores),
        problem_(std::move(model), placement.cores),
        trial_(problem_, placement, breadth_.decisions > 1) {}

  /// Hands over the best schedule, and any that only an exact timing can tell from it.
  void run(bool timing_only, FunctionRef<void(Code&&)> deliver) && {
    const std::vector<Layer>& layers = problem_.model.layers;
    reached_[0].emplace(0, Candidate{{Scheduler(problem_)}, {}, {}});
    for (;;) {
      auto entry = reached_.extract(reached_.begin());
      const std::size_t next = entry.key();
      if (next == layers.size()) return finish(entry.mapped(), timing_only, deliver);
      const std::vector<Candidate> best = pruned(std::move(entry.mapped()));
      for (const Candidate& schedule : best) {
        extend(schedule, layers[next], next);
        for (const Layer& chain : chains_[next])
          extend(schedule, chain, next + chain.stages.size() - 1);
      }
      if (reached_.empty()) {
        CodeWriter writer(problem_.model, problem_.chip, timing_only);
        write(best[0], writer);
        Scheduler(problem_).refuse_layer(layers[next], std::ssize(writer.code.steps));
      }
    }
  }

 private:
  /// The decisions for a layer, and for those that combine its parts.
  struct Move {
    const Layer* layer;
    std::size_t position;
    std::vector<Decision> decisions;
    std::optional<std::size_t> before = {};  // In moves_.
    double start = 0;                        // The cycles until then.
  };

  struct Candidate {
    Progress progress;
    std::optional<std::size_t> past;  // Its last move that is in moves_.
    std::optional<Move> latest;       // Until it has survived pruning.
  };

  using Candidates = std::multimap<double, Candidate>;  // By their outlooks.

  std::vector<Candidate> pruned(Candidates all) {
    std::vector<Candidate> best;
    for (auto& entry : all) {
      Candidate& schedule = entry.second;
      if (best.size() == breadth_.schedules) break;
      // One that has arrived at the same layout by a slower way has nothing to offer.
      const auto ends_alike = [&](const Candidate& other) {
        return other.progress.scheduler.keeps_the_same_as(schedule.progress.scheduler);
      };
      if (std::ranges::none_of(best, ends_alike)) best.push_back(std::move(schedule));
    }
    for (Candidate& schedule : best) record_latest(schedule);
    return best;
  }

  void record_latest(Candidate& schedule) {
    if (!schedule.latest) return;
    schedule.past = moves_.size();
    moves_.push_back(std::move(*schedule.latest));
  }

  /// Trials only guess how much of the loads will be fetched early. So the best ending of each
  /// schedule that was followed is written, while that is cheap.
  void finish(Candidates& all, bool timing_only, FunctionRef<void(Code&&)> deliver) {
    constexpr double largest_error = 1.1;
    constexpr std::size_t most_blocks = 1 << 15;
    std::vector<std::optional<std::size_t>> pasts;
    for (auto& [outlook, schedule] : all) {
      if (pasts.size() == breadth_.schedules ||
          (!pasts.empty() && outlook > largest_error * all.begin()->first))
        return;
      if (std::ranges::count(pasts, schedule.past) > 0) continue;
      pasts.push_back(schedule.past);
      record_latest(schedule);
      CodeWriter writer(problem_.model, problem_.chip, timing_only);
      write(schedule, writer);
      const bool is_large = writer.code.blocks.size() > most_blocks;
      deliver(std::move(writer).finish());
      if (is_large || !problem_.chip.overlaps_transfers) return;
    }
  }

  void extend(const Candidate& from, const Layer& layer, std::size_t position) {
    Progress start = from.progress;
    start.scheduler.move_to(position);
    const Move move{&layer, position, {}, from.past, start.cycles};
    try_each(start, layer, move, breadth_.decisions);
  }

  /// Returns the best outlook that it leads to.
  double try_one(Progress progress, const Layer& layer, Move move, const Decision& decision,
                 std::size_t count) {
    move.decisions.push_back(decision);
    if (const std::optional<Layer> rest = trial_.take(progress, layer, decision))
      return try_each(progress, *rest, move, std::min<std::size_t>(count, 2));
    const double outlook = progress.outlook();
    const std::optional<std::size_t> past = move.before;
    Candidates& reached = reached_[move.position + 1];
    // Schedules compete by their whole time, with all the steps of a scan that a layer stands for.
    const double hidden_steps = real(layer.repeats - 1);
    const double whole_outlook = outlook + hidden_steps * (outlook - move.start);
    progress.cycles += hidden_steps * (progress.cycles - move.start);
    reached.emplace(whole_outlook, Candidate{std::move(progress), past, std::move(move)});
    return outlook;
  }

  /// Tries up to `count` grids, while their estimates can compete with what trials have shown, and
  /// then other tiles, first on the best grid. One of the trials leaves the result in DRAM.
  double try_each(const Progress& start, const Layer& layer, const Move& move, std::size_t count) {
    constexpr double largest_overestimate = 1.1;
    const std::multimap<double, Decision> all = start.scheduler.decisions(layer);
    std::vector<const Decision*> tried;
    const Decision* best = nullptr;
    double outlook = std::numeric_limits<double>::infinity();
    const auto attempt = [&](const Decision& decision) {
      const double highest = std::max(largest_overestimate * (outlook - start.cycles),
                                      breadth_.doubt * all.begin()->first);
      if (decision.choice.cycles > highest) return;
      tried.push_back(&decision);
      const double own = try_one(start, layer, move, decision, count);
      if (own >= outlook) return;
      best = &decision;
      outlook = own;
    };
    bool has_stored = count == 1;
    for (const auto& entry : all) {
      const Decision& decision = entry.second;
      const bool stores = !decision.choice.mapping.keeps_result;
      const auto is_alike = [&](const Decision* other) { return decision.has_layout_of(*other); };
      if (std::ranges::any_of(tried, is_alike) ||
          (tried.size() >= count && (has_stored || !stores)))
        continue;
      has_stored = has_stored || stores;
      attempt(decision);
    }
    for (const bool on_any_grid : {false, true}) {
      const std::size_t most = tried.size() + count / (on_any_grid ? 4 : 3);
      for (const auto& [cycles, decision] : all) {
        if (best != nullptr && tried.size() < most && std::ranges::count(tried, &decision) == 0 &&
            (on_any_grid || decision.has_layout_of(*best)))
          attempt(decision);
      }
    }
    return outlook;
  }

  void write(const Candidate& schedule, CodeWriter& writer) {
    std::vector<const Move*> moves;
    for (auto at = schedule.past; at; at = moves_[*at].before) moves.push_back(&moves_[*at]);
    Scheduler scheduler(problem_);
    for (const Move* const move : moves | std::views::reverse) {
      scheduler.move_to(move->position);
      tiled::LayerResult described = scheduler.described(*move->layer, move->decisions.front());
      described.first_step = std::ssize(writer.code.steps);
      described.result.is_in_sram = move->decisions.back().choice.mapping.keeps_result;
      writer.code.layers.push_back(std::move(described));
      std::optional<Layer> layer = *move->layer;
      for (const Decision& decision : move->decisions) {
        if (layer) layer = scheduler.take(std::move(*layer), decision, &writer);
      }
    }
  }

  std::vector<std::vector<Layer>> chains_;
  Breadth breadth_;
  PlacedModel problem_;
  Trial trial_;
  std::map<std::size_t, Candidates> reached_;  // By the layer that is next.
  std::vector<Move> moves_;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::tiling
