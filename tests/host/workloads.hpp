#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include <weft/graph.hpp>

// One use of each kind of kernel and of each part of the graph. The inputs are constant, so that
// each result can be worked out by hand, and the typed ones are large enough for threads.
namespace weft::host {

struct Workload {
  std::string_view name;
  float expected;
  std::function<float()> checksum;
};

std::vector<Workload> all_workloads();

}  // namespace weft::host
