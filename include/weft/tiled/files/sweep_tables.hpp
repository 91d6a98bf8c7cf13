#pragma once

#include <algorithm>
#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/tiled/chip_file.hpp>
#include <weft/tiled/files/csv.hpp>
#include <weft/tiled/files/page/document.hpp>
#include <weft/tiled/files/page/trade_off.hpp>
#include <weft/tiled/sweep.hpp>

namespace weft {
namespace detail::chip_files {

inline Index total_sram(const tiled::Chip& chip) { return chip.sram_bytes * chip.cores(); }

/// Whether no other point is as good in time, SRAM and energy, and better in one of them.
inline bool is_on_front(const tiled::SweepPoint& point, std::span<const tiled::SweepPoint> all) {
  if (!point.summary) return false;
  const auto mine =
      std::tuple(point.summary->seconds, total_sram(point.chip), point.summary->joules);
  return std::ranges::none_of(all, [&](const tiled::SweepPoint& other) {
    if (!other.summary) return false;
    const auto its =
        std::tuple(other.summary->seconds, total_sram(other.chip), other.summary->joules);
    return its != mine && std::get<0>(its) <= std::get<0>(mine) &&
           std::get<1>(its) <= std::get<1>(mine) && std::get<2>(its) <= std::get<2>(mine);
  });
}

/// A point without results has nulls in their place.
inline Json figures_of(const tiled::SweepPoint& point, std::span<const tiled::SweepPoint> all) {
  const tiled::Summary summary = point.summary.value_or(tiled::Summary());
  Json figures{{"cycles", summary.cycles},
               {"seconds", summary.seconds},
               {"joules", summary.joules},
               {"lower_bound_cycles", summary.lower_bound_cycles},
               {"limit", name_of(summary.limit)},
               {"useful_utilisation", summary.useful_utilisation},
               {"peak_sram_bytes", summary.peak_sram_bytes},
               {"dram_read_bytes", summary.dram_read_bytes},
               {"dram_write_bytes", summary.dram_write_bytes},
               {"steady_cycles", summary.steady.cycles},
               {"steady_seconds", summary.steady.seconds},
               {"steady_joules", summary.steady.joules}};
  if (!point.summary) std::fill(figures.begin(), figures.end(), nullptr);
  figures["total_sram_bytes"] = total_sram(point.chip);
  figures["is_on_front"] = is_on_front(point, all);
  figures["failure"] = point.failure;
  return figures;
}

}  // namespace detail::chip_files

namespace tiled {

WEFT_COMPILED std::vector<SweepPoint> sweep_points(const Chip& base,
                                                   std::span<const SweepAxis> axes) {
  constexpr std::size_t most_points = 10000;
  std::vector<SweepPoint> points{{{}, base}};
  std::set<std::string> fields;
  for (const SweepAxis& axis : axes) {
    if (!fields.insert(axis.field).second)
      detail::fail("the field ", axis.field, " is swept twice");
    if (axis.values.empty()) detail::fail("the field ", axis.field, " has no values to sweep");
    if (axis.values.size() > most_points / points.size())
      detail::fail("a sweep may have at most ", most_points, " points");
    for (const SweepPoint& point : std::exchange(points, {})) {
      for (const std::string& value : axis.values) {
        points.push_back({point.values, with_field(point.chip, axis.field, value)});
        points.back().values.push_back(value);
      }
    }
  }
  return points;
}

WEFT_COMPILED std::string sweep_csv(std::span<const SweepAxis> axes,
                                    std::span<const SweepPoint> points) {
  using namespace detail::chip_files;
  std::string text;
  for (const SweepAxis& axis : axes) text += csv_cell(axis.field) + ",";
  text += csv_header(figures_of({}, {}));
  for (const SweepPoint& point : points) {
    for (const std::string& value : point.values) text += csv_cell(value) + ",";
    text += csv_row(figures_of(point, points));
  }
  return text;
}

WEFT_COMPILED std::string sweep_html(std::span<const SweepAxis> axes,
                                     std::span<const SweepPoint> points, std::string_view title) {
  using namespace detail::chip_files;
  Json data{{"title", title}, {"fields", Json::array()}, {"points", Json::array()}};
  for (const SweepAxis& axis : axes) data["fields"].push_back(axis.field);
  for (const SweepPoint& point : points) {
    Json figures = figures_of(point, points);
    figures["values"] = point.values;
    data["points"].push_back(std::move(figures));
  }
  namespace page = detail::page;
  return page::document(page::trade_off_markup, dumped(data), {page::trade_off});
}

}  // namespace tiled
}  // namespace weft
