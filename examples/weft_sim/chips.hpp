#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/tiled/chip_file.hpp>
#include <weft/tiled/sweep.hpp>

#include "options.hpp"

// The chips that the options describe.
namespace weft_sim {

inline std::pair<std::string, std::string> field_and_value(std::string_view option,
                                                           const std::string& argument) {
  const std::size_t equals = argument.find('=');
  if (equals == std::string::npos) weft::detail::fail(option, " ", argument, " is not FIELD=VALUE");
  return {argument.substr(0, equals), argument.substr(equals + 1)};
}

inline weft::tiled::Chip chip_from(const Options& options) {
  namespace tiled = weft::tiled;
  const std::string& name = options.chip;
  const bool is_preset = std::ranges::count(tiled::preset_names, name) > 0;
  const bool is_path =
      name.find_first_of("./") != std::string::npos || std::filesystem::exists(name);
  tiled::Chip chip = is_path && !is_preset ? tiled::load_chip(name) : tiled::preset(name);
  for (const std::string& setting : options.settings) {
    const auto [field, value] = field_and_value("--set", setting);
    chip = tiled::with_field(chip, field, value);
  }
  return chip;
}

/// Commas part the values, except within the brackets of a grid.
inline std::vector<weft::tiled::SweepAxis> axes_from(const Options& options) {
  std::vector<weft::tiled::SweepAxis> axes;
  for (const std::string& sweep : options.sweeps) {
    const auto [field, list] = field_and_value("--sweep", sweep);
    std::vector<std::string> values(1);
    bool is_inside = false;
    for (const char letter : list) {
      is_inside = letter == '[' || (is_inside && letter != ']');
      if (letter == ',' && !is_inside) {
        values.emplace_back();
      } else if (letter != ' ' || !values.back().empty()) {
        values.back() += letter;
      }
    }
    axes.push_back({field, std::move(values)});
  }
  return axes;
}

}  // namespace weft_sim
