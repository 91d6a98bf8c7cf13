// error: weft: this operation takes no complex numbers; use real(), imag() or abs().
#include <weft/weft.hpp>

using namespace weft;

void largest(const Tensor<std::complex<double>, 1>& z) { eval(max(z)); }
