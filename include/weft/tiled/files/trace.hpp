#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/tiled/files/results_json.hpp>
#include <weft/tiled/files/step_groups.hpp>
#include <weft/tiled/machine/counting.hpp>

namespace weft::detail::inline WEFT_ABI::manycore::reports {

/// Chrome's trace event format: the chip is a process, and its cores are threads.
class TraceEvents {
 public:
  TraceEvents(const Code& code, const tiled::Results& results) : code_(code), results_(results) {
    kernel_names_.reserve(code.kernels.size());
    for (const Kernel& kernel : code.kernels) kernel_names_.push_back(dumped(kernel.name));
  }

  std::string text() && {
    const bool is_merged = detailed_event_count() > most_events;
    text_ = R"({"displayTimeUnit":"ns","traceEvents":[)";
    text_ += join("\n", R"({"ph":"M","pid":1,"name":"process_name","args":{"name":)",
                  dumped(code_.chip.name), "}}");
    name_track(operation_track, "operations");
    if (!is_merged) name_track(exchange_track, "exchange and sync");
    if (!is_merged) name_track(background_track, "background transfers");
    for (Index core = 0; core < code_.chip.cores(); ++core)
      name_track(first_core_track + core, join("core ", core));

    if (code_.chip.launch_cycles > 0)
      add_slice(operation_track, R"("launch")", 0, code_.chip.launch_cycles);
    for (const StepGroup& operation : operations_of(code_)) add(operation, is_merged);
    add_memory(results_.cycles, 0);
    text_ += "\n]}\n";
    return std::move(text_);
  }

 private:
  /// About 50 MB, which a browser still opens quickly.
  static constexpr double most_events = 500'000;
  enum Track : Index { operation_track = 2, exchange_track, background_track, first_core_track };

  double detailed_event_count() const {
    constexpr double events_per_step = 4;
    double count = 0;
    for (const Superstep& step : code_.steps)
      count += real(step.repeats) * (events_per_step + real(std::ssize(step.tasks)));
    return count;
  }

  void add(const StepGroup& operation, bool is_merged) {
    const tiled::StepResult& first = results_.steps[operation.first_step];
    const tiled::StepResult& last = results_.steps[operation.end_step - 1];
    const std::string name = dumped(first.name);
    add_slice(operation_track, name, first.start, last.start + last.repeats * last.cycles);
    if (is_merged) return add_merged(operation, name);
    for (std::size_t k = operation.first_step; k < operation.end_step; ++k) {
      const tiled::StepResult& step = results_.steps[k];
      add_memory(step.start, step.peak_sram_bytes);
      for (Index turn = 0; turn < step.repeats; ++turn)
        add_step(code_.steps[k], step, step.start + turn * step.cycles);
    }
  }

  void add_step(const Superstep& superstep, const tiled::StepResult& step, Index start) {
    const auto add_phase = [&](Track track, std::string_view name, Index from, Index cycles) {
      if (cycles > 0) add_slice(track, name, from, from + cycles);
    };
    const Chip& chip = code_.chip;
    const Index work = start + step.exchange_cycles;
    add_phase(exchange_track, R"("exchange")", start, step.exchange_cycles);
    add_phase(background_track, R"("transfers")",
              chip.overlaps_transfers ? work : work + step.compute_cycles, step.background_cycles);
    const Index synced = start + step.cycles - step.fixed_cycles;
    add_phase(exchange_track, R"("sync")", synced - chip.sync_cycles, chip.sync_cycles);
    add_phase(exchange_track, R"("fixed cost")", synced, step.fixed_cycles);
    std::map<Core, Index> busy;
    for (const Task& task : superstep.tasks) {
      const Index from = work + busy[task.core];
      add_slice(first_core_track + task.core, kernel_names_[task.kernel], from, from + task.cycles);
      busy[task.core] += task.cycles;
    }
  }

  /// One slice for each core, from the start of its first task to the end of its last.
  void add_merged(const StepGroup& operation, std::string_view name) {
    struct Span {
      Index from;
      Index to = 0;
      Index busy = 0;
    };
    std::map<Core, Span> spans;
    Index peak = 0;
    for (std::size_t k = operation.first_step; k < operation.end_step; ++k) {
      const tiled::StepResult& step = results_.steps[k];
      const Index work = step.start + step.exchange_cycles;
      peak = std::max(peak, step.peak_sram_bytes);
      for (const Task& task : code_.steps[k].tasks) {
        Span& span = spans.try_emplace(task.core, Span{work}).first->second;
        span.to = std::max(span.to, work + (step.repeats - 1) * step.cycles) + task.cycles;
        span.busy += task.cycles * step.repeats;
      }
    }
    add_memory(results_.steps[operation.first_step].start, peak);
    for (const auto& [core, span] : spans) {
      add_slice(first_core_track + core, name, span.from, span.to,
                join(R"(,"busy_cycles":)", span.busy));
    }
  }

  /// Perfetto counts whole nanoseconds. Rounding both ends keeps neighbours from overlapping.
  double nanoseconds(Index cycle) const {
    return std::round(real(cycle) * 1e9 / code_.chip.clock_hz);
  }
  static std::string in_microseconds(double nanoseconds) {
    std::array<char, 48> digits{};
    const auto written = std::to_chars(digits.data(), digits.data() + digits.size(),
                                       nanoseconds / 1000, std::chars_format::fixed, 3);
    return {digits.data(), written.ptr};
  }

  void name_track(Index track, std::string_view name) {
    text_ += join(",\n", R"({"ph":"M","pid":1,"tid":)", track,
                  R"(,"name":"thread_name","args":{"name":")", name, R"("}})");
  }

  /// The name is JSON already.
  void add_slice(Index track, std::string_view name, Index from, Index to,
                 std::string_view more_arguments = "") {
    text_ += join(",\n", R"({"ph":"X","pid":1,"tid":)", track, R"(,"name":)", name, R"(,"ts":)",
                  in_microseconds(nanoseconds(from)), R"(,"dur":)",
                  in_microseconds(nanoseconds(to) - nanoseconds(from)), R"(,"args":{"cycles":)",
                  to - from, more_arguments, "}}");
  }

  void add_memory(Index cycle, Index bytes) {
    text_ += join(",\n", R"({"ph":"C","pid":1,"name":"SRAM of the fullest core","ts":)",
                  in_microseconds(nanoseconds(cycle)), R"(,"args":{"bytes":)", bytes, "}}");
  }

  const Code& code_;
  const tiled::Results& results_;
  std::vector<std::string> kernel_names_;
  std::string text_;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore::reports
