#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <string_view>
#include <type_traits>

#include <weft/core/dtype.hpp>
#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/core/linkage.hpp>
#include <weft/core/strided.hpp>
#include <weft/kernels/product/across_stack.hpp>
#include <weft/kernels/product/gemm.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/range_done.hpp>
#include <weft/kernels/threads.hpp>

namespace weft::detail::inline WEFT_ISA::products {

template <class T>
[[gnu::always_inline]] inline GemmMatrix<T> first_matrix(const Strided<T>& stack) {
  const std::size_t rows = stack.rank() - 2;
  return {stack.data, stack.shape[rows], stack.shape[rows + 1], stack.strides[rows],
          stack.strides[rows + 1]};
}

/// Products of equal extents and strides, one for each position along the leading axes.
template <class T>
class ProductStack {
 public:
  ProductStack(const Strided<T>& c, const Strided<const T>& a, const Strided<const T>& b, T alpha,
               T beta)
      : c_(c),
        a_(a),
        b_(b),
        first_{first_matrix(a), first_matrix(b), first_matrix(c), alpha, beta},
        axes_(c.rank() - 2) {
    while (axes_ > 0 && fold_into_rows(axes_ - 1)) --axes_;
    for (std::size_t axis = 0; axis < axes_; ++axis) count_ *= c.shape[axis];
    if (count_ == 0) first_.a.rows = first_.c.rows = 0;
  }

  const Gemm<T>& first() const { return first_; }

  void run(RangeDone done) const {
    const Index size = first_.c.rows * first_.c.columns;
    if (count_ == 1 || size == 0) return gemm(first_, done);

    // Small results are reported several at a time, so those form one task.
    const bool small = size < range_size;
    const bool is_tiny = are_tiny();
    const Index per_task = small && (done || is_tiny) ? range_size / size : 1;
    const Index tasks = ceil_div(count_, per_task);
    const auto run_tasks = [&](Index first, Index last) {
      Gemm<T> product = first_;
      for (Index task = first; task < last; ++task) {
        const IndexInterval items = IndexInterval{0, count_}.piece(task * per_task, per_task);
        if (is_tiny) {
          multiply_tiny(product, items);
        } else {
          for (Index i = items.first; i < items.last; ++i) {
            const auto shifted = [&](Index begin, Index end) {
              done(i * size + begin, i * size + end);
            };
            aim(product, i);
            gemm(product, done && !small ? RangeDone(shifted) : RangeDone());
          }
        }
        if (done && small) done(items.first * size, items.last * size);
      }
    };
    parallel_for(tasks, shares_whole_products(tasks, static_cast<bool>(done)) ? cycles() : 0,
                 run_tasks);
  }

 private:
  /// Where every product along an axis has the same b, and the rows of a and c continue evenly
  /// from one to the next, they are a single product with more rows.
  bool fold_into_rows(std::size_t axis) {
    const Index extent = c_.shape[axis];
    if (extent == 1) return true;
    if (b_.strides[axis] != 0) return false;
    const Index rows = first_.c.rows;
    if (rows == 1) {
      first_.a.row_stride = a_.strides[axis];
      first_.c.row_stride = c_.strides[axis];
    } else if (a_.strides[axis] != rows * first_.a.row_stride ||
               c_.strides[axis] != rows * first_.c.row_stride) {
      return false;
    }
    first_.a.rows = first_.c.rows = rows * extent;
    return true;
  }

  bool are_tiny() const {
    if constexpr (std::floating_point<T>) {
      return AcrossStack<T>::suits(first_, c_.shape[axes_ - 1]) &&
             added_implementation_for(first_) == nullptr;
    }
    return false;
  }

  void multiply_tiny(Gemm<T>& product, IndexInterval items) const {
    if constexpr (std::floating_point<T>) {
      const std::size_t axis = axes_ - 1;
      for (Index i = items.first, count = 0; i < items.last; i += count) {
        count = std::min(
            {items.last - i, c_.shape[axis] - i % c_.shape[axis], AcrossStack<T>::together});
        aim(product, i);
        AcrossStack<T>::multiply(product, count,
                                 {a_.strides[axis], b_.strides[axis], c_.strides[axis]});
      }
    }
  }

  /// In place: what reads a copy would have to wait for the last product's stores.
  void aim(Gemm<T>& product, Index index) const {
    product.a.data = a_.data;
    product.b.data = b_.data;
    product.c.data = c_.data;
    for (std::size_t axis = axes_; axis-- > 0;) {
      const Index position = axis == 0 ? index : index % c_.shape[axis];
      if (axis > 0) index /= c_.shape[axis];
      if (first_.a.columns > 0) {  // empty operands may have no memory to step through
        product.a.data += position * a_.strides[axis];
        product.b.data += position * b_.strides[axis];
      }
      product.c.data += position * c_.strides[axis];
    }
  }

  double cycles_each() const {
    constexpr double call_cycles = 100;
    const double operands = static_cast<double>(first_.c.rows + first_.c.columns) *
                            static_cast<double>(first_.a.columns);
    return call_cycles + (multiplication_count(first_) / 2 + 2 * operands) / vector_size<T>;
  }
  double cycles() const { return cycles_each() * static_cast<double>(count_); }

  /// Whether threads each take whole products, rather than all working on one after another.
  bool shares_whole_products(Index tasks, bool has_epilogue) const {
    const bool is_short = cycles_each() < parallel_cycles;
    // OpenBLAS has threads of its own for long products, or else takes one call at a time.
    if (choose(first_, has_epilogue).method == Method::openblas)
      return is_short && !openblas::Library::get().is_serial();
    if (is_short) return true;
    return tasks % thread_count() == 0 || tasks > 4 * thread_count();
  }

  const Strided<T>& c_;
  const Strided<const T>& a_;
  const Strided<const T>& b_;
  Gemm<T> first_;
  std::size_t axes_;
  Index count_ = 1;
};

template <class T>
[[gnu::noinline]] void multiply_stacks(const Strided<T>& c, const Strided<const T>& a,
                                       const Strided<const T>& b, T alpha, T beta, RangeDone done) {
  ProductStack<T>(c, a, b, alpha, beta).run(done);
}

}  // namespace weft::detail::inline WEFT_ISA::products

namespace weft::detail::inline WEFT_ABI {

/// gemm on the last two axes. The three have equal ranks, at least 2, and equal leading extents;
/// a broadcast operand has stride 0. `done` gets ranges of the whole of c.
template <Element T>
WEFT_INSTANTIATED void batched_gemm(const Strided<T>& c, const Strided<const T>& a,
                                    const Strided<const T>& b, std::type_identity_t<T> alpha,
                                    std::type_identity_t<T> beta, RangeDone done = {}) {
  using products::first_matrix;
  if (c.rank() > 2) return products::multiply_stacks(c, a, b, alpha, beta, done);
  gemm<T>({first_matrix(a), first_matrix(b), first_matrix(c), alpha, beta}, done);
}

/// The name of what batched_gemm runs for each product. The data pointers may be null.
template <Element T>
WEFT_INSTANTIATED std::string_view batched_gemm_implementation(const Strided<T>& c,
                                                               const Strided<const T>& a,
                                                               const Strided<const T>& b,
                                                               bool has_epilogue) {
  return gemm_implementation(products::ProductStack<T>(c, a, b, T{1}, T{}).first(), has_epilogue);
}

#ifdef WEFT_PRECOMPILED
extern template void batched_gemm(const Strided<float>&, const Strided<const float>&,
                                  const Strided<const float>&, float, float, RangeDone);
extern template void batched_gemm(const Strided<double>&, const Strided<const double>&,
                                  const Strided<const double>&, double, double, RangeDone);
extern template std::string_view batched_gemm_implementation(const Strided<float>&,
                                                             const Strided<const float>&,
                                                             const Strided<const float>&, bool);
extern template std::string_view batched_gemm_implementation(const Strided<double>&,
                                                             const Strided<const double>&,
                                                             const Strided<const double>&, bool);
#endif

}  // namespace weft::detail::inline WEFT_ABI
