#pragma once

#include <weft/graph.hpp>

/// relu(x @ w) * 2, from a shared library that has its own copy of weft::precompiled.
weft::Array shared_layer(const weft::Array& x, const weft::Array& w);
