// error: conv2d takes NHWC images and HWIO filters, which both have rank 4
#include <weft/weft.hpp>

using namespace weft;

auto filter(const Tensor<float, 3>& image, const Tensor<float, 4>& w) { return conv2d(image, w); }
