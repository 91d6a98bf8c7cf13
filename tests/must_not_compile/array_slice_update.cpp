// error: weft: an Array is a value, so a slice of one cannot be written to; use put.
#include <weft/graph.hpp>

using namespace weft;

void bump_first_row(const Array& a) { slice(a, 0) += 1; }
