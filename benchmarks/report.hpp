#pragma once

#include <map>
#include <string>
#include <vector>

#include "workloads.hpp"

namespace bench {

/// Microseconds, by workload and then by side.
using Times = std::map<std::string, std::map<std::string, double>>;

/// A Markdown table with one row per workload. The first side is weft. `limits` has the least
/// time that the machine allows.
std::string format_table(const std::vector<Workload>& workloads,
                         const std::vector<std::string>& sides, const Times& times,
                         const std::map<std::string, double>& limits);

}  // namespace bench
