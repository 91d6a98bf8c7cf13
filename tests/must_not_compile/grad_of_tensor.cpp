// error: weft: grad takes the Arrays that the loss was built from, not tensors.
#include <weft/graph.hpp>

void misuse(const weft::Array& loss, const weft::Tensor<float, 2>& w) { weft::grad(loss, {w}); }
