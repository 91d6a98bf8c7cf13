// error: weft: a slice of a Fixed that a function returns is a copy
#include <weft/weft.hpp>

using namespace weft;

auto first_row() {
  Fixed<double, 2, 2> m;
  return slice(m, 0);
}

void change_it() { first_row() += 1; }
