// error: a const tensor, a const view or a broadcast cannot be written to
#include <weft/weft.hpp>

using namespace weft;

void clear(const View<const float, 1>& values) { values = 0; }
