#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <weft/graph/array.hpp>

namespace weft::detail::inline WEFT_ABI::graph {

using Tracer = FunctionRef<Arrays(const Arrays&)>;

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
  return std::make_shared<Node>(std::move(op), std::vector<NodePtr>{}, dtype, shape);
}

[[noreturn]] inline void refuse_traced_value() {
  fail(
      "cannot read a traced value: inside compile, an Array that depends on an argument has "
      "neither values nor a shape that depends on them, and it cannot be used once the function "
      "has returned");
}

}  // namespace weft::detail::inline WEFT_ABI::graph
