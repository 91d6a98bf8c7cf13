#pragma once

#include <algorithm>

#include <weft/core/function_ref.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/threads.hpp>

namespace weft::detail {

/// Steps that a kernel can take on its sums while they are in registers, in the order of these
/// members. All point to values of the result's type, and a null one is left out.
struct LastSteps {
  /// The result, which is row-major.
  const void* result = nullptr;
  /// Added to each row, if rows have `bias_count` elements.
  const void* bias = nullptr;
  Index bias_count = 0;
  /// Added too. It is laid out as the result is.
  const void* addend = nullptr;
  /// The second operands of `maximum` and of `minimum`. Neither is NaN.
  const void* low = nullptr;
  const void* high = nullptr;
};

/// An optional epilogue. It is given every element of a result exactly once, as ranges of the flat
/// row-major index whose values are final, possibly from several threads at a time. It may
/// overwrite those elements, and may throw. The ranges do not depend on the thread count.
struct RangeDone : FunctionRef<void(Index begin, Index end)> {
  using FunctionRef::FunctionRef;

  /// If set, this is all that the calls would do, and a kernel may do it in their place.
  const LastSteps* last_steps = nullptr;
};

}  // namespace weft::detail

namespace weft::detail::inline WEFT_ISA::products {

/// Kernels collect about this many elements for one call of the epilogue, which hides the cost of
/// the call and still finds them in the first-level cache.
inline constexpr Index range_size = 4096;

/// Hands a finished result to the epilogue, for kernels that cannot do so as they go.
[[gnu::noinline]] inline void report_all(Index count, RangeDone done) {
  if (!done || count == 0) return;
  if (count <= range_size) return done(0, count);
  parallel_for(ceil_div(count, range_size), static_cast<double>(count),
               [&](Index first, Index last) {
                 for (Index i = first; i < last; ++i) {
                   done(i * range_size, std::min(count, (i + 1) * range_size));
                 }
               });
}

}  // namespace weft::detail::inline WEFT_ISA::products
