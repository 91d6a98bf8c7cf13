// Part of weft::tiled: chip files, reports and sweeps.

#include <weft/tiled/files/chip_definitions.hpp>
#include <weft/tiled/files/report_definitions.hpp>
#include <weft/tiled/files/sweep_definitions.hpp>
