#pragma once

#include <string>
#include <string_view>

#include <weft/tiled/files/json.hpp>

namespace weft::detail::chip_files {

/// A spreadsheet would run text that starts like a formula, so that gets an apostrophe first.
inline std::string csv_cell(const Json& value) {
  if (value.is_null()) return "";
  if (!value.is_string()) return dumped(value);
  std::string text = Json::parse(dumped(value)).get<std::string>();  // Now it is UTF-8.
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, 1, '\'');
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

/// Of a JSON list's entries, or of an object's values.
inline std::string csv_row(const Json& cells) {
  std::string row;
  std::string_view separator;
  for (const Json& cell : cells) {
    row.append(separator).append(csv_cell(cell));
    separator = ",";
  }
  return row + "\n";
}

inline std::string csv_header(const Json& object) {
  Json keys = Json::array();
  for (const auto& member : object.items()) keys.push_back(member.key());
  return csv_row(keys);
}

}  // namespace weft::detail::chip_files
