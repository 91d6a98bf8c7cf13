#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <memory_resource>
#include <new>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/core/storage.hpp>
#include <weft/plan/loop.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The kernels of one evaluation, in order, with the temporaries between them. It is first filled,
/// then improved by the passes, then either run or described; so `explain` cannot differ from
/// what runs, and a shape error comes before any write. An ordinary one never touches the heap.
class Schedule {
 public:
  [[gnu::noinline]] Schedule() {
    stages.reserve(8);
    fired_rules.reserve(8);
  }
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;

  [[gnu::noinline]] ~Schedule() {
    for (Cleanup* cleanup = cleanups_; cleanup != nullptr; cleanup = cleanup->next) {
      cleanup->destroy(cleanup->object);
    }
  }

  /// Constructs an object that lives as long as the schedule.
  template <class T, class... Args>
  T& keep(Args&&... args) {
    if constexpr (std::is_trivially_destructible_v<T>) {
      return *new (reserve(sizeof(T), alignof(T))) T(std::forward<Args>(args)...);
    } else {
      auto& cleanup = keep<Cleanup>();
      T* const object = new (reserve(sizeof(T), alignof(T))) T(std::forward<Args>(args)...);
      cleanup = {object, [](void* erased) { static_cast<T*>(erased)->~T(); }, cleanups_};
      cleanups_ = &cleanup;
      return *object;
    }
  }

  [[gnu::noinline]] void* reserve(std::size_t bytes, std::size_t alignment) {
    return arena_.allocate(bytes, alignment);
  }

  /// Room for values that the caller will assign.
  std::span<Value> values(std::size_t count) {
    return {static_cast<Value*>(reserve(count * sizeof(Value), alignof(Value))), count};
  }

  [[gnu::noinline]] std::span<Value> values(std::initializer_list<Value> list) {
    const std::span<Value> kept = values(list.size());
    std::copy(list.begin(), list.end(), kept.begin());
    return kept;
  }

  [[gnu::noinline]] Value temporary(const ElementInfo& dtype, const Dims& shape, Reason reason) {
    return {&dtype, &keep<Buffer>(Buffer{&dtype, shape, reason}), nullptr, row_major(shape)};
  }

  [[gnu::noinline]] void add(Stage& stage) { stages.push_back(&stage); }

  [[gnu::noinline]] void fired(std::string_view rule) {
    for (const std::string_view earlier : fired_rules) {
      if (earlier == rule) return;
    }
    fired_rules.push_back(rule);
  }

  /// Adds the loop `operands[0] = kernel(operands[1], ...)`, broadcasting the inputs. It goes
  /// through a temporary if an input overlaps the output in any way but exactly.
  [[gnu::noinline]] Loop& add_loop(const MapKernel& kernel, std::span<Value> operands) {
    const Value destination = operands[0];
    bool hazard = false;
    for (Value& input : operands.subspan(1)) {
      broadcast("assignment", input.layout, destination.shape());
      hazard = hazard || (may_overlap(input, destination) && !coincide(input, destination));
    }
    auto& loop = keep<Loop>(kernel, operands);
    add(loop);
    if (hazard) {
      operands[0] = temporary(*destination.dtype, destination.shape(),
                              {"the destination overlaps an operand"});
      add(keep<Loop>(MapKernel{}, values({destination, operands[0]})));
    }
    return loop;
  }

  [[gnu::noinline]] void add_copy(const Value& to, const Value& from) {
    if (!coincide(to, from)) add_loop({}, values({to, from}));
  }

  /// A row-major copy of `value`.
  [[gnu::noinline]] Value copied(const Value& value, Reason reason) {
    const Value copy = temporary(*value.dtype, value.shape(), reason);
    add_copy(copy, value);
    return copy;
  }

  /// `value` itself if it is row-major, or else a copy.
  [[gnu::noinline]] Value contiguous(const Value& value, std::string_view reader) {
    if (is_row_major(value.layout)) return value;
    return copied(value, {"strides force a copy for ", reader});
  }

 private:
  struct Cleanup {
    void* object;
    void (*destroy)(void*);
    Cleanup* next;
  };

  alignas(storage_alignment) std::array<std::byte, std::size_t{48} * 1024> first_block_;
  std::pmr::monotonic_buffer_resource arena_{first_block_.data(), first_block_.size(),
                                             std::pmr::new_delete_resource()};
  Cleanup* cleanups_ = nullptr;

 public:
  std::pmr::vector<Stage*> stages{&arena_};
  std::pmr::vector<std::string_view> fired_rules{&arena_};
  /// Whether the convolutions that are added from now on may take Winograd's form.
  bool allows_winograd = false;
};

}  // namespace weft::detail::inline WEFT_ISA
