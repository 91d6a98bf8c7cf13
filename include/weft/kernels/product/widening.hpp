#pragma once

#include <weft/core/function_ref.hpp>
#include <weft/core/index.hpp>

// Weights that are stored narrower than they are multiplied. Kernels ask for the part that they are
// about to use, so the whole never exists in the wide type.
namespace weft::detail {

/// Some columns of `rows` rows of a matrix, which are `row_step` apart.
struct MatrixPart {
  Index first_row;
  Index rows;
  Index first_column;
  Index columns;
  Index row_step = 1;
};

/// Writes the rows of a part `stride` apart, and nothing between them. Threads may call it at once.
template <class T>
using Widen = FunctionRef<void(const MatrixPart& part, T* to, Index stride)>;

}  // namespace weft::detail
