#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include <weft/kernels/threads.hpp>
#include <weft/tiled/machine/lifetimes.hpp>
#include <weft/tiled/machine/machine.hpp>
#include <weft/tiled/machine/memory.hpp>

namespace weft::detail::inline WEFT_ABI::manycore {

class Simulator {
 public:
  Simulator(const Code& code, const RankGroup& ranks)
      : code_(code), ranks_(ranks), memory_(code, ranks), queues_(code.chip.cores()) {}

  Arrays run(std::span<const Array> inputs) {
    for (std::size_t k = 0; k < inputs.size(); ++k) memory_.give(code_.inputs[k], inputs[k]);
    for (const ConstantBlock& constant : code_.constants)
      memory_.give(constant.block, constant.value);
    for (const Update& update : code_.updates) memory_.take_over(update);
    const Lifetimes lifetimes(code_);
    for (Index index = 0; index < std::ssize(code_.steps); ++index) {
      const Superstep& step = code_.steps[index];
      move(step.exchange);
      for (const Id id : lifetimes.dying[exchange_phase(index)]) memory_.release(id);
      compute(step.tasks);
      move(step.background);
      for (const Id id : lifetimes.dying[compute_phase(index)]) memory_.release(id);
    }
    Arrays outputs;
    for (const Id id : code_.outputs) outputs.push_back(memory_.output(id));
    return outputs;
  }

 private:
  /// A message from another rank, which will be at `start` among that rank's bytes.
  struct Expected {
    const Transfer* transfer;
    int sender;
    std::size_t start;
  };

  Core core_of(Id block) const { return code_.blocks[block].core; }
  int owner(Id block) const { return ranks_.owner(core_of(block), code_.chip.cores()); }

  bool reaches(const Transfer& transfer, int rank) const {
    const auto is_there = [&](Id block) { return core_of(block) == dram || owner(block) == rank; };
    return is_there(transfer.target.block) ||
           std::any_of(transfer.also.begin(), transfer.also.end(), is_there);
  }

  void deliver(const Transfer& transfer, const std::byte* message) {
    const auto write = [&](Id block) {
      if (memory_.holds(core_of(block))) memory_.write(transfer, block, message);
    };
    write(transfer.target.block);
    std::for_each(transfer.also.begin(), transfer.also.end(), write);
  }

  /// Every rank goes through all the transfers, so each knows what it will receive.
  void move(std::span<const Transfer> transfers) {
    std::vector<Bytes> outgoing(ranks_.count);
    std::vector<Bytes> incoming(ranks_.count);
    std::vector<Expected> expected;
    bool crosses_ranks = false;
    for (const Transfer& transfer : transfers) {
      const bool from_dram = core_of(transfer.source.block) == dram;
      if (from_dram && !reaches(transfer, ranks_.rank)) continue;
      const int sender = from_dram ? ranks_.rank : owner(transfer.source.block);
      if (sender == ranks_.rank) {
        message_.clear();
        memory_.read(transfer, message_);
        deliver(transfer, message_.data());
      }
      for (int rank = 0; !from_dram && rank < ranks_.count; ++rank) {
        if (rank == sender || !reaches(transfer, rank)) continue;
        crosses_ranks = true;
        if (sender == ranks_.rank) {
          outgoing[rank].insert(outgoing[rank].end(), message_.begin(), message_.end());
        } else if (rank == ranks_.rank) {
          const std::size_t start = incoming[sender].size();
          expected.push_back({&transfer, sender, start});
          incoming[sender].resize(start + memory_.message_bytes(transfer));
        }
      }
    }
    if (crosses_ranks) ranks_.exchange(outgoing, incoming);
    for (const Expected& message : expected)
      deliver(*message.transfer, incoming[message.sender].data() + message.start);
  }

  void compute(std::span<const Task> tasks) {
    std::vector<Core> working;
    Index elements = 0;
    for (const Task& task : tasks) {
      if (!memory_.holds(task.core)) continue;
      if (queues_[task.core].empty()) working.push_back(task.core);
      queues_[task.core].push_back(&task);
      for (const Id id : task.reads) elements += code_.blocks[id].elements;
      for (const Id id : task.writes) elements += code_.blocks[id].elements;
    }
    // Even one core's large task runs in a parallel region. There OpenBLAS keeps to one thread, so
    // its rounding does not depend on how many cores a rank has.
    constexpr double cycles_per_element = 4;
    const Index count = std::ssize(working);
    parallel_for(std::max<Index>(count, 2), static_cast<double>(elements) * cycles_per_element,
                 [&](Index first, Index last) {
                   for (Index k = first; k < std::min(last, count); ++k) {
                     for (const Task* task : queues_[working[k]]) execute(*task);
                   }
                 });
    for (const Core core : working) queues_[core].clear();
  }

  void execute(const Task& task) {
    const Kernel& kernel = code_.kernels[task.kernel];
    const auto addresses = [&](const std::vector<Id>& blocks) {
      std::vector<std::byte*> list;
      for (const Id id : blocks) {
        if (core_of(id) != task.core)
          fail("simulator: ", kernel.name, " on core ", task.core,
               " uses memory that is not its own");
        list.push_back(memory_.writable(id));
      }
      return list;
    };
    const std::vector<std::byte*> reads = addresses(task.reads);
    kernel.run(reads, addresses(task.writes));
  }

  const Code& code_;
  const RankGroup& ranks_;
  Memory memory_;
  std::vector<std::vector<const Task*>> queues_;
  Bytes message_;
};

WEFT_COMPILED Arrays simulate(const Code& code, std::span<const Array> inputs,
                              const RankGroup& ranks) {
  if (code.timing_only) fail("run: the program was compiled for timing only");
  if (inputs.size() != code.inputs.size())
    fail("run: the program takes ", code.inputs.size(), " inputs, but ", inputs.size(),
         " were given");
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const TensorInfo& wanted = code.tensors[code.blocks[code.inputs[k]].tensor];
    if (inputs[k].dtype() != wanted.dtype || inputs[k].shape() != wanted.shape) {
      fail("run: input ", wanted.name, " must be ", name_of(wanted.dtype), " of shape ",
           wanted.shape, ", not ", name_of(inputs[k].dtype()), " of shape ", inputs[k].shape());
    }
  }
  return Simulator(code, ranks).run(inputs);
}

}  // namespace weft::detail::inline WEFT_ABI::manycore
