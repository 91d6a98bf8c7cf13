// error: weft: a named slice of a Fixed is a copy
#include <weft/weft.hpp>

using namespace weft;

void clear_row(Fixed<double, 3, 3>& m) {
  auto row = slice(m, 0);
  row = 0;
}
