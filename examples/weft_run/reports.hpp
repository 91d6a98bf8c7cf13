#pragma once

#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weft/onnx.hpp>

#include "../model_io.hpp"

namespace weft_run {

inline void print_port(const char* role, const weft::OnnxPort& port) {
  std::string line = port.name + ": " + port.type;
  if (port.shape) {
    std::string extents;
    for (const auto& [value, symbol] : *port.shape) {
      if (!extents.empty()) extents += ", ";
      extents += value ? std::to_string(*value) : (symbol.empty() ? "?" : symbol);
    }
    line += " (" + extents + (port.shape->size() == 1 ? ",)" : ")");
  }
  std::cout << role << ' ' << model_io::one_line(line)
            << (port.is_optional ? ", optional\n" : "\n");
}

/// The time of each kind of kernel, the largest first.
inline void print_totals(const weft::Plan& plan) {
  std::map<std::string, std::pair<double, int>> kinds;
  for (const weft::Plan::Kernel& kernel : plan.kernels) {
    kinds[kernel.name].first += kernel.seconds.value_or(0);
    ++kinds[kernel.name].second;
  }
  std::vector<std::pair<std::string, std::pair<double, int>>> rows(kinds.begin(), kinds.end());
  std::ranges::sort(rows, std::greater{}, [](const auto& row) { return row.second; });
  std::cout << "by kind:\n";
  for (const auto& [name, total] : rows)
    std::cout << "  " << model_io::one_line(name) << ": " << 1e3 * total.first << " ms in "
              << total.second << '\n';
}

}  // namespace weft_run
