#pragma once

#include <algorithm>

#include <weft/core/arithmetic.hpp>
#include <weft/kernels/lines.hpp>
#include <weft/kernels/threads.hpp>

namespace weft::detail::inline WEFT_ISA {

template <Element T>
[[gnu::noinline]] void multiply_rows(T* __restrict products, const T* __restrict before,
                                     const T* __restrict factors, Index count) {
  in_blocks(count, [&](Index i) { products[i] = wrapping_multiply(before[i], factors[i]); });
}

/// Both arrays are row-major. Each line is multiplied in order, since another might leave the
/// range.
template <Element T>
void running_products(const T* values, const Lines& lines, T* products) {
  const Index inner = lines.inner, slab = lines.length * inner;
  if (slab == 0) return;
  parallel_for(lines.outer, static_cast<double>(lines.outer * slab), [&](Index first, Index last) {
    for (Index start = first * slab; start < last * slab; start += slab) {
      const T* const from = values + start;
      T* const to = products + start;
      if (inner == 1) {
        T product = to[0] = from[0];
        for (Index i = 1; i < slab; ++i) to[i] = product = wrapping_multiply(product, from[i]);
        continue;
      }
      std::copy_n(from, inner, to);
      for (Index i = inner; i < slab; i += inner)
        multiply_rows(to + i, to + i - inner, from + i, inner);
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
