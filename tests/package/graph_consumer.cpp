#include <cstdlib>

#include <weft/graph.hpp>

namespace {

// Runs before main, so that this file can join any program.
[[maybe_unused]] const bool checked = [] {
  const weft::Array x(weft::Tensor<float, 1>{1, 2, 3});
  const weft::Array slopes = weft::grad(weft::sum(x * x), {x})[0];
  if (slopes.to<float, 1>()(2) != 6) std::abort();
  return true;
}();

}  // namespace
