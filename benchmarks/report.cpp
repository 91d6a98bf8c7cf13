#include "report.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <sstream>

namespace bench {
namespace {

using Row = std::vector<std::string>;

std::string fixed(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

std::string three_digits(double value) {
  return fixed(value, std::max(0, 2 - static_cast<int>(std::floor(std::log10(value)))));
}

/// The first column goes to the left and the numbers to the right.
std::string markdown(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      text.append("| ").append(i == 0 ? row[i] + padding : padding + row[i]).append(" ");
    }
    text += "|\n";
    if (&row != rows.data()) continue;
    for (std::size_t i = 0; i < row.size(); ++i) {
      text.append("|").append(widths[i] + 1, '-').append(i == 0 ? "-" : ":");
    }
    text += "|\n";
  }
  return text;
}

std::string comparison(const Workload& workload, const std::string& weft, const Times& times) {
  const auto& by_side = times.at(workload.name);
  if (!workload.named_form.empty()) {
    const double named = times.at(workload.named_form).at(weft);
    return fixed(by_side.at(weft) / named, 2) + " x " + workload.named_form + "'s time";
  }
  double fastest_peer = std::numeric_limits<double>::infinity();
  for (const auto& [side, time] : by_side) {
    if (side != weft) fastest_peer = std::min(fastest_peer, time);
  }
  return std::isinf(fastest_peer) ? "" : fixed(fastest_peer / by_side.at(weft), 2);
}

}  // namespace

std::string format_table(const std::vector<Workload>& workloads,
                         const std::vector<std::string>& sides, const Times& times,
                         const std::map<std::string, double>& limits) {
  std::vector<Row> rows{{"workload"}};
  rows[0].insert(rows[0].end(), sides.begin(), sides.end());
  rows[0].emplace_back(sides.size() > 1 ? "fastest peer / weft" : "relative");
  rows[0].emplace_back("share of limit");

  for (const Workload& workload : workloads) {
    const auto& by_side = times.at(workload.name);
    Row& row = rows.emplace_back(1, workload.name);
    for (const std::string& side : sides) {
      row.push_back(by_side.contains(side) ? three_digits(by_side.at(side)) : "");
    }
    row.push_back(comparison(workload, sides[0], times));
    row.push_back(fixed(100 * limits.at(workload.name) / by_side.at(sides[0]), 0) + "%");
  }
  return markdown(rows);
}

}  // namespace bench
