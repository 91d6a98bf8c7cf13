#pragma once

#include <weft/core/strict_floats.hpp>

// The instruction set that this file is compiled for.
#if defined(__AVX512VBMI__) && defined(__AVX512VNNI__)
#define WEFT_TARGET avx512_vbmi_vnni
#elif defined(__AVX512VBMI__)
#define WEFT_TARGET avx512_vbmi
#elif defined(__AVX512BW__) && defined(__AVX512VNNI__)
#define WEFT_TARGET avx512_vnni
#elif defined(__AVX512BW__)
#define WEFT_TARGET avx512
#elif defined(__AVX512DQ__)
#define WEFT_TARGET avx512dq
#elif defined(__AVX512F__)
#define WEFT_TARGET avx512f
#elif defined(__AVXVNNI__) && defined(__FMA__)
#define WEFT_TARGET avx_vnni
#elif defined(__AVX2__) && defined(__FMA__)
#define WEFT_TARGET avx2
#elif defined(__AVX2__)
#define WEFT_TARGET avx2_without_fma
#elif defined(__AVX__) && defined(__FMA__)
#define WEFT_TARGET avx_fma
#elif defined(__AVX__)
#define WEFT_TARGET avx
#elif defined(__SSE4_1__)
#define WEFT_TARGET sse4
#elif defined(__SSSE3__)
#define WEFT_TARGET ssse3
#elif defined(__SSE2__)
#define WEFT_TARGET sse2
#elif defined(__ARM_FEATURE_DOTPROD)
#define WEFT_TARGET neon_dot
#elif defined(__ARM_NEON)
#define WEFT_TARGET neon
#else
#error "weft needs SSE2 or NEON"
#endif

// Two inline namespaces keep apart the symbols of files that were built with different -march.
// WEFT_ISA holds what depends on the register width. WEFT_ABI holds what only calls such code: it
// has one name for all files that link weft::precompiled, since they share its Arrays and plans.
#ifdef WEFT_PRECOMPILED
#define WEFT_ABI precompiled
#define WEFT_ISA WEFT_ABI::inline WEFT_TARGET

namespace weft {
// The tag marks functions that only return an Array too, so that a header-only file, whose Arrays
// are others, does not link to them.
inline namespace WEFT_ABI __attribute__((abi_tag("precompiled"))) {}
}  // namespace weft
#else
#define WEFT_ABI WEFT_TARGET
#define WEFT_ISA WEFT_TARGET
#endif

namespace weft::detail::inline WEFT_ABI {

/// A defaulted template argument that puts WEFT_ABI into the symbol of a member of Tensor or View,
/// which themselves are the same for every instruction set.
struct ThisIsa {};

}  // namespace weft::detail::inline WEFT_ABI
