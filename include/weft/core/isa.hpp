#pragma once

#include <weft/core/strict_floats.hpp>

// Code that reaches SIMD lives in an inline namespace with this name, so objects built with
// different -march flags share no symbol whose meaning depends on the register width.
#if defined(__AVX512VBMI__) && defined(__AVX512VNNI__)
#define WEFT_ISA avx512vbmi_vnni
#elif defined(__AVX512VBMI__)
#define WEFT_ISA avx512vbmi
#elif defined(__AVX512BW__) && defined(__AVX512VNNI__)
#define WEFT_ISA avx512bw_vnni
#elif defined(__AVX512BW__)
#define WEFT_ISA avx512bw
#elif defined(__AVX512DQ__)
#define WEFT_ISA avx512dq
#elif defined(__AVX512F__)
#define WEFT_ISA avx512f
#elif defined(__AVXVNNI__) && defined(__FMA__)
#define WEFT_ISA avx_vnni
#elif defined(__AVX2__) && defined(__FMA__)
#define WEFT_ISA avx2_fma
#elif defined(__AVX2__)
#define WEFT_ISA avx2
#elif defined(__AVX__) && defined(__FMA__)
#define WEFT_ISA avx_fma
#elif defined(__AVX__)
#define WEFT_ISA avx
#elif defined(__SSE4_1__)
#define WEFT_ISA sse4
#elif defined(__SSSE3__)
#define WEFT_ISA ssse3
#elif defined(__SSE2__)
#define WEFT_ISA sse2
#elif defined(__ARM_FEATURE_DOTPROD)
#define WEFT_ISA neon_dot
#elif defined(__ARM_NEON)
#define WEFT_ISA neon
#else
#error "weft needs SSE2 or NEON"
#endif

namespace weft::detail::inline WEFT_ISA {

/// A defaulted template argument that puts the instruction set into the symbol of a member of
/// Tensor or View, which themselves are the same for every instruction set.
struct ThisIsa {};

}  // namespace weft::detail::inline WEFT_ISA
