#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include <weft/tiled.hpp>

#include "../model_io.hpp"
#include "job.hpp"

namespace weft_sim {

inline long percent_of(double part, weft::Index whole) {
  return whole == 0 ? 0 : std::lround(100 * part / static_cast<double>(whole));
}

/// The largest first, down to a twentieth of the run.
inline std::string spelled_limits(const weft::tiled::Results& results) {
  const auto& cycles = results.limits.cycles;
  std::vector<std::size_t> order(cycles.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    return std::pair(cycles[b], a) < std::pair(cycles[a], b);
  });
  std::string text;
  for (const std::size_t k : order) {
    const long share = percent_of(cycles[k], results.cycles);
    if (share >= 5)
      text += weft::detail::join(text.empty() ? "" : ", ", weft::tiled::limit_names[k], " ", share,
                                 "%");
  }
  return text.empty() ? "nothing" : text;
}

inline void print_results(const std::string& title, const Job& job) {
  const weft::tiled::Chip& chip = job.program.chip();
  const weft::tiled::Results& results = job.program.results();
  weft::Index busiest_link = 0;
  for (const weft::tiled::LinkResult& link : results.links)
    busiest_link = std::max(busiest_link, link.bytes);
  std::cout << std::setprecision(4) << model_io::one_line(title + " on " + chip.name) << ", "
            << chip.grid[0] << " x " << chip.grid[1] << " cores"
            << (job.has_values() ? "" : ", timing only")  //
            << "\ncycles        " << results.cycles << " (" << results.seconds * 1e3 << " ms)"
            << "\nsteady state  " << results.steady.cycles << " (" << results.steady.seconds * 1e3
            << " ms) for each later run, with " << results.steady.resident_bytes
            << " bytes resident"
            << "\nlimited by    " << spelled_limits(results)  //
            << "\nlower bound   " << results.lower_bound.cycles() << " ("
            << results.lower_bound.binding() << ")"  //
            << "\nutilisation   " << results.utilisation * 100 << "% busy, "
            << results.useful_utilisation() * 100 << "% of the peak in useful flops"
            << "\nenergy        " << results.energy.total() * 1e3 << " mJ"
            << "\npeak SRAM     " << results.peak_sram_bytes << " of " << chip.sram_bytes
            << " bytes"
            << "\nDRAM          " << results.dram_read_bytes << " bytes read, "
            << results.dram_write_bytes << " written"  //
            << "\nbusiest link  " << busiest_link << " bytes\n";
}

}  // namespace weft_sim
