// Part of weft::tiled: chip files and reports.

#include <weft/tiled/files/chip_definitions.hpp>
#include <weft/tiled/files/report_definitions.hpp>
