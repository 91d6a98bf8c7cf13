#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include <weft/plan/schedule.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The stages that run as one kernel, starting at `first`.
inline std::span<Stage* const> kernel_at(const Schedule& schedule, std::size_t first) {
  std::size_t end = first + 1;
  while (end < schedule.stages.size() && schedule.stages[end]->link != Stage::Link::after) ++end;
  return {&schedule.stages[first], end - first};
}

/// Gives each temporary memory just before its first write and takes it back after its last read.
class Temporaries {
 public:
  /// Smaller ones come from the schedule's arena.
  static constexpr Index heap_threshold = Index{8} * 1024;

  explicit Temporaries(Schedule& schedule) : schedule_(schedule) {
    for (std::size_t position = 0; position < schedule.stages.size(); ++position) {
      for (const Value& value : schedule.stages[position]->values) {
        if (value.buffer != nullptr) value.buffer->last_use = position;
      }
    }
  }
  Temporaries(const Temporaries&) = delete;
  Temporaries& operator=(const Temporaries&) = delete;
  ~Temporaries() { release(schedule_.stages, schedule_.stages.size()); }

  void acquire(std::span<Stage* const> stages) {
    for (const Stage* stage : stages) {
      Buffer* const buffer = stage->output().buffer;
      if (buffer == nullptr || buffer->memory != nullptr) continue;
      const Index bytes = buffer->bytes();
      buffer->memory = static_cast<std::byte*>(
          bytes > heap_threshold
              ? allocate(bytes)
              : schedule_.reserve(static_cast<std::size_t>(bytes) + 1, storage_alignment));
    }
  }

  /// Frees what `stages` touch and no stage from `next` on does.
  [[gnu::noinline]] static void release(std::span<Stage* const> stages, std::size_t next) {
    for (const Stage* stage : stages) {
      for (const Value& value : stage->values) {
        Buffer* const buffer = value.buffer;
        if (buffer != nullptr && buffer->last_use < next && buffer->bytes() > heap_threshold) {
          deallocate(std::exchange(buffer->memory, nullptr));
        }
      }
    }
  }

 private:
  Schedule& schedule_;
};

/// A parameter, so that programs which never share a pass do not compile that code.
using SharedPassRunner = void (*)(std::span<Stage* const>);

inline void run_kernel(std::span<Stage* const> stages, SharedPassRunner run_shared) {
  if (stages.size() == 1) {
    stages[0]->run({});
  } else if (stages[1]->link == Stage::Link::epilogue) {
    auto& loop = static_cast<Loop&>(*stages[1]);
    loop.prepare_ranges();
    const auto finish = [&](Index begin, Index end) { loop.run_range(begin, end); };
    const RowBias bias = loop.as_bias_of(stages[0]->output());
    Epilogue epilogue(finish);
    if (bias.values != nullptr) epilogue.bias = &bias;
    stages[0]->run(epilogue);
  } else {
    run_shared(stages);
  }
}

[[gnu::noinline]] inline void execute(Schedule& schedule, SharedPassRunner run_shared) {
  Temporaries temporaries(schedule);
  for (std::size_t next = 0; next < schedule.stages.size();) {
    const std::span<Stage* const> stages = kernel_at(schedule, next);
    next += stages.size();
    temporaries.acquire(stages);
    run_kernel(stages, run_shared);
    Temporaries::release(stages, next);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
