#pragma once

// Flags that let the compiler rewrite floating-point arithmetic break weft's elementary functions,
// which rely on each rounding, and its tests for NaN and infinity. No pragma undoes them for code
// that is inlined into yours, so they are refused.
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || \
    defined(__RECIPROCAL_MATH__) || defined(__NO_SIGNED_ZEROS__)
#error \
    "weft: -ffast-math, -Ofast and their parts give wrong results; add -fno-fast-math after them."
#elif defined(__clang__) && defined(__x86_64__)
// Clang has no macro for the parts, but refuses this pragma under them.
#pragma float_control(except, on, push)  // weft: add -fno-fast-math after the unsafe math flags.
#pragma float_control(pop)
#endif
