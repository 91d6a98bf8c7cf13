#pragma once

#include <memory>

#include <weft/graph/node.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

/// How many traces this thread is inside.
inline thread_local constinit int trace_depth = 0;

/// Marks the time in which a user's function is called on parameters.
class Tracing {
 public:
  Tracing() { ++trace_depth; }
  ~Tracing() { --trace_depth; }
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
};

/// A stand-in for a value that differs from call to call, or from step to step.
inline NodePtr parameter(DType dtype, const Dims& shape) {
  auto op = std::make_shared<Operator>(Operator::Kind::parameter, "argument");
  op->is_traced = true;
  return std::make_shared<const Node>(std::move(op), std::vector<NodePtr>{}, dtype, shape);
}

}  // namespace weft::detail::inline WEFT_ABI::graph
