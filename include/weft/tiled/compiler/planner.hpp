#pragma once

#include <ranges>
#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include <weft/tiled/compiler/chains.hpp>
#include <weft/tiled/compiler/trial.hpp>

namespace weft::detail::inline WEFT_ISA::manycore::tiling {

/// How widely to search. It falls with the size of the program, to bound the time that that takes.
struct Breadth {
  Breadth(const Model& model, const Chip& chip) {
    double layers = 0;
    for (const Layer& layer : model.layers) layers += real(layer.repeats);
    const double size = layers * real(chip.cores());
    if (chip.cores() > 256 || layers > 4096) return;
    decisions = size <= 16384 ? 4 : 2;
    schedules = layers > 128 ? 1 : size <= 4096 ? 3 : 2;
  }

  std::size_t schedules = 1;  // That are followed side by side.
  std::size_t decisions = 1;  // That each tries for a layer.
};

/// Takes the layers in order. The cost model proposes a few decisions for each layer, and for each
/// chain that could replace it. Trials tell their cycles, and the best few schedules go on, since a
/// layout that costs more now may spare the next layer an exchange.
class Planner {
 public:
  /// `cores` is `chip` or a corner of it.
  Planner(Model model, const Chip& cores, const Chip& chip)
      : chains_(gather_chains(model, cores)),
        breadth_(model, cores),
        problem_(std::move(model), cores),
        trial_(problem_, chip, breadth_.decisions > 1) {}

  Code run(bool timing_only) && {
    const std::vector<Layer>& layers = problem_.model.layers;
    CodeWriter writer(problem_.model, problem_.chip, timing_only);
    reached_[0].push_back({{Scheduler(problem_)}, {}, {}});
    for (;;) {
      auto entry = reached_.extract(reached_.begin());
      const std::size_t next = entry.key();
      const std::vector<Candidate> best = pruned(std::move(entry.mapped()));
      if (next == layers.size()) {
        write(best[0], writer);
        return std::move(writer).finish();
      }
      for (const Candidate& schedule : best) {
        extend(schedule, layers[next], next);
        for (const Layer& chain : chains_[next]) extend(schedule, chain, next + chain.stages.size() - 1);
      }
      if (reached_.empty()) {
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
  };

  struct Candidate {
    Progress progress;
    std::optional<std::size_t> past;  // Its last move that is in moves_.
    std::optional<Move> latest;       // Until it has survived pruning.
  };

  std::vector<Candidate> pruned(std::vector<Candidate> all) {
    std::ranges::stable_sort(all, {}, [](const Candidate& each) { return each.progress.outlook(); });
    std::vector<Candidate> best;
    for (Candidate& schedule : all) {
      if (best.size() == breadth_.schedules) break;
      // One that has arrived at the same layout by a slower way has nothing to offer.
      const auto ends_alike = [&](const Candidate& other) {
        return other.progress.scheduler.keeps_the_same_as(schedule.progress.scheduler);
      };
      if (std::ranges::none_of(best, ends_alike))
        best.push_back(std::move(schedule));
    }
    for (Candidate& schedule : best) {
      if (!schedule.latest) continue;
      schedule.past = moves_.size();
      moves_.push_back(std::move(*schedule.latest));
    }
    return best;
  }

  /// The few that are worth a trial. The best that frees the SRAM is always among them.
  std::vector<Decision> shortlist(const Progress& progress, const Layer& layer, std::size_t count) const {
    constexpr double largest_error = 2;
    std::vector<Decision> all = progress.scheduler.decisions(layer);
    std::vector<Decision> few;
    bool frees = count == 1;
    for (Decision& decision : all) {
      const bool keeps = decision.choice.mapping.keeps_result;
      if (!few.empty() && decision.choice.cycles > largest_error * few[0].choice.cycles) break;
      if (few.size() >= count && (keeps || frees)) continue;
      frees = frees || !keeps;
      few.push_back(std::move(decision));
    }
    return few;
  }

  void extend(const Candidate& from, const Layer& layer, std::size_t position) {
    Progress start = from.progress;
    start.scheduler.move_to(position);
    const Move move{&layer, position, {}, from.past};
    try_each(start, layer, move, breadth_.decisions);
  }

  void try_each(const Progress& start, const Layer& layer, const Move& so_far, std::size_t count) {
    for (const Decision& decision : shortlist(start, layer, count)) {
      Progress progress = start;
      Move move = so_far;
      move.decisions.push_back(decision);
      if (const std::optional<Layer> rest = trial_.take(progress, layer, decision)) {
        try_each(progress, *rest, move, std::max<std::size_t>(count / 2, 1));
      } else {
        reached_[so_far.position + 1].push_back({std::move(progress), so_far.before, std::move(move)});
      }
    }
  }

  void write(const Candidate& schedule, CodeWriter& writer) {
    std::vector<const Move*> moves;
    for (auto at = schedule.past; at; at = moves_[*at].before)
      moves.push_back(&moves_[*at]);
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
  Problem problem_;
  Trial trial_;
  std::map<std::size_t, std::vector<Candidate>> reached_;  // By the layer that is next.
  std::vector<Move> moves_;
};

}  // namespace weft::detail::inline WEFT_ISA::manycore::tiling
