// Part of weft::precompiled: the operations on Arrays that are not elementwise, and random values.
#define WEFT_DEFINE_KERNELS

#include <cstddef>
#include <cstdint>

#include <weft/graph.hpp>

namespace weft::detail::inline WEFT_ABI {

template std::uint64_t fill_uniform(std::uint64_t, float*, Index, double, double);
template std::uint64_t fill_uniform(std::uint64_t, double*, Index, double, double);
template std::uint64_t fill_normal(std::uint64_t, float*, Index, double, double);
template std::uint64_t fill_normal(std::uint64_t, double*, Index, double, double);

namespace graph {

template void register_attention<void>();

WEFT_COMPILED ErasedApply precompiled_kernel(std::size_t position) {
  return erased_apply(built_in_kernels, position);
}

}  // namespace graph
}  // namespace weft::detail::inline WEFT_ABI
