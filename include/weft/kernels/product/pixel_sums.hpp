#pragma once

#include <algorithm>

#include <weft/core/function_ref.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/gradient_problems.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/vector.hpp>
#include <weft/kernels/threads.hpp>

// The gradient of a convolution's weights is a small result that sums over very many pixels, so
// threads have to share the pixels.
namespace weft::detail::inline WEFT_ISA::products {

/// The weights consist of `slabs` disjoint sets. `sum(pixels, slab, to)` writes what some pixels
/// contribute to one set, into memory shaped like the weights. Only the sizes decide where the
/// pixels are cut, and the parts are added in order, so the thread count changes nothing.
template <class T>
void sum_over_pixels(const FilterGradient<T>& problem, Index slabs,
                     FunctionRef<void(IndexInterval pixels, Index slab, T* to)> sum) {
  constexpr Index enough_tasks = 16;
  constexpr Index fewest_pixels = 256;  // to repay adding their part
  const Index pixels = problem.gradient_matrix().rows;
  const Index size = problem.weight_count();
  const Index parts = std::clamp<Index>(pixels / fewest_pixels, 1, ceil_div(enough_tasks, slabs));
  const OffStackArray<T> room((parts - 1) * size);
  T* const later_parts = room.data();
  T* const total = problem.weight_gradient;
  const auto vectors = static_cast<double>(ceil_div(size, vector_size<T>));
  parallel_for(parts * slabs, vectors * static_cast<double>(pixels), [&](Index first, Index last) {
    for (Index task = first; task < last; ++task) {
      const Index part = task / slabs;
      sum({pixels * part / parts, pixels * (part + 1) / parts}, task % slabs,
          part == 0 ? total : later_parts + (part - 1) * size);
    }
  });
  if (parts == 1) return;
  parallel_for(ceil_div(size, vector_size<T>), 4 * vectors * static_cast<double>(parts),
               [&](Index first, Index last) {
                 for (Index i = first * vector_size<T>; i < last * vector_size<T>;
                      i += vector_size<T>) {
                   const Index count = std::min(vector_size<T>, size - i);
                   Vector<T> sums = load_part(total + i, count);
                   for (Index part = 0; part < parts - 1; ++part)
                     sums += load_part(later_parts + part * size + i, count);
                   store_part(total + i, sums, count);
                 }
               });
}

}  // namespace weft::detail::inline WEFT_ISA::products
