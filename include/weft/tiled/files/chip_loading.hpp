#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <weft/tiled/chip_file.hpp>
#include <weft/tiled/files/chip_json.hpp>
#include <weft/tiled/files/text_file.hpp>

namespace weft::tiled {

WEFT_COMPILED Chip load_chip(const std::filesystem::path& path) {
  using namespace detail::chip_files;
  try {
    return parse_chip(read_text(path), path.stem().string());
  } catch (const Error& error) {
    detail::fail("load_chip: ", path.native(), ": ", error.what());
  }
}

WEFT_COMPILED Chip with_field(const Chip& chip, std::string_view field, std::string_view value) {
  using namespace detail::chip_files;
  try {
    return changed(chip, {{std::string(field), parse_value(field, std::string(value))}});
  } catch (const Error& error) {
    detail::fail(field, "=", detail::excerpt(value, 40), ": ", error.what());
  }
}

}  // namespace weft::tiled
