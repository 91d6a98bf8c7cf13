#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include <weft/tiled/vertices/steps.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::vertices {

/// Turns vertices that have cores into Code, all but the offsets in SRAM. Variable n is tensor n,
/// and block n is its home in DRAM, which a temporary uses only if it has to wait there.
class CodeBuilder {
 public:
  CodeBuilder(const tiled::VertexGraph& graph, const Dataflow& flow, std::span<const Core> core_of,
              const Chip& chip, const Thrift& thrift)
      : graph_(graph),
        flow_(flow),
        core_of_(core_of),
        thrift_(thrift),
        step_of_(assign_steps(flow, core_of, chip, thrift)),
        results_(flow.pieces.size()) {
    code_.chip = chip;
  }

  Code lower() && {
    for (const auto& variable : Internals::variables(graph_)) declare(*variable);
    std::map<Index, std::vector<Id>> by_step;
    for (const std::vector<Id>& layer : flow_.layers) {
      for (const Id id : layer) by_step[step_of_[id]].push_back(id);
    }
    if (by_step.empty()) return std::move(code_);

    // One more superstep carries the last outputs away.
    code_.steps.resize(by_step.rbegin()->first + 2);
    for (const auto& [step, ids] : by_step) {
      step_ = step;
      fetches_.clear();
      for (const Id id : ids) add_task(id);
    }
    if (code_.steps.back().exchange.empty()) code_.steps.pop_back();
    for (Superstep& step : code_.steps) {
      step.name = step.tasks.empty() ? "store" : code_.kernels[step.tasks[0].kernel].name;
    }
    return std::move(code_);
  }

 private:
  struct Result {
    Id block = nobody;
    bool is_stored = false;
  };
  /// Positions in the current exchange.
  struct Fetch {
    std::size_t first;
    std::size_t last;
  };

  void declare(const VariableInfo& variable) {
    const Id id = variable.position;
    code_.tensors.push_back(variable.tensor);
    code_.blocks.push_back({.tensor = id, .elements = variable.tensor.shape.product()});
    if (variable.role == Role::input) code_.inputs.push_back(id);
    if (variable.role == Role::constant) code_.constants.push_back({id, variable.value});
    if (variable.role == Role::output) code_.outputs.push_back(id);
  }

  Id new_block(Id piece_id, Core core, Index phase) {
    const Piece& piece = flow_.pieces[piece_id];
    code_.blocks.push_back({piece.variable->position, core, volume(*piece.box), 0, phase, phase});
    return copies_[{piece_id, core}] = static_cast<Id>(code_.blocks.size() - 1);
  }

  void keep_until(Id block, Index phase) {
    code_.blocks[block].last_phase = std::max(code_.blocks[block].last_phase, phase);
  }

  /// Where `part` lies in a block that holds `whole` in row-major order.
  BlockPart region(Id block, const Box& whole, const Box& part, Index phase) {
    keep_until(block, phase);
    BlockPart found{block, 0, std::vector<Stride>(whole.size())};
    Index step = 1;
    for (std::size_t axis = whole.size(); axis-- > 0;) {
      found.offset += (part[axis].start - whole[axis].start) * step;
      found.axes[axis] = {part[axis].stop - part[axis].start, step};
      step *= whole[axis].stop - whole[axis].start;
    }
    return found;
  }
  BlockPart in_dram(const VariableInfo& variable, const Box& part, Index phase) {
    return region(variable.position, box_of(variable.tensor.shape), part, phase);
  }

  /// Sends a result to DRAM, right after the superstep that makes it.
  void store(Id piece_id) {
    const Piece& piece = flow_.pieces[piece_id];
    if (std::exchange(results_[piece_id].is_stored, true) || piece.bytes() == 0) return;
    const Index step = step_of_[piece.writer] + 1;
    code_.steps[step].exchange.push_back(
        {region(results_[piece_id].block, *piece.box, *piece.box, exchange_phase(step)),
         in_dram(*piece.variable, *piece.box, exchange_phase(step))});
  }

  void fetch(const Piece& piece, Id block) {
    const Index phase = exchange_phase(step_);
    const auto bring = [&](BlockPart source, const Box& part) {
      code_.steps[step_].exchange.push_back(
          {std::move(source), region(block, *piece.box, part, phase)});
    };
    if (piece.variable->is_given() && piece.bytes() > 0) {
      bring(in_dram(*piece.variable, *piece.box, phase), *piece.box);
    }
    for (const Id id : piece.sources) {
      const Piece& source = flow_.pieces[id];
      const Box part = intersection(*piece.box, *source.box);
      if (thrift_.keep != Thrift::Keep::nothing || step_of_[source.writer] + 1 == step_) {
        bring(region(results_[id].block, *source.box, part, phase), part);
      } else {
        store(id);
        bring(in_dram(*piece.variable, part, phase), part);
      }
    }
  }

  bool is_still_there(Id piece_id, Id block) const {
    const bool is_result = results_[piece_id].block == block;
    return thrift_.keep == Thrift::Keep::everything ||
           (thrift_.keep == Thrift::Keep::results && is_result) ||
           step_of(code_.blocks[block].last_phase) + (thrift_.isolates() ? 0 : 1) >= step_;
  }

  /// The block in which a core finds a piece during the current superstep.
  Id obtain(Id piece_id, Core core) {
    const auto copy = copies_.find({piece_id, core});
    if (copy != copies_.end() && is_still_there(piece_id, copy->second)) return copy->second;

    const Id block = new_block(piece_id, core, exchange_phase(step_));
    std::vector<Transfer>& exchange = code_.steps[step_].exchange;
    if (const auto shared = fetches_.find(piece_id); shared != fetches_.end()) {
      for (std::size_t k = shared->second.first; k < shared->second.last; ++k)
        exchange[k].also.push_back(block);
    } else {
      const std::size_t first = exchange.size();
      fetch(flow_.pieces[piece_id], block);
      fetches_[piece_id] = {first, exchange.size()};
    }
    return block;
  }

  void add_task(Id id) {
    const VertexWork& work = flow_.works[id];
    code_.kernels.push_back(
        {work.vertex->name, Internals::kernel_of(Internals::vertices(graph_)[id])});
    if (!work.vertex->function) code_.timing_only = true;

    Task task{core_of_[id], static_cast<Id>(code_.kernels.size() - 1), work.vertex->cycles, {}, {}};
    for (const Id read : work.reads) {
      task.reads.push_back(obtain(read, task.core));
      keep_until(task.reads.back(), compute_phase(step_));
    }
    for (const Id write : work.writes) {
      task.writes.push_back(results_[write].block =
                                new_block(write, task.core, compute_phase(step_)));
      if (flow_.pieces[write].variable->role == Role::output) store(write);
    }
    code_.steps[step_].tasks.push_back(std::move(task));
  }

  const tiled::VertexGraph& graph_;
  const Dataflow& flow_;
  std::span<const Core> core_of_;
  Thrift thrift_;
  std::vector<Index> step_of_;

  Code code_;
  Index step_ = 0;
  std::vector<Result> results_;               // By piece.
  std::map<std::pair<Id, Core>, Id> copies_;  // The newest block of a piece on a core.
  std::map<Id, Fetch> fetches_;               // Other cores join these as a multicast.
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::vertices
