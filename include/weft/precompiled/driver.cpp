// Part of weft::precompiled: schedules, their passes, and the driver that runs them.
#define WEFT_DEFINE_DRIVER

#include <weft/plan/copy.hpp>
#include <weft/plan/describe.hpp>
#include <weft/plan/epilogues.hpp>
#include <weft/plan/gather.hpp>
#include <weft/plan/interleave.hpp>
#include <weft/plan/pick_along_axis.hpp>
#include <weft/plan/pick_first.hpp>
#include <weft/plan/pieces.hpp>
#include <weft/plan/piecewise_reads.hpp>
#include <weft/plan/reduction.hpp>
#include <weft/plan/shared_pass.hpp>
