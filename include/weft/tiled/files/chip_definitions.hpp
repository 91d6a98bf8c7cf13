#pragma once

#include <filesystem>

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

}  // namespace weft::tiled
