#pragma once

// The typed tier: tensors, views, expressions and the rules that turn them into kernels.

// C's <complex.h> makes a macro of a name that Boost, xsimd and weft give to template parameters.
#pragma push_macro("I")
#undef I

#include <weft/core/fixed.hpp>
#include <weft/core/ref.hpp>
#include <weft/core/tensor.hpp>
#include <weft/core/view.hpp>

// In a Debug build, the loops of a user's statements would take hundreds of times as long, beside a
// library that is optimised. So GCC is to optimise them too, but neither the tensors above nor
// these containers, whose members a debugger calls.
#if defined(WEFT_PRECOMPILED) && !defined(__OPTIMIZE__) && !defined(__clang__) && \
    !defined(WEFT_UNOPTIMISED)
#define WEFT_OPTIMISES_STATEMENTS
#include <functional>
#include <memory>
#include <optional>
#include <sstream>
#include <tuple>
#include <vector>
#pragma GCC push_options
#pragma GCC optimize("O1,inline")
// As in kernels/simd.hpp. Some intrinsics are macros in such a build, and so are expanded here.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <weft/expr/assign.hpp>
#include <weft/expr/equality.hpp>
#include <weft/expr/explain.hpp>
#include <weft/expr/finder.hpp>
#include <weft/expr/print.hpp>
#include <weft/expr/run.hpp>
#include <weft/ops/arithmetic.hpp>
#include <weft/ops/as_strided.hpp>
#include <weft/ops/axes.hpp>
#include <weft/ops/bitwise.hpp>
#include <weft/ops/comparison.hpp>
#include <weft/ops/complex.hpp>
#include <weft/ops/convolution.hpp>
#include <weft/ops/correlation.hpp>
#include <weft/ops/creation.hpp>
#include <weft/ops/cumulative.hpp>
#include <weft/ops/differences.hpp>
#include <weft/ops/extremes.hpp>
#include <weft/ops/float_bits.hpp>
#include <weft/ops/indexing.hpp>
#include <weft/ops/joining.hpp>
#include <weft/ops/map.hpp>
#include <weft/ops/materialize.hpp>
#include <weft/ops/math.hpp>
#include <weft/ops/nan_reductions.hpp>
#include <weft/ops/normalization.hpp>
#include <weft/ops/operator_names.hpp>
#include <weft/ops/ordering.hpp>
#include <weft/ops/padding.hpp>
#include <weft/ops/pooling.hpp>
#include <weft/ops/products.hpp>
#include <weft/ops/quantiles.hpp>
#include <weft/ops/random.hpp>
#include <weft/ops/repeating.hpp>
#include <weft/ops/searching.hpp>
#include <weft/ops/selecting.hpp>
#include <weft/ops/slice.hpp>
#include <weft/ops/slice_update.hpp>
#include <weft/ops/sorting.hpp>
#include <weft/ops/statistics.hpp>
#include <weft/ops/totals.hpp>
#include <weft/ops/trigonometry.hpp>
#include <weft/ops/unique.hpp>
#include <weft/ops/views.hpp>
#include <weft/rules/standard.hpp>

#ifdef WEFT_OPTIMISES_STATEMENTS
#pragma GCC diagnostic pop
#pragma GCC pop_options
#endif

#pragma pop_macro("I")
