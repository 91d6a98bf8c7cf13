#pragma once

// Chips that differ in some fields, and how a program runs on each: see docs/weft-sim.md. Unless
// WEFT_PRECOMPILED is defined, this needs nlohmann-json's headers.

#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/tiled/chip.hpp>
#include <weft/tiled/results.hpp>

namespace weft::tiled {

/// A field of a chip, and the values to try, as `with_field` takes them.
struct SweepAxis {
  std::string field;
  std::vector<std::string> values;
};

/// What a sweep keeps of a program's results.
struct Summary {
  Summary() = default;
  explicit Summary(const Results& results)
      : cycles(results.cycles),
        seconds(results.seconds),
        joules(results.energy.total()),
        lower_bound_cycles(results.lower_bound.cycles()),
        limit(results.limits.largest()),
        useful_utilisation(results.useful_utilisation()),
        peak_sram_bytes(results.peak_sram_bytes),
        dram_read_bytes(results.dram_read_bytes),
        dram_write_bytes(results.dram_write_bytes),
        steady(results.steady) {}

  Index cycles = 0;
  double seconds = 0;
  double joules = 0;
  Index lower_bound_cycles = 0;
  Limit limit = Limit::compute;
  double useful_utilisation = 0;
  Index peak_sram_bytes = 0;
  Index dram_read_bytes = 0;
  Index dram_write_bytes = 0;
  SteadyState steady;
};

struct SweepPoint {
  std::vector<std::string> values;  // One for each axis.
  Chip chip;
  std::optional<Summary> summary = {};
  std::string failure = {};  // Why there is none.
};

/// Every combination of the values, with the last axis changing fastest.
WEFT_COMPILED std::vector<SweepPoint> sweep_points(const Chip& base,
                                                   std::span<const SweepAxis> axes);

/// A row for each point.
WEFT_COMPILED std::string sweep_csv(std::span<const SweepAxis> axes,
                                    std::span<const SweepPoint> points);

/// One page that needs no other file, on the trade-off between time, SRAM and energy.
WEFT_COMPILED std::string sweep_html(std::span<const SweepAxis> axes,
                                     std::span<const SweepPoint> points,
                                     std::string_view title = "Program");

}  // namespace weft::tiled

#ifdef WEFT_DEFINE_TILED_FILES
#include <weft/tiled/files/sweep_tables.hpp>
#endif

#pragma pop_macro("I")
