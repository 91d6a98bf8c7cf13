#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace weft::detail::chip_files {

using Json = nlohmann::ordered_json;

/// On one line. Names come from models, so bytes that are not UTF-8 become U+FFFD.
inline std::string dumped(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace weft::detail::chip_files
