#include "portable/layer.hpp"

weft::Array shared_layer(const weft::Array& x, const weft::Array& w) { return relu(dot(x, w)) * 2; }
