// A Python extension. After `pip install .` in this folder:
//
//   >>> import numpy as np, weft_example
//   >>> points = np.array([[3.0, 4.0], [6.0, 8.0]])
//   >>> weft_example.lengths(points)
//   array([ 5., 10.])
//   >>> weft_example.scale(weft_example.column(points, 1), 0.5)
//   >>> points
//   array([[3., 2.],
//          [6., 4.]])
#include <weft/python.hpp>

namespace nb = nanobind;
using namespace nb::literals;
using namespace weft;

namespace {

/// Reads Python's memory, and gives Python that of the result.
Tensor<double, 1> lengths(Ref<const double, 2> points) { return sqrt(sum(square(points), 1)); }

/// Writes to Python's memory.
void scale(Ref<double, 1> values, double factor) { values *= factor; }

/// The result is part of the argument, and keeps it alive.
View<double, 1> column(Ref<double, 2> matrix, Index j) { return slice(matrix, all, j); }

}  // namespace

NB_MODULE(weft_example, module) {
  // Other Python threads run meanwhile.
  module.def("lengths", lengths, "points"_a, nb::call_guard<nb::gil_scoped_release>());
  module.def("scale", scale, "values"_a, "factor"_a);
  module.def("column", column, "matrix"_a, "j"_a);
}
