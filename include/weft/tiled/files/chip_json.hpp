#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <weft/io/byte_source.hpp>
#include <weft/tiled/chip.hpp>
#include <weft/tiled/files/json.hpp>

// Users keep these files, so no key may go or change its meaning, and a new key's default must
// leave every older file's chip as it was.
namespace weft::detail::chip_files {

inline constexpr Index chip_format_version = 1;
inline constexpr std::array<std::string_view, 3> fabric_names{"mesh", "torus", "all_to_all"};

/// Calls `visit(key, field)`. The binding stops compiling if Chip gains a field.
template <class Visit>
void for_each_field(tiled::Chip& chip, const Visit& visit) {
  auto& [name, grid, sram, clock, flops, flops_16bit, tile, efficiency, fabric, link, hop,
         multicast, overlaps, copy, read, write, sync, launch, operation, ports, port,
         dram_efficiency, matrix_4bit, matrix_8bit, matrix_32bit, vector_8bit, vector_16bit,
         vector_64bit, flop_energy, matrix_energy, sram_energy, link_energy, dram_energy, watts,
         handover, pads_groups] = chip;
  visit("name", name);
  visit("grid", grid);
  visit("sram_bytes", sram);
  visit("clock_hz", clock);
  visit("flops_per_cycle", flops);
  visit("flops_per_cycle_16bit", flops_16bit);
  visit("matrix_tile", tile);
  visit("matrix_efficiency", efficiency);
  visit("fabric", fabric);
  visit("link_bytes_per_cycle", link);
  visit("hop_cycles", hop);
  visit("multicast", multicast);
  visit("overlaps_transfers", overlaps);
  visit("sram_bytes_per_cycle", copy);
  visit("dram_bytes_per_cycle", read);
  visit("dram_write_bytes_per_cycle", write);
  visit("sync_cycles", sync);
  visit("launch_cycles", launch);
  visit("operation_cycles", operation);
  visit("dram_ports", ports);
  visit("dram_port_bytes_per_cycle", port);
  visit("dram_efficiency", dram_efficiency);
  visit("flops_per_cycle_4bit", matrix_4bit);
  visit("flops_per_cycle_8bit", matrix_8bit);
  visit("flops_per_cycle_32bit", matrix_32bit);
  visit("vector_flops_per_cycle_8bit", vector_8bit);
  visit("vector_flops_per_cycle_16bit", vector_16bit);
  visit("vector_flops_per_cycle_64bit", vector_64bit);
  visit("picojoules_per_flop", flop_energy);
  visit("matrix_picojoules_per_flop", matrix_energy);
  visit("sram_picojoules_per_byte", sram_energy);
  visit("link_picojoules_per_byte", link_energy);
  visit("dram_picojoules_per_byte", dram_energy);
  visit("watts_per_core", watts);
  visit("handover_cycles", handover);
  visit("pads_groups", pads_groups);
}

inline Json json_of(tiled::Chip chip) {
  Json json{{"version", chip_format_version}};
  for_each_field(chip, [&]<class T>(const char* key, const T& field) {
    if constexpr (std::same_as<T, tiled::Fabric>) {
      json[key] = fabric_names[static_cast<std::size_t>(field)];
    } else {
      json[key] = field;
    }
  });
  return json;
}

/// A value in a file, which goes into the field of its key if it has that field's type.
struct Member {
  void require(bool is_right, std::string_view wanted) const {
    if (!is_right) fail(key, " must be ", wanted, ", not ", excerpt(dumped(value), 40));
  }

  /// Scripts write 65536.0 and 6.5536e4 too.
  static bool is_whole(const Json& json) {
    return json.is_number() && std::trunc(json.get<double>()) == json.get<double>();
  }
  /// What is clamped is out of every field's range.
  static Index whole(const Json& json) {
    return static_cast<Index>(std::clamp(json.get<double>(), -0x1p53, 0x1p53));
  }

  void read(Index& field) const {
    require(is_whole(value), "a whole number");
    field = whole(value);
  }
  void read(std::array<Index, 2>& field) const {
    require(value.is_array() && value.size() == 2 && is_whole(value[0]) && is_whole(value[1]),
            "[rows, columns]");
    field = {whole(value[0]), whole(value[1])};
  }
  void read(double& field) const {
    require(value.is_number(), "a number");
    field = value.get<double>();
  }
  void read(bool& field) const {
    require(value.is_boolean(), "true or false");
    field = value.get<bool>();
  }
  void read(std::string& field) const {
    require(value.is_string(), "a string");
    field = value.get<std::string>();
  }
  void read(tiled::Fabric& field) const {
    const std::string name = value.is_string() ? value.get<std::string>() : "";
    const auto* const found = std::ranges::find(fabric_names, name);
    require(found != fabric_names.end(), R"("mesh", "torus" or "all_to_all")");
    field = static_cast<tiled::Fabric>(found - fabric_names.begin());
  }

  std::string_view key;
  const Json& value;
};

/// JSON with comments. A repeated key is refused, since one of its values would be lost.
inline Json parse_object(const std::string& text) {
  using Event = Json::parse_event_t;
  constexpr int deepest = 16;
  // The parser's time grows with the square of an object's or a list's length.
  constexpr int most_values = 1000;
  int values = 0;
  std::set<std::string> keys;
  std::string last_key;
  const auto watch = [&](int depth, Event event, const Json& parsed) {
    if (depth > deepest) fail("it is nested more than ", deepest, " deep");
    const bool is_new =
        event == Event::value || event == Event::object_start || event == Event::array_start;
    if (is_new && ++values > most_values) fail("it holds more than ", most_values, " values");
    if (depth == 1 && event == Event::key) {
      last_key = parsed.get<std::string>();
      if (!keys.insert(last_key).second) fail("the field ", excerpt(last_key, 40), " is repeated");
    }
    return true;
  };
  try {
    Json json = Json::parse(text, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
    if (!json.is_object()) fail(R"(it must hold one object, such as {"grid": [4, 4]})");
    return json;
  } catch (const Json::exception& error) {
    // The message starts with the exception's id, and may end with any amount of the file.
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find("] ") + 2);
    cause = cause.substr(0, std::min<std::size_t>(cause.find("; last read"), 200));
    fail("it is not JSON", keys.empty() ? "" : " after the key " + excerpt(last_key, 40), ": ",
         cause);
  }
}

/// A value from a command line. What is not JSON is a string.
inline Json parse_value(std::string_view key, std::string text) {
  constexpr std::size_t longest_value = 100;
  if (key == "name" || text.size() > longest_value) return text;
  std::string json = text;
  if (const std::size_t cross = text.find('x'); key == "grid" && cross != std::string::npos)
    json = join("[", text.substr(0, cross), ",", text.substr(cross + 1), "]");
  Json value = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  return value.is_discarded() ? Json(std::move(text)) : std::move(value);
}

/// The chip with the fields that the object has.
inline tiled::Chip changed(tiled::Chip chip, Json json) {
  std::string known;
  for_each_field(chip, [&](const char* key, auto& field) {
    known += join(known.empty() ? "" : ", ", key);
    if (!json.contains(key)) return;
    Member{key, json[key]}.read(field);
    json.erase(key);
  });
  if (!json.empty())
    fail("unknown field ", excerpt(json.begin().key(), 40), "; the fields are ", known);
  validate(chip);
  return chip;
}

inline tiled::Chip parse_chip(const std::string& text, std::string default_name) {
  Json json = parse_object(text);
  if (json.contains("version")) {
    Index version = 0;
    Member{"version", json["version"]}.read(version);
    if (version < 1) fail("version must be at least 1");
    if (version > chip_format_version) {
      fail("version ", version, " needs a later release of weft; this one reads up to version ",
           chip_format_version);
    }
    json.erase("version");
  }

  return changed({.name = std::move(default_name)}, std::move(json));
}

}  // namespace weft::detail::chip_files
