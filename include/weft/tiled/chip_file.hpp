#pragma once

// Chips described in JSON: see docs/weft-sim.md. Unless WEFT_PRECOMPILED is defined, this needs
// nlohmann-json's headers.

#pragma push_macro("I")  // See <weft/weft.hpp>.
#undef I

#include <filesystem>
#include <string_view>

#include <weft/core/linkage.hpp>
#include <weft/tiled/chip.hpp>

namespace weft::tiled {

/// Fields that the file leaves out are those of `quad`, but the name is the file's. An unknown or
/// impossible field is an Error that names it.
WEFT_COMPILED Chip load_chip(const std::filesystem::path& path);

/// The chip with one field changed. The value is spelled as in a file, but a string needs no quotes
/// and a grid may be "4x8".
WEFT_COMPILED Chip with_field(const Chip& chip, std::string_view field, std::string_view value);

}  // namespace weft::tiled

#ifdef WEFT_DEFINE_TILED_FILES
#include <weft/tiled/files/chip_loading.hpp>
#endif

#pragma pop_macro("I")
