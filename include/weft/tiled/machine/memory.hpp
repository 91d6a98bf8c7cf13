#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <weft/graph/evaluate.hpp>
#include <weft/tiled/machine/machine.hpp>

namespace weft::detail::inline WEFT_ABI::manycore {

/// What one rank holds of a chip: an arena for each of its cores, and DRAM. Bytes that no live
/// block has written are poison, which reads as NaN. No access can leave its block. A block whose
/// values are wider on the host than on the chip has memory of its own, outside the arena.
class Memory {
 public:
  Memory(const Code& code, const RankGroup& ranks)
      : code_(code), ranks_(ranks), arenas_(code.chip.cores()), widened_(code.chip.cores()) {
    // An arena ends after its last block, since a chip may have more SRAM than the host has memory.
    std::vector<Index> used(arenas_.size());
    for (const MemoryBlock& block : code.blocks) {
      if (block.core == dram) continue;
      if (block.offset < 0 || code.bytes(block) > code.chip.sram_bytes - block.offset)
        fail("simulator: a part of ", name_of(block), " lies outside the SRAM of core ",
             block.core);
      used[block.core] = std::max(used[block.core], block.offset + code.bytes(block));
    }
    for (Core core = 0; core < code.chip.cores(); ++core) {
      if (holds(core)) arenas_[core] = poisoned(used[core]);
    }
    for (const Id id : code.outputs) in_dram_[id].is_output = true;
  }

  bool holds(Core core) const {
    return core == dram || ranks_.owner(core, code_.chip.cores()) == ranks_.rank;
  }

  /// Lets a block in DRAM be these values, which nothing may write.
  void give(Id id, const Array& value) {
    const graph::NodePtr node = graph::Handle::node(value);
    in_dram_[id].given = graph::make_leaf(node->dtype, graph::evaluated(node));
  }

  void take_over(const Update& update) {
    const Index bytes = host_bytes(update.block);
    if (bytes > 0) std::memcpy(writable(update.block), readable(update.input), bytes);
  }

  void release(Id id) {
    const MemoryBlock& block = code_.blocks[id];
    if (block.core != dram) {
      if (holds(block.core) && !is_widened(id)) std::fill_n(writable(id), host_bytes(id), poison);
      widened_[block.core].erase(id);
    } else if (DramBlock& held = in_dram_[id]; !held.is_output) {
      held.storage = {};
    }
  }

  Array output(Id id) {
    const TensorInfo& tensor = code_.tensors[code_.blocks[id].tensor];
    const std::byte* const address = readable(id);
    const DramBlock& held = in_dram_[id];
    return graph::Handle::array(
        held.given
            ? held.given
            : graph::make_leaf(tensor.dtype, {address, row_major(tensor.shape), held.storage, {}}));
  }

  /// For blocks in SRAM, a thread for each core may call this at once.
  std::byte* writable(Id id) {
    const MemoryBlock& block = code_.blocks[id];
    if (block.core != dram && is_widened(id)) {
      Storage& own = widened_[block.core][id];
      if (own.memory() == nullptr) own = poisoned(host_bytes(id));
      return static_cast<std::byte*>(own.memory());
    }
    if (block.core != dram)
      return static_cast<std::byte*>(arenas_[block.core].memory()) + block.offset;
    DramBlock& held = in_dram_[id];
    if (held.given)
      fail("simulator: ", name_of(block), " is written, but is an input or a constant");
    if (held.storage.memory() == nullptr) held.storage = poisoned(host_bytes(id));
    return static_cast<std::byte*>(held.storage.memory());
  }

  /// Appends what a transfer carries to `message`. Scattered rows are followed by their indices.
  void read(const Transfer& transfer, Bytes& message) {
    if (!transfer.lookup) return read(transfer.source, 0, message);
    const Lookup& lookup = *transfer.lookup;
    if (scatters(transfer)) {
      read(transfer.source, 0, message);
      return read({lookup.indices, 0, {{code_.blocks[lookup.indices].elements, 1}}}, 0, message);
    }
    for_each_row(lookup, readable(lookup.indices), transfer.source.block, "take",
                 [&](Index shift) { read(transfer.source, shift, message); });
  }

  /// Of the message of a transfer from a core.
  Index message_bytes(const Transfer& transfer) const {
    return transfer.source.elements() * host_size(transfer.source.block) +
           (transfer.lookup ? host_bytes(transfer.lookup->indices) : 0);
  }

  /// Fills the transfer's target, as a part of block `id`, from `message`.
  void write(const Transfer& transfer, Id id, const std::byte* message) {
    std::byte* const base = writable(id);
    const auto write_at = [&](Index shift) {
      for_each_run(transfer.target, id, shift, [&](Index start, Index bytes) {
        std::memcpy(base + start, message, bytes);
        message += bytes;
      });
    };
    if (!transfer.lookup || !scatters(transfer)) return write_at(0);
    for_each_row(*transfer.lookup, message + transfer.source.elements() * host_size(id), id, "put",
                 write_at);
  }

 private:
  struct DramBlock {
    graph::NodePtr given;
    Storage storage;
    bool is_output = false;
  };

  static constexpr std::byte poison{0xff};

  static Storage poisoned(Index bytes) {
    Storage storage(bytes);
    std::fill_n(static_cast<std::byte*>(storage.memory()), bytes, poison);
    return storage;
  }

  Index host_size(Id id) const {
    return info_of(code_.tensors[code_.blocks[id].tensor].dtype).size;
  }
  Index host_bytes(Id id) const { return code_.blocks[id].elements * host_size(id); }
  bool is_widened(Id id) const { return host_bytes(id) > code_.bytes(code_.blocks[id]); }

  bool scatters(const Transfer& transfer) const {
    return transfer.lookup && code_.blocks[transfer.target.block].core == dram;
  }

  /// Calls `visit(shift)` for each of a lookup's indices into `table`.
  void for_each_row(const Lookup& lookup, const std::byte* indices, Id table,
                    std::string_view operation, FunctionRef<void(Index)> visit) const {
    for (Index k = 0; k < code_.blocks[lookup.indices].elements; ++k) {
      std::int64_t row = 0;
      std::memcpy(&row, indices + k * size_of<std::int64_t>, sizeof row);
      if (row < -lookup.rows || row >= lookup.rows) {
        fail(operation, ": index ", row, " is out of range for the ", lookup.rows, " entries of ",
             name_of(code_.blocks[table]));
      }
      visit((row < 0 ? row + lookup.rows : row) * lookup.step);
    }
  }

  const std::string& name_of(const MemoryBlock& block) const {
    return code_.tensors[block.tensor].name;
  }

  const std::byte* readable(Id id) {
    if (code_.blocks[id].core != dram || !in_dram_[id].given) return writable(id);
    return static_cast<const std::byte*>(in_dram_[id].given->data()->address);
  }

  void read(const BlockPart& region, Index shift, Bytes& message) {
    const std::byte* const base = readable(region.block);
    const std::size_t size = message.size();
    message.resize(size + region.elements() * host_size(region.block));
    std::byte* next = message.data() + size;
    for_each_run(region, region.block, shift, [&](Index start, Index bytes) {
      std::memcpy(next, base + start, bytes);
      next += bytes;
    });
  }

  /// Calls `visit(start, bytes)` for each stretch of consecutive bytes, in order.
  template <class Visit>
  void for_each_run(const BlockPart& region, Id id, Index shift, const Visit& visit) const {
    if (region.elements() == 0) return;
    const MemoryBlock& block = code_.blocks[id];
    Index lowest = region.offset + shift;
    Index highest = lowest;
    for (const Stride& axis : region.axes)
      (axis.step < 0 ? lowest : highest) += (axis.extent - 1) * axis.step;
    if (lowest < 0 || highest >= block.elements)
      fail("simulator: a transfer reaches outside its part of ", name_of(block));

    std::span<const Stride> outer = region.axes;
    Index run = 1;
    for (; !outer.empty() && outer.back().step == run; outer = outer.first(outer.size() - 1))
      run *= outer.back().extent;
    const Index size = host_size(id);
    const auto walk = [&](const auto& self, std::size_t axis, Index start) -> void {
      if (axis == outer.size()) return visit(start * size, run * size);
      for (Index k = 0; k < outer[axis].extent; ++k)
        self(self, axis + 1, start + k * outer[axis].step);
    };
    walk(walk, 0, region.offset + shift);
  }

  const Code& code_;
  const RankGroup& ranks_;
  std::vector<Storage> arenas_;
  std::vector<std::unordered_map<Id, Storage>> widened_;  // By core.
  std::unordered_map<Id, DramBlock> in_dram_;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore
