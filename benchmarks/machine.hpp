#pragma once

#include <string>
#include <vector>

namespace bench {

/// The processor, the compiler, OpenBLAS's kernel and the OpenMP runtime, as a Markdown list.
std::string describe_machine();

/// Throws if the process has several pools of threads, where the idle ones of one side would spin
/// on the cores that the next side needs.
void require_one_thread_pool();

/// One thread, and all that OpenMP offers.
std::vector<int> default_thread_counts();

/// Every side takes its thread count from OpenMP.
void use_threads(int count);

}  // namespace bench
