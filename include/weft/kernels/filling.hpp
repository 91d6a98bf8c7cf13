#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>

#include <weft/core/arithmetic.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/lines.hpp>

namespace weft::detail::inline WEFT_ISA {

template <Element T>
[[gnu::noinline]] void write_equal(T* to, Index count, T value) {
  using Bytes = std::array<std::byte, sizeof(T)>;
  if (std::bit_cast<Bytes>(value) == Bytes{})
    return void(std::fill_n(reinterpret_cast<std::byte*>(to), count * size_of<T>, std::byte{}));
  in_blocks(count, [=](Index i) { to[i] = value; });
}

/// first + i * step at each position i. The product is rounded, so that no instruction set misses a
/// zero.
template <Element T, Element Wide>
  requires(sizeof(Wide) == sizeof(double))
[[gnu::noinline]] void write_evenly_spaced(T* to, Index count, Wide first, Wide step) {
  constexpr Index block = 64;
  Wide offsets[block], products[block];
  for (Index i = 0; i < block; ++i) offsets[i] = static_cast<Wide>(i);
  for (Index start = 0; start < count; start += block) {
    for (Index i = 0; i < block; ++i)
      products[i] = wrapping_multiply(static_cast<Wide>(start) + offsets[i], step);
    __asm__("" : "+m"(products));
    in_blocks(std::min(block, count - start),
              [&](Index i) { to[start + i] = convert<T>(wrapping_add(first, products[i])); });
  }
}

}  // namespace weft::detail::inline WEFT_ISA
