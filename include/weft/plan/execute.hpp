#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <utility>

#include <weft/core/linkage.hpp>
#include <weft/core/storage.hpp>
#include <weft/plan/schedule.hpp>

namespace weft::detail::inline WEFT_ABI {

/// A stage of no more elements than this is one range of a product and one block of a pass. Linking
/// such stages changes nothing: they run one after the other either way.
inline constexpr Index largest_single_block = products::range_size;

/// The stages that run as one kernel, starting at `first`.
inline std::span<Stage* const> kernel_at(const Schedule& schedule, std::size_t first) {
  std::size_t end = first + 1;
  while (end < schedule.stages.size() && schedule.stages[end]->link != Stage::Link::after) ++end;
  return {&schedule.stages[first], end - first};
}

/// Brings each buffer's `first_write` and `last_use` up to date.
[[gnu::noinline]] inline void note_lifetimes(const Schedule& schedule) {
  const auto visit = [&](std::size_t position, std::size_t Buffer::* member) {
    for (const Value& value : schedule.stages[position]->values) {
      if (value.buffer != nullptr) value.buffer->*member = position;
    }
  };
  for (std::size_t i = 0, count = schedule.stages.size(); i < count; ++i) {
    visit(i, &Buffer::last_use);
    visit(count - 1 - i, &Buffer::first_write);
  }
}

/// Gives each temporary memory just before its first write and takes it back after its last read.
class Temporaries {
 public:
  /// Smaller ones come from the schedule's arena.
  static constexpr Index heap_threshold = largest_single_block * size_of<double>;

  explicit Temporaries(Schedule& schedule) : schedule_(schedule) { note_lifetimes(schedule); }
  Temporaries(const Temporaries&) = delete;
  Temporaries& operator=(const Temporaries&) = delete;
  ~Temporaries() { release(schedule_.stages, schedule_.stages.size()); }

  [[gnu::always_inline]] static void acquire(Schedule& schedule, const Stage& stage) {
    Buffer* const buffer = stage.output().buffer;
    if (buffer == nullptr || buffer->memory != nullptr || !buffer->needs_memory()) return;
    const auto bytes = static_cast<std::size_t>(buffer->bytes);
    buffer->memory = buffer->bytes > heap_threshold
                         ? static_cast<std::byte*>(allocate(buffer->bytes))
                         : schedule.arena.room_for<std::byte>(bytes, storage_alignment);
  }

  /// Frees what `stages` touch and no stage from `next` on does.
  [[gnu::noinline]] static void release(std::span<Stage* const> stages, std::size_t next) {
    for (const Stage* stage : stages) {
      for (const Value& value : stage->values) {
        Buffer* const buffer = value.buffer;
        if (buffer != nullptr && buffer->is_temporary && buffer->last_use < next &&
            buffer->bytes > heap_threshold) {
          deallocate(std::exchange(buffer->memory, nullptr));
        }
      }
    }
  }

 private:
  Schedule& schedule_;
};

/// Whether a product that is linked to a loop calls that as it goes, and not once it is done.
inline bool calls_epilogue(const Stage& product) {
  return product.output().size() > largest_single_block;
}

[[gnu::noinline]] inline void run_with_epilogue(Stage& product, Loop& loop) {
  loop.arrange(Nest::Order::row_major);
  if (!calls_epilogue(product)) {
    product.run({});
    return loop.run({});
  }
  const auto finish = [&](Index begin, Index end) { loop.run_range(begin, end, {}); };
  const std::optional<LastSteps> last_steps = loop.as_last_steps_on(product.output());
  Epilogue epilogue(finish);
  if (last_steps) epilogue.last_steps = &*last_steps;
  product.run(epilogue);
}

inline void run_kernel(std::span<Stage* const> stages) {
  if (stages.size() == 1) {
    stages[0]->run({});
  } else if (stages[1]->link == Stage::Link::epilogue) {
    run_with_epilogue(*stages[0], static_cast<Loop&>(*stages[1]));
  } else {
    const SharedPass& pass = *static_cast<const Nest*>(stages[0])->pass;
    pass.run(pass, stages);
  }
}

void execute_large(Schedule& schedule);

inline bool is_small_work(const Schedule& schedule) {
  return schedule.largest_stage <= largest_single_block &&
         schedule.largest_temporary <= Temporaries::heap_threshold;
}

/// Small work has no links, and nothing to free.
[[gnu::always_inline]] inline void execute(Schedule& schedule) {
  if (!is_small_work(schedule)) return execute_large(schedule);
  for (Stage* stage : schedule.stages) {
    Temporaries::acquire(schedule, *stage);
    stage->run({});
  }
}

#ifdef WEFT_DEFINE_DRIVER

[[gnu::noinline]] WEFT_COMPILED void execute_large(Schedule& schedule) {
  const Temporaries temporaries(schedule);
  for (std::size_t next = 0; next < schedule.stages.size();) {
    const std::span<Stage* const> stages = kernel_at(schedule, next);
    next += stages.size();
    for (const Stage* stage : stages) Temporaries::acquire(schedule, *stage);
    run_kernel(stages);
    Temporaries::release(stages, next);
  }
}

#endif

}  // namespace weft::detail::inline WEFT_ABI
