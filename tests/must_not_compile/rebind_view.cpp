// error: deleted
#include <weft/weft.hpp>

using namespace weft;

void assign(View<float, 1>& to, const View<float, 1>& from) { to = from; }
