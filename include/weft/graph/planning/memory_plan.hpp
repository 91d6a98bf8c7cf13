#pragma once

#include <cstddef>
#include <iterator>
#include <map>
#include <vector>

#include <weft/core/address_map.hpp>
#include <weft/plan/execute.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// Gives every buffer a slot of memory. Buffers whose lives do not overlap share one.
class MemoryPlan {
 public:
  static constexpr std::size_t no_argument = static_cast<std::size_t>(-1);

  struct Slot {
    Index bytes;
    std::size_t donor = no_argument;  // The argument that brings this memory along.
    bool is_returned = false;         // Its last tenant is a result, so each run needs it anew.
    std::vector<Buffer*> tenants = {};
    Storage storage = {};
    bool is_placed = false;  // The caller says where it is.
  };

  /// A donated argument's buffer has its memory already, and leaves it to others after its last
  /// use.
  void donate(Buffer& buffer, std::size_t argument) {
    slot_of_[&buffer] = slots.size();
    slots.push_back({buffer.bytes, argument, false, {&buffer}});
  }

  /// `foreign` buffers get their memory elsewhere.
  void assign(const Schedule& schedule, const AddressSet& results, const AddressSet& foreign) {
    note_lifetimes(schedule);
    AddressSet dead;
    for (std::size_t next = 0; next < schedule.stages.size();) {
      const std::span<Stage* const> stages = kernel_at(schedule, next);
      next += stages.size();
      std::vector<std::size_t> vacated;
      for (const Stage* stage : stages) {
        for (const Value& value : stage->values) {
          Buffer* const buffer = value.buffer;
          if (buffer == nullptr || foreign.contains(buffer) || !buffer->needs_memory()) continue;
          const bool is_result = results.contains(buffer);
          if (!slot_of_.contains(buffer)) house(*buffer, is_result);
          if (!is_result && buffer->last_use < next && dead.insert(buffer))
            vacated.push_back(slot_of_[buffer]);
        }
      }
      for (const std::size_t slot : vacated) free_.emplace(slots[slot].bytes, slot);
    }
  }

  Slot& slot(const Buffer& buffer) { return slots[*slot_of_.find(&buffer)]; }

  std::vector<Slot> slots;

 private:
  /// A result takes only a slot of its own size, which it then keeps alive. A temporary takes the
  /// smallest that is large enough, or else makes the largest larger.
  void house(Buffer& buffer, bool is_result) {
    const Index bytes = buffer.bytes;
    auto chosen = free_.lower_bound(bytes);
    if (is_result) {
      if (chosen != free_.end() && chosen->first != bytes) chosen = free_.end();
    } else if (chosen != free_.end()) {
      // A scalar must not keep the next large value out of a large slot.
      if (chosen->first / 16 > bytes) chosen = free_.end();
    } else if (!free_.empty() && slots[std::prev(chosen)->second].donor == no_argument) {
      slots[(--chosen)->second].bytes = bytes;
    }
    std::size_t index = slots.size();
    if (chosen == free_.end()) {
      slots.push_back({bytes});
    } else {
      index = chosen->second;
      free_.erase(chosen);
    }
    slots[index].tenants.push_back(&buffer);
    slot_of_[&buffer] = index;
  }

  AddressMap<std::size_t> slot_of_;
  std::multimap<Index, std::size_t> free_;
};

}  // namespace weft::detail::inline WEFT_ABI::graph
