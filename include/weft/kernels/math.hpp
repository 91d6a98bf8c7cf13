#pragma once

// Elementary functions of Batch<float> and Batch<double>; docs/accuracy.md lists their errors.
// Every lane is computed from that lane alone, and any bit pattern in it is harmless.
// Always write math::exp(x): for a bare exp(x), argument-dependent lookup prefers xsimd's.
//
// Unless a table says otherwise, its coefficients are minimax fits for the relative error of the
// function they serve, found by Lawson's reweighted least squares in 70-digit arithmetic. Each
// table names its interval.
#include <weft/kernels/math/basic.hpp>
#include <weft/kernels/math/complex.hpp>
#include <weft/kernels/math/erf.hpp>
#include <weft/kernels/math/exp.hpp>
#include <weft/kernels/math/hyperbolic.hpp>
#include <weft/kernels/math/integer_pow.hpp>
#include <weft/kernels/math/inverse_trig.hpp>
#include <weft/kernels/math/log.hpp>
#include <weft/kernels/math/mod.hpp>
#include <weft/kernels/math/pow.hpp>
#include <weft/kernels/math/trig.hpp>
