// Part of weft::tiled: chip files, reports and sweeps.
#define WEFT_DEFINE_TILED_FILES

#include <weft/tiled/chip_file.hpp>
#include <weft/tiled/reports.hpp>
#include <weft/tiled/sweep.hpp>
