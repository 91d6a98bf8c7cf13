#pragma once

#include "workloads.hpp"

namespace bench {

/// The least microseconds in which this machine, on the current threads, could do the workload's
/// multiply-adds at their measured peak, or read as many bytes as its operands and result hold.
double limit_microseconds(const Workload& workload);

/// Floating-point operations per microsecond, on the current threads.
double peak_flops();

}  // namespace bench
