#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include <weft/tiled/machine/code.hpp>

// Checks a schedule against the rules in code.hpp, element by element. It shares nothing with the
// compiler, the allocator or the simulator, so it does not share their mistakes.
namespace checker {

using namespace weft::detail::manycore;
using weft::Index;
using weft::detail::join;
using Faults = std::vector<std::string>;

inline std::string describe(const Code& code, Id id) {
  const MemoryBlock& block = code.blocks[id];
  return join("block ", id, " (", code.tensors[block.tensor].name, ")",
              block.core == dram ? " in DRAM" : join(" on core ", block.core));
}

/// No block leaves its SRAM, and none shares a byte with another while both live.
inline void check_memory(const Code& code, Faults& faults) {
  std::vector<std::tuple<Index, bool, Id>> events;  // Phase, whether a birth, block.
  for (Id id = 0; id < code.blocks.size(); ++id) {
    const MemoryBlock& block = code.blocks[id];
    if (block.core == dram || block.elements == 0) continue;
    if (block.offset < 0 || block.offset + code.bytes(block) > code.chip.sram_bytes) {
      faults.push_back(join(describe(code, id), " exceeds the SRAM"));
    }
    if (block.offset % sram_alignment != 0) {
      faults.push_back(join(describe(code, id), " is misaligned"));
    }
    if (block.first_phase > block.last_phase) continue;
    events.emplace_back(block.first_phase, true, id);
    events.emplace_back(block.last_phase + 1, false, id);
  }
  std::ranges::sort(events);

  std::map<std::pair<Core, Index>, Id> live;  // By core and offset; they never overlap.
  for (const auto& [phase, is_birth, id] : events) {
    const MemoryBlock& block = code.blocks[id];
    if (!is_birth) {
      live.erase({block.core, block.offset});
      continue;
    }
    const auto above = live.lower_bound({block.core, block.offset + code.bytes(block)});
    if (above != live.begin()) {
      const Id other_id = std::prev(above)->second;
      const MemoryBlock& other = code.blocks[other_id];
      if (other.core == block.core && other.offset + code.bytes(other) > block.offset) {
        faults.push_back(
            join(describe(code, id), " overlaps ", describe(code, other_id), " in phase ", phase));
        return;
      }
    }
    live[{block.core, block.offset}] = id;
  }
}

/// Follows which elements hold a value, phase by phase.
class Flow {
 public:
  Flow(const Code& code, Faults& faults)
      : code_(code), faults_(faults), states_(code.blocks.size()) {
    for (const Id id : code.inputs) given_.insert(id);
    for (const ConstantBlock& constant : code.constants) given_.insert(constant.block);
    given_.insert(code.residents.begin(), code.residents.end());
    for (const Id id : given_) fill(id);
    permanent_ = given_;
    for (const Update& update : code.updates) {
      fill(update.block);
      replaced_.insert(update.input);
      if (code.bytes(code.blocks[update.block]) != code.bytes(code.blocks[update.input]))
        fault(update.block, "takes the place of an input of another size");
    }
    permanent_.insert(code.outputs.begin(), code.outputs.end());
    // A repeated step hides what its repeats write.
    follows_values_ = std::ranges::all_of(code.steps, [](auto& step) { return step.repeats == 1; });
  }

  void check() {
    for (Index step = 0; step < std::ssize(code_.steps) && faults_.size() < 20; ++step) {
      const Superstep& superstep = code_.steps[step];
      phase_ = exchange_phase(step);
      land(launch(superstep.exchange));
      phase_ = compute_phase(step);
      const std::set<Id> in_flight = launch(superstep.background);
      run(superstep, in_flight);
      land(in_flight);
    }
    for (const Id id : code_.outputs) {
      if (!is_full(id)) fault(id, "is an output that is not wholly written");
    }
  }

 private:
  enum Mark : std::uint8_t { held = 1, arriving = 2 };
  struct State {
    Index held_count = 0;
    std::vector<std::uint8_t> marks;  // Empty if all elements are alike and none is arriving.
  };

  void fault(Id id, std::string_view what) {
    faults_.push_back(join("step ", step_of(phase_), ": ", describe(code_, id), " ", what));
  }

  bool is_full(Id id) const {
    return !follows_values_ || states_[id].held_count == code_.blocks[id].elements;
  }
  void fill(Id id) { states_[id] = {code_.blocks[id].elements, {}}; }

  void use(Id id, bool writes) {
    const MemoryBlock& block = code_.blocks[id];
    if (writes && given_.contains(id)) fault(id, "is an input or a constant, but is written");
    if (replaced_.contains(id)) fault(id, "is used, but another block has taken its place");
    if (permanent_.contains(id) || block.elements == 0) return;
    if (phase_ < block.first_phase || phase_ > block.last_phase) {
      fault(id, "is used outside its lifetime");
    }
  }

  /// Whether the region has elements, and all of them in its block.
  bool is_inside(const BlockPart& region) {
    if (region.elements() == 0) return false;
    Index lowest = region.offset;
    Index highest = region.offset;
    for (const Stride& axis : region.axes) {
      (axis.step < 0 ? lowest : highest) += (axis.extent - 1) * axis.step;
    }
    const bool inside = lowest >= 0 && highest < code_.blocks[region.block].elements;
    if (!inside) fault(region.block, "is addressed out of bounds");
    return inside;
  }

  /// Returns all the marks that the region's elements had, and lacked, and adds `added` to each.
  static std::pair<unsigned, unsigned> visit(std::uint8_t* first, const Stride* axis,
                                             const Stride* end, unsigned added) {
    unsigned had = 0;
    unsigned lacked = 0;
    const Stride loop = axis == end ? Stride{1, 0} : *axis++;
    for (Index i = 0; i < loop.extent; ++i) {
      std::uint8_t* const mark = first + i * loop.step;
      if (axis == end) {
        had |= *mark;
        lacked |= ~unsigned{*mark};
        *mark |= added;
      } else {
        const auto inner = visit(mark, axis, end, added);
        had |= inner.first;
        lacked |= inner.second;
      }
    }
    return {had, lacked};
  }
  std::pair<unsigned, unsigned> visit(const BlockPart& region, unsigned added) {
    State& state = states_[region.block];
    const unsigned alike = state.held_count > 0 ? unsigned{held} : 0U;
    if (state.marks.empty() && added == 0) return {alike, ~alike};
    if (state.marks.empty()) state.marks.assign(code_.blocks[region.block].elements, alike);
    return visit(state.marks.data() + region.offset, region.axes.data(),
                 region.axes.data() + region.axes.size(), added);
  }

  void read(const BlockPart& region) {
    use(region.block, false);
    if (!is_inside(region) || !follows_values_) return;
    const auto [had, lacked] = visit(region, 0);
    if ((lacked & held) != 0) fault(region.block, "is read before it arrives");
    if ((had & arriving) != 0) fault(region.block, "is read while a transfer writes it");
  }

  void write(BlockPart region, const Transfer& transfer) {
    const MemoryBlock& from = code_.blocks[transfer.source.block];
    const MemoryBlock& to = code_.blocks[region.block];
    const Index copies = transfer.lookup ? code_.blocks[transfer.lookup->indices].elements : 1;
    use(region.block, true);
    if (from.core == dram && to.core == dram) fault(region.block, "is copied from DRAM");
    const bool scatters = transfer.lookup && to.core == dram;
    if (region.elements() * (scatters ? copies : 1) !=
            transfer.source.elements() * (scatters ? 1 : copies) ||
        code_.tensors[from.tensor].element_bytes != code_.tensors[to.tensor].element_bytes) {
      fault(region.block, "gets a transfer of another size");
    }
    if (transfer.lookup &&
        code_.blocks[transfer.lookup->indices].core != (scatters ? from : to).core) {
      fault(transfer.lookup->indices, "holds the indices of another core's lookup");
    }
    // The indices may pick any row.
    if (scatters)
      region.axes.insert(region.axes.begin(), {transfer.lookup->rows, transfer.lookup->step});
    if (is_inside(region) && follows_values_ && (visit(region, arriving).first & arriving) != 0) {
      fault(region.block, "is written twice at once");
    }
  }

  /// Returns the blocks that the transfers write.
  std::set<Id> launch(const std::vector<Transfer>& transfers) {
    std::set<Id> targets;
    for (const Transfer& transfer : transfers) {
      std::vector<Id> blocks = transfer.also;
      blocks.push_back(transfer.target.block);
      for (const Id id : blocks) {
        write({id, transfer.target.offset, transfer.target.axes}, transfer);
        targets.insert(id);
      }
    }
    for (const Transfer& transfer : transfers) {
      BlockPart source = transfer.source;
      if (const auto& lookup = transfer.lookup) {
        read({lookup->indices, 0, {{code_.blocks[lookup->indices].elements, 1}}});
        if (code_.blocks[source.block].core == dram)
          source.axes.insert(source.axes.begin(), {lookup->rows, lookup->step});
      }
      read(source);
    }
    return targets;
  }

  void land(const std::set<Id>& targets) {
    for (const Id id : targets) {
      State& state = states_[id];
      for (std::uint8_t& mark : state.marks) {
        state.held_count += static_cast<Index>(mark == arriving);
        if (mark != 0) mark = held;
      }
      if (is_full(id)) fill(id);
    }
  }

  void run(const Superstep& superstep, const std::set<Id>& in_flight) {
    std::set<Id> leaving;
    for (const Transfer& transfer : superstep.background) {
      leaving.insert(transfer.source.block);
      if (transfer.lookup) leaving.insert(transfer.lookup->indices);
    }
    for (const Task& task : superstep.tasks) {
      const auto touch = [&](Id id, bool writes) {
        use(id, writes);
        if (code_.blocks[id].core != task.core || task.core == dram) {
          fault(id, join("is used by a task of core ", task.core));
        }
        if (in_flight.contains(id) || (writes && leaving.contains(id))) {
          fault(id, "is used by a task and a background transfer at once");
        }
      };
      for (const Id id : task.reads) {
        touch(id, false);
        if (!is_full(id)) fault(id, "is read before it arrives");
      }
      for (const Id id : task.writes) {
        touch(id, true);
        fill(id);
      }
    }
  }

  const Code& code_;
  Faults& faults_;
  std::vector<State> states_;
  std::set<Id> given_;
  std::set<Id> replaced_;
  std::set<Id> permanent_;
  bool follows_values_ = true;
  Index phase_ = 0;
};

/// What is wrong with the schedule, in words. It stops after about twenty faults.
inline Faults faults(const Code& code) {
  Faults found;
  for (Id id = 0; id < code.blocks.size(); ++id) {
    const Core core = code.blocks[id].core;
    if (core < dram || core >= code.chip.cores()) {
      found.push_back(join(describe(code, id), " is not on the chip"));
    }
  }
  check_memory(code, found);
  Flow(code, found).check();
  return found;
}

}  // namespace checker
