// error: conver
#include <weft/weft.hpp>

using namespace weft;

// Compilers word this differently: "cannot convert", "no viable conversion".
bool equal_sums(const Tensor<float, 1>& a, const Tensor<float, 1>& b) { return sum(a) == sum(b); }
