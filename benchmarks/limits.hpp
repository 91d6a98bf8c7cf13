#pragma once

#include "workloads.hpp"

namespace bench {

/// The microseconds in which the current threads read as many bytes as the workload's operands and
/// result hold.
double reading_microseconds(const Workload& workload);

/// Floating-point operations per microsecond, on the current threads.
double peak_flops();

}  // namespace bench
