#pragma once

#include <map>
#include <string>
#include <vector>

#include "workloads.hpp"

namespace bench {

/// Microseconds, by workload and then by side.
using Times = std::map<std::string, std::map<std::string, double>>;

/// A Markdown table with one row per workload. The first side is weft.
std::string format_table(const std::vector<Workload>& workloads,
                         const std::vector<std::string>& sides, const Times& times);

}  // namespace bench
