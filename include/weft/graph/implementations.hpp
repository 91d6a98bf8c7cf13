#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/graph/custom.hpp>
#include <weft/graph/rewriting/registry.hpp>

namespace weft {
inline namespace WEFT_ABI {

/// Your own kernel for one of the graph's operations. It sees types and shapes but not attributes,
/// so it suits operations that these determine.
struct ArrayImplementation {
  std::string name;  // Shown by explain.
  std::function<bool(std::span<const ArraySpec> inputs, const ArraySpec& result)> accepts;
  std::function<void(std::span<const CustomInput> inputs, CustomOutput& result)> run;
};

}  // namespace WEFT_ABI

namespace detail::inline WEFT_ABI::graph {

struct Implemented {
  std::vector<ArraySpec> infer(std::span<const ArraySpec> /*inputs*/) const { return {result}; }
  void run(std::span<const CustomInput> inputs, std::span<CustomOutput> outputs) const {
    implementation->run(inputs, outputs[0]);
  }

  std::string_view name;
  std::shared_ptr<const ArrayImplementation> implementation;
  ArraySpec result;
};

}  // namespace detail::inline WEFT_ABI::graph

inline namespace WEFT_ABI {

/// In graphs planned from now on, `implementation` runs the nodes of this operation that it
/// accepts. The newest is asked first. Operations go by the names that to_graphviz shows.
template <std::same_as<ArrayImplementation> Implementation = ArrayImplementation>
void add_implementation(const std::string& operation, Implementation implementation) {
  namespace graph = detail::graph;
  if (!implementation.accepts || !implementation.run) {
    detail::fail("add_implementation: ", implementation.name, " needs both accepts and run");
  }
  const auto shared = std::make_shared<const Implementation>(std::move(implementation));
  const auto replace = [shared, operation](const graph::NodePtr& node) -> graph::NodePtr {
    if (node->op->name != operation) return nullptr;
    Arrays inputs;
    std::vector<ArraySpec> specs;
    for (const graph::NodePtr& input : node->inputs) {
      inputs.push_back(graph::Handle::array(input));
      specs.push_back({input->dtype, input->shape()});
    }
    const ArraySpec result{node->dtype, node->shape()};
    if (!shared->accepts(specs, result)) return nullptr;
    return graph::Handle::node(
        apply_custom(graph::Implemented{shared->name, shared, result}, inputs)[0]);
  };
  graph::change_registered(
      [&](graph::Registered& all) { all.implementations.push_front(replace); });
}

}  // namespace WEFT_ABI
}  // namespace weft
